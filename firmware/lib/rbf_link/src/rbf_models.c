#include "rbf_models.h"

#include "rbf_crc.h"
#include "rbf_order.h"

#include <string.h>

static const rbf_contract *contract_of(const rbf_models *models) {
    const rbf_contract *contract = &models->exported->contract;
    return contract->text != NULL ? contract : NULL;
}

/* The name is held to only with a contract. It keeps two models of one contract, such as a left and
 * a right wheel's, from taking each other's records when later firmware reorders them. */
static uint32_t name_checksum(const rbf_models *models) {
    const char *name = contract_of(models) != NULL ? models->exported->name : "";
    return rbf_crc_bytes(0, name, strlen(name));
}

static bool agrees(uint32_t checksum, uint32_t expected) {
    return checksum == 0 || checksum == expected;
}

static bool keeps_contract(const rbf_models *models, const rbf_label *label) {
    const rbf_contract *contract = contract_of(models);
    const rbf_model *model = &models->staged->model;
    return contract == NULL ||
           (model->arithmetic == contract->arithmetic && model->channels == contract->channels &&
            model->inputs == contract->inputs && model->outputs == contract->outputs &&
            agrees(label->contract_checksum, contract->checksum) &&
            agrees(label->name_checksum, name_checksum(models)));
}

size_t rbf_history_of_stages(const rbf_model *model) {
    return model->channels == model->inputs ? model->history_words : 0u;
}

/* With no contract there is no NAME_step, and the application keeps any history itself. */
static bool history_fits(const rbf_models *models) {
    return contract_of(models) == NULL || rbf_history_of_stages(&models->staged->model) <=
                                              models->unit->entries[models->index].history_words;
}

static rbf_refusal check_staged(const rbf_models *models, const rbf_label *label) {
    const rbf_port *port = models->unit->port;
    if (!models->staged->valid) {
        return RBF_REFUSAL_NO_MODEL;
    }
    if (!keeps_contract(models, label) || !history_fits(models) ||
        (port->accepts != NULL &&
         !port->accepts(port->context, models->exported, &models->staged->model))) {
        return RBF_REFUSAL_NOT_ACCEPTED;
    }
    return RBF_DONE;
}

/* A visitor that came before the switch may still be in the old slot. Any later one sees the new.
 */
static void await_visitor(const rbf_models *models) {
    const uint8_t visits = models->visits;
    /* cppcheck-suppress knownConditionTrueFalse ; the visitor changes it */
    while (visits % 2u != 0 && models->visits == visits) {
        if (models->unit->port->wait != NULL) {
            models->unit->port->wait();
        }
    }
}

/* The staging slot becomes the live one, even if it is not valid, and the live one serves next for
 * staging. */
static void swap(rbf_models *models, bool another_model) {
    rbf_slot *retired = &models->views[models->live];
    rbf_slot *coming = &models->views[!models->live];
    const bool is_first = coming == models->staged;
    if (!is_first) {
        *coming = *models->staged;
    }
    coming->epoch = (uint8_t)(retired->epoch + another_model);
    RBF_FENCE();
    models->live = !models->live;
    RBF_FENCE();
    await_visitor(models);
    RBF_FENCE();
    retired->valid = false;
    if (is_first) {
        for (size_t i = 0; i < models->unit->count; i++) {
            models->unit->models[i].staged = retired;
        }
    } else {
        models->staged->valid = false;
        models->staged->words = retired->words;
    }
}

static void make_live(rbf_models *models, rbf_origin origin, const rbf_label *label) {
    swap(models, true);
    models->origin = origin;
    models->label = *label;
}

static void load_stored(rbf_models *models) {
    const rbf_unit *unit = models->unit;
    rbf_found found;
    rbf_store_load(unit->flash, models->index, models->staged->words, unit->slot_words, &found);
    models->trouble = found.damaged ? RBF_TROUBLE_DAMAGED : RBF_TROUBLE_NONE;
    if (!found.unusable && found.extent.image_words == 0) {
        return;
    }
    /* An older record never stands in for a sound one: it is a calibration that was replaced. */
    models->stored = RBF_STORED_UNUSABLE;
    if (found.unusable || rbf_models_stage(models, found.extent) != RBF_DONE) {
        models->trouble = RBF_TROUBLE_UNUSABLE;
    } else if (check_staged(models, &found.label) != RBF_DONE) {
        models->trouble = RBF_TROUBLE_BREAKS_CONTRACT;
        models->staged->valid = false;
    } else {
        make_live(models, found.damaged ? RBF_ORIGIN_OLDER_RECORD : RBF_ORIGIN_FLASH, &found.label);
        models->stored = RBF_STORED_LIVE;
    }
}

void rbf_models_start(const rbf_unit *unit, size_t index) {
    rbf_models *models = &unit->models[index];
    memset(models, 0, sizeof *models);
    models->unit = unit;
    models->index = (uint8_t)index;
    models->exported = unit->entries[index].exported;
    models->views[0].words = &unit->slots[(index + 1u) * unit->slot_words];
    if (index == 0) {
        models->staged = &models->views[1];
        models->staged->words = unit->slots;
    } else {
        models->staged = unit->models[0].staged;
    }
    load_stored(models);
    if (models->stored == RBF_STORED_NOTHING) {
        (void)rbf_models_use_factory(models);
    }
}

const rbf_slot *rbf_models_live_slot(const rbf_models *models) {
    return &models->views[models->live];
}

const rbf_model *rbf_models_live(const rbf_models *models) {
    const rbf_slot *live = rbf_models_live_slot(models);
    return live->valid ? &live->model : NULL;
}

const rbf_slot *rbf_models_enter(rbf_models *models) {
    models->visits++;
    RBF_FENCE();
    const rbf_slot *live = rbf_models_live_slot(models);
    RBF_FENCE();
    return live;
}

void rbf_models_leave(rbf_models *models) {
    RBF_FENCE();
    models->visits++;
}

bool rbf_models_can_store(const rbf_models *models) {
    return rbf_store_exists(models->unit->flash, models->index);
}

rbf_refusal rbf_models_stage(rbf_models *models, rbf_extent extent) {
    rbf_slot *slot = models->staged;
    slot->valid = false;
    if (rbf_extent_words(extent) > models->unit->slot_words) {
        return RBF_REFUSAL_TOO_BIG;
    }
    if (rbf_any_open(&slot->model, slot->words, (size_t)extent.image_words) != RBF_OK) {
        return RBF_REFUSAL_INVALID_MODEL;
    }
    if (slot->model.work_words + rbf_history_of_stages(&slot->model) > models->unit->work_words) {
        return RBF_REFUSAL_TOO_BIG;
    }
    rbf_make_learnable(&slot->model,
                       &slot->words[extent.image_words - slot->model.parameter_words]);
    slot->extent = extent;
    slot->valid = true;
    return RBF_DONE;
}

static rbf_refusal stage_copy(rbf_models *models, const rbf_word *record, rbf_extent extent) {
    models->staged->valid = false;
    if (record == NULL) {
        return RBF_REFUSAL_NO_MODEL;
    }
    if (rbf_extent_words(extent) > models->unit->slot_words) {
        return RBF_REFUSAL_TOO_BIG;
    }
    memcpy(models->staged->words, record, rbf_extent_words(extent) * sizeof *record);
    return rbf_models_stage(models, extent);
}

rbf_refusal rbf_models_stage_live(rbf_models *models) {
    const rbf_slot *live = rbf_models_live_slot(models);
    return stage_copy(models, live->valid ? live->words : NULL, live->extent);
}

/* A model that the application itself supplies keeps its contract. */
static rbf_label own_label(const rbf_models *models) {
    rbf_label label = {0};
    label.stamp.time = RBF_FACTORY_TIME;
    label.name_checksum = name_checksum(models);
    label.contract_checksum = contract_of(models) != NULL ? contract_of(models)->checksum : 0u;
    return label;
}

static void note_live_is_not_stored(rbf_models *models) {
    if (models->stored == RBF_STORED_LIVE) {
        models->stored = RBF_STORED_OLDER;
    }
}

rbf_refusal rbf_models_use_factory(rbf_models *models) {
    const rbf_label label = own_label(models);
    rbf_refusal refusal =
        stage_copy(models, models->exported->factory, models->exported->factory_extent);
    if (refusal == RBF_DONE && (refusal = check_staged(models, &label)) == RBF_DONE) {
        make_live(models, RBF_ORIGIN_FACTORY, &label);
        note_live_is_not_stored(models);
    }
    models->staged->valid = false;
    return refusal;
}

rbf_refusal rbf_models_publish(rbf_models *models) {
    const rbf_refusal refusal = check_staged(models, &models->label);
    if (refusal == RBF_DONE) {
        swap(models, false);
        note_live_is_not_stored(models);
    }
    return refusal;
}

/* The unit's model at `index`, if that is another than `models` and came from flash. Else NULL. */
static const rbf_models *stored_beside(const rbf_models *models, size_t index) {
    const rbf_models *other = &models->unit->models[index];
    const bool stored =
        other->origin == RBF_ORIGIN_FLASH || other->origin == RBF_ORIGIN_OLDER_RECORD;
    return other != models && stored ? other : NULL;
}

static uint32_t checksum_of_others(const rbf_models *models) {
    uint32_t sum = 0;
    for (size_t i = 0; i < models->unit->count; i++) {
        if (stored_beside(models, i) != NULL) {
            sum += rbf_store_checksum(models->unit->flash, (unsigned)i);
        }
    }
    return sum;
}

static void restore_others(const rbf_models *models) {
    for (size_t i = 0; i < models->unit->count; i++) {
        const rbf_models *other = stored_beside(models, i);
        if (other != NULL) {
            const rbf_slot *live = rbf_models_live_slot(other);
            (void)rbf_store_save(models->unit->flash, other->index, live->words, live->extent,
                                 &other->label);
        }
    }
}

/* If a driver's banks overlap or share a sector, a save destroys another model's record, and
 * nothing shows that until the next start. So that model is written back, and the save fails. */
static bool store(rbf_models *models, const rbf_word *words, rbf_extent extent,
                  const rbf_label *label) {
    const rbf_flash *flash = models->unit->flash;
    const uint32_t others = checksum_of_others(models);
    const bool saved = rbf_store_save(flash, models->index, words, extent, label);
    if (checksum_of_others(models) != others) {
        restore_others(models);
        return false;
    }
    if (!saved) {
        return false;
    }
    models->stored = extent.image_words > 0 ? RBF_STORED_LIVE : RBF_STORED_NOTHING;
    models->trouble = RBF_TROUBLE_NONE;
    return true;
}

rbf_refusal rbf_models_commit(rbf_models *models, const rbf_label *label) {
    const bool has_flash = rbf_models_can_store(models);
    rbf_label named = *label;
    named.name_checksum = name_checksum(models);
    const rbf_refusal refusal = check_staged(models, &named);
    if (refusal != RBF_DONE) {
        return refusal;
    }
    if (has_flash && !store(models, models->staged->words, models->staged->extent, &named)) {
        return RBF_REFUSAL_NOT_STORED;
    }
    make_live(models, has_flash ? RBF_ORIGIN_FLASH : RBF_ORIGIN_RAM, &named);
    return RBF_DONE;
}

rbf_refusal rbf_models_save(rbf_models *models) {
    const rbf_slot *live = rbf_models_live_slot(models);
    if (!live->valid) {
        return RBF_REFUSAL_NO_MODEL;
    }
    if (models->trouble != RBF_TROUBLE_NONE ||
        !store(models, live->words, live->extent, &models->label)) {
        return RBF_REFUSAL_NOT_STORED;
    }
    models->origin = RBF_ORIGIN_FLASH;
    return RBF_DONE;
}

rbf_refusal rbf_models_revert(rbf_models *models) {
    const rbf_extent nothing = {0, 0};
    const rbf_label no_label = {0}; /* not static: an AVR would keep it in RAM */
    if (rbf_models_can_store(models) && !store(models, NULL, nothing, &no_label)) {
        return RBF_REFUSAL_NOT_STORED;
    }
    if (rbf_models_use_factory(models) != RBF_DONE) {
        make_live(models, RBF_ORIGIN_NOWHERE, &no_label);
    }
    return RBF_DONE;
}
