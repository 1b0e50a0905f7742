#include "rbf_unit.h"

#include <string.h>

static void start_model(const rbf_unit *unit, size_t index, const rbf_port *port) {
    rbf_unit_model *model = &unit->models[index];
    rbf_models_config *config = &model->config;
    memset(config, 0, sizeof *config);
    /* The first model's memory holds the staging slot too. */
    config->memory = &unit->slots[index == 0 ? 0 : (index + 1u) * unit->slot_words];
    config->slot_words = unit->slot_words;
    config->work_words = unit->work_words;
    config->exported = unit->entries[index].exported;
    /* With no contract there is no NAME_step, and the application keeps any history itself. */
    config->history_words =
        config->exported->contract.text != NULL ? unit->entries[index].history_words : SIZE_MAX;
    config->wait = port->wait;
    if (port->storage != NULL) {
        config->flash = *port->storage;
    }
    rbf_restart(unit->entries[index].history);
    if (index == 0) {
        rbf_models_init(&model->models, config);
    } else {
        rbf_models_init_beside(&model->models, config, &unit->models[0].models);
    }
}

void rbf_unit_init(const rbf_unit *unit, const rbf_port *port) {
    for (size_t i = 0; i < unit->count; i++) {
        start_model(unit, i, port);
    }
    *unit->link_config = (rbf_link_config){
        .board = port->board,
        .core = port->core,
        .build_id = port->build_id,
        .unique_id = port->id,
        .unique_id_bytes = port->id_bytes,
        .emulated = port->emulated,
        .work = unit->work,
        .state = port->state,
        .state_words = port->state_words,
        .context = port->context,
        .write = port->write,
        .sense = port->sense,
        .measure = port->measure,
        .diagnose = port->diagnose,
        .custom = port->custom,
    };
    rbf_link_init(unit->link, unit->link_config, &unit->models[0].models);
    rbf_unit_set_access(unit, port->access);
}

void rbf_unit_poll(const rbf_unit *unit, const uint8_t *bytes, size_t count) {
    rbf_link_receive(unit->link, bytes, count);
}

void rbf_unit_set_access(const rbf_unit *unit, rbf_access access) {
    rbf_link_lock(unit->link, access != RBF_OPEN);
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
    return index < unit->count ? &unit->models[index].models : NULL;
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
    rbf_models *models = &unit->models[index].models;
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
        const rbf_snapshots *snapshots = unit->models[index].models.snapshots;
        rbf_restart(unit->entries[index].history);
        if (snapshots != NULL) {
            snapshots->state->own_restarts = true;
        }
    }
}
