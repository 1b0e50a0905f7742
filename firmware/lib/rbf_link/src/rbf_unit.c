/* Starting a unit, and the application's calls on its models. rbf_link.c has those for the host. */
#include "rbf_link.h"

#include <string.h>

void rbf_unit_init(const rbf_unit *unit, const rbf_port *port) {
    *unit->port = *port;
    if (port->storage != NULL) {
        *unit->flash = *port->storage;
    } else {
        unit->flash->bank_count = 0;
    }
    for (size_t i = 0; i < unit->count; i++) {
        rbf_restart(unit->entries[i].history);
    }
    rbf_models_start(unit);
    rbf_link *link = unit->link;
    memset(link, 0, sizeof *link);
    link->unit = unit;
    link->port = unit->port;
    link->models = unit->models;
    rbf_unit_set_access(unit, port->access);
}

/* The unit's count if it has no such model. */
static size_t index_of(const rbf_unit *unit, const rbf_export *model) {
    size_t index = 0;
    while (index < unit->count && unit->entries[index].exported != model) {
        index++;
    }
    return index;
}

rbf_models *rbf_unit_models(const rbf_unit *unit, const rbf_export *model) {
    const size_t index = index_of(unit, model);
    return index < unit->count ? &unit->models[index] : NULL;
}

void rbf_unit_offer(const rbf_unit *unit, const rbf_export *model, const rbf_snapshots *snapshots) {
    rbf_models *models = rbf_unit_models(unit, model);
    if (models != NULL) {
        models->snapshots = snapshots;
    }
}

/* A host may ask for the filters at rest, and its values must not outlast its test. This runs
 * between the application's inject and take, so the snapshot tells the host that it was done. */
static void restart_for_host(rbf_snapshots_state *state, rbf_word *history) {
    const uint32_t injection = state->injection;
    if ((injection & RBF_INJECTION_AT_REST) != 0) {
        state->injection |=
            RBF_INJECTION_RESTARTED | (state->own_restarts ? RBF_INJECTION_OWN_RESTARTS : 0u);
        rbf_restart(history);
    } else if (injection == 0 && state->stepped_injection) {
        rbf_restart(history);
    }
    state->stepped_injection = injection != 0;
}

rbf_status rbf_unit_step(const rbf_unit *unit, const rbf_export *model, const void *sensors,
                         void *outputs, rbf_word *work) {
    const size_t index = index_of(unit, model);
    if (index == unit->count || model->contract.text == NULL) {
        return RBF_BAD_MODEL;
    }
    rbf_models *models = &unit->models[index];
    rbf_word *history = unit->entries[index].history;
    if (models->snapshots != NULL) {
        restart_for_host(models->snapshots->state, history);
    }
    const rbf_slot *live = rbf_models_enter(models);
    const rbf_status status =
        live->valid ? rbf_any_step(&live->model, history, sensors, outputs, work) : RBF_BAD_MODEL;
    rbf_models_leave(models);
    return status;
}

void rbf_unit_restart(const rbf_unit *unit, const rbf_export *model) {
    const size_t index = index_of(unit, model);
    if (index < unit->count) {
        const rbf_snapshots *snapshots = unit->models[index].snapshots;
        rbf_restart(unit->entries[index].history);
        if (snapshots != NULL) {
            snapshots->state->own_restarts = true;
        }
    }
}
