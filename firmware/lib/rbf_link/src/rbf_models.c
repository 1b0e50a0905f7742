#include "rbf_models.h"

#include "rbf_crc.h"
#include "rbf_order.h"

#include <string.h>

#define MOST_PAIRS 8u /* as RBF_UNIT has names */
#define NO_PAIR UINT8_MAX
/* A stored name up to this binds no firmware: it is unknown, or the end of an RBF_ANY_MODEL's. */
#define LOOSE_NAME 0xFFFFu

static const rbf_contract *contract_of(const rbf_models *models) {
    const rbf_contract *contract = &models->exported->contract;
    return contract->text != NULL ? contract : NULL;
}

static uint32_t name_checksum(const rbf_models *models) {
    uint32_t crc = 0;
    for (const char *letter = models->exported->name; *letter != '\0'; letter++) {
        crc = rbf_crc_bytes(crc, letter, 1);
    }
    return crc;
}

/* The record of a model with no contract must load in later firmware of any name. So it has only
 * enough of its name to be told from its neighbours', and none if it is alone. */
static uint32_t name_to_store(const rbf_models *models) {
    const uint32_t loose = models->unit->count > 1u ? LOOSE_NAME : 0u;
    return name_checksum(models) & (contract_of(models) != NULL ? UINT32_MAX : loose);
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
            (label->name_checksum <= LOOSE_NAME || label->name_checksum == name_checksum(models)));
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

/* Stages the newest sound record of a pair, or says why this model can't run it. */
static rbf_trouble stage_stored(rbf_models *models, unsigned pair, rbf_found *found) {
    const rbf_unit *unit = models->unit;
    rbf_store_load(unit->flash, pair, models->staged->words, unit->slot_words, found);
    const rbf_extent extent = {found->image_words, found->tail.description_bytes};
    if (found->unusable || rbf_models_stage(models, extent) != RBF_DONE) {
        return RBF_TROUBLE_UNUSABLE;
    }
    return check_staged(models, &found->tail.label) == RBF_DONE ? RBF_TROUBLE_NONE
                                                                : RBF_TROUBLE_BREAKS_CONTRACT;
}

/* Makes live what a start would find. */
static void load_stored(rbf_models *models) {
    rbf_found found;
    const rbf_trouble trouble = stage_stored(models, models->pair, &found);
    rbf_origin origin = found.damaged ? RBF_ORIGIN_OLDER_RECORD : RBF_ORIGIN_FLASH;
    models->trouble = found.damaged ? RBF_TROUBLE_DAMAGED : RBF_TROUBLE_NONE;
    models->stored = RBF_STORED_LIVE;
    if (trouble != RBF_TROUBLE_NONE) {
        models->stored = RBF_STORED_NOTHING;
        if (found.unusable || found.image_words > 0) {
            /* An older record never stands in for it: that is a calibration that was replaced. */
            models->trouble = trouble;
            models->stored = RBF_STORED_UNUSABLE;
        } else if (rbf_models_use_factory(models) == RBF_DONE) {
            return;
        }
        models->staged->valid = false;
        origin = RBF_ORIGIN_NOWHERE;
        memset(&found, 0, sizeof found);
    }
    make_live(models, origin, &found.tail.label);
}

/* What a pair of banks holds. */
typedef struct {
    uint32_t name;
    uint32_t contract;
    bool occupied; /* by a model, sound or decayed */
    bool free;
} holding;

/* A model's claims to a pair, strongest first. A record that no name claims may be that of a model
 * that was renamed, which must report it rather than run its factory model in silence. */
enum {
    BY_NAME,
    BY_RUNNING, /* a record whose name does not bind */
    BY_CONTRACT,
    BY_ELIMINATION,
    AS_EMPTY,
    CLAIMS
};

static bool claims(rbf_models *models, unsigned pair, const holding *held, unsigned claim) {
    const rbf_contract *contract = contract_of(models);
    rbf_found found;
    if (claim == BY_NAME) {
        const uint32_t name = name_checksum(models);
        return held->name != 0 && (held->name == name || held->name == (name & LOOSE_NAME));
    }
    if (claim == BY_RUNNING) {
        /* With no contract a model runs anything, which shows nothing. */
        return held->occupied && held->name <= LOOSE_NAME &&
               (contract != NULL ? stage_stored(models, pair, &found) == RBF_TROUBLE_NONE
                                 : pair == models->index);
    }
    if (claim == BY_CONTRACT) {
        return held->occupied && contract != NULL && held->contract == contract->checksum;
    }
    /* A record in a later pair is of a model that was dropped, and holds up no other. */
    return pair < models->unit->count && (held->occupied || claim == AS_EMPTY);
}

/* Each claim is heard first for the pair at a model's own place, then for any. */
static void find_pairs(const rbf_unit *unit) {
    holding pairs[MOST_PAIRS];
    for (unsigned pair = 0; pair < MOST_PAIRS; pair++) {
        rbf_found found;
        rbf_store_load(unit->flash, pair, NULL, 0, &found);
        pairs[pair].name = found.tail.label.name_checksum;
        pairs[pair].contract = found.tail.label.contract_checksum;
        pairs[pair].occupied = found.unusable || found.damaged;
        pairs[pair].free = rbf_store_exists(unit->flash, pair);
    }
    for (unsigned turn = 0; turn < 2u * CLAIMS; turn++) {
        for (unsigned match = 0; match < unit->count * MOST_PAIRS; match++) {
            const unsigned index = match / MOST_PAIRS, pair = match % MOST_PAIRS;
            rbf_models *models = &unit->models[index];
            if (models->pair == NO_PAIR && pairs[pair].free && (turn % 2u != 0 || pair == index) &&
                claims(models, pair, &pairs[pair], turn / 2u)) {
                models->pair = (uint8_t)pair;
                pairs[pair].free = false;
            }
        }
    }
}

void rbf_models_start(const rbf_unit *unit) {
    rbf_slot *staged = &unit->models->views[1];
    for (size_t i = 0; i < unit->count; i++) {
        rbf_models *models = &unit->models[i];
        memset(models, 0, sizeof *models);
        models->unit = unit;
        models->index = (uint8_t)i;
        models->pair = NO_PAIR;
        models->exported = unit->entries[i].exported;
        models->views[0].words = &unit->slots[(i + 1u) * unit->slot_words];
        models->staged = staged;
    }
    staged->words = unit->slots;
    find_pairs(unit);
    for (size_t i = 0; i < unit->count; i++) {
        load_stored(&unit->models[i]);
    }
}

bool rbf_models_stored_label(const rbf_models *models, rbf_label *label) {
    rbf_found found;
    rbf_store_load(models->unit->flash, models->pair, NULL, 0, &found);
    if (found.unusable) {
        *label = found.tail.label;
    }
    return found.unusable;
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
    return rbf_store_exists(models->unit->flash, models->pair);
}

rbf_refusal rbf_models_stage(rbf_models *models, rbf_extent extent) {
    rbf_slot *slot = models->staged;
    slot->valid = false;
    if (rbf_extent_words(extent) > models->unit->slot_words) {
        return RBF_REFUSAL_TOO_BIG;
    }
    if (rbf_open_linked(models->unit->linked->kernels, &slot->model, slot->words,
                        (size_t)extent.image_words) != RBF_OK) {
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
    label.name_checksum = name_to_store(models);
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
        const rbf_models *other = stored_beside(models, i);
        if (other != NULL) {
            rbf_found found;
            rbf_store_load(models->unit->flash, other->pair, NULL, 0, &found);
            sum += found.checksum;
        }
    }
    return sum;
}

static void restore_others(const rbf_models *models) {
    for (size_t i = 0; i < models->unit->count; i++) {
        const rbf_models *other = stored_beside(models, i);
        if (other != NULL) {
            const rbf_slot *live = rbf_models_live_slot(other);
            (void)rbf_store_save(models->unit->flash, other->pair, live->words, live->extent,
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
    const bool saved = rbf_store_save(flash, models->pair, words, extent, label);
    if (checksum_of_others(models) != others) {
        restore_others(models);
        return false;
    }
    if (!saved) {
        return false;
    }
    models->stored = RBF_STORED_LIVE;
    models->trouble = RBF_TROUBLE_NONE;
    return true;
}

rbf_refusal rbf_models_commit(rbf_models *models, const rbf_label *label) {
    const bool has_flash = rbf_models_can_store(models);
    rbf_label named = *label;
    named.name_checksum = name_to_store(models);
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
    const bool stands_in =
        models->origin == RBF_ORIGIN_FACTORY && models->stored != RBF_STORED_NOTHING;
    if (models->trouble != RBF_TROUBLE_NONE || stands_in ||
        !store(models, live->words, live->extent, &models->label)) {
        return RBF_REFUSAL_NOT_STORED;
    }
    models->origin = RBF_ORIGIN_FLASH;
    return RBF_DONE;
}

rbf_refusal rbf_models_revert(rbf_models *models) {
    const rbf_extent nothing = {0, 0};
    const rbf_label label = own_label(models); /* its name keeps the pair for this model */
    if (rbf_models_can_store(models) && !store(models, NULL, nothing, &label)) {
        return RBF_REFUSAL_NOT_STORED;
    }
    load_stored(models);
    return RBF_DONE;
}

void rbf_models_withdraw(rbf_models *models) {
    rbf_store_withdraw(models->unit->flash, models->pair);
    load_stored(models);
}
