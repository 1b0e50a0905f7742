/* Installs the file that `rbfhil export --format update` writes: see docs/reference/formats.md. */
#include "rbf_crc.h"
#include "rbf_link.h"

#include <string.h>

#define MAGIC UINT32_C(0x55464252) /* "RBFU" */
#define VERSION 1u
#define FORCED UINT32_C(1)
#define LONGEST_ID_BYTES 32u /* the handshake tells no more, so the records know no more */
#define WORD_BYTES sizeof(rbf_word)

/* So that a function's arrays have left the stack before a save needs it. */
#ifdef __GNUC__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME
#endif

/* The same in every version. The checksum covers every byte after itself. */
typedef struct {
    uint32_t magic;
    uint32_t checksum;
    uint32_t version;
    uint32_t length;
} envelope;

typedef struct {
    uint32_t flags;
    rbf_extent extent;
    rbf_label label;
    uint32_t id_bytes; /* 0 in an update for any unit */
    uint32_t replaceable_count;
} header;

/* Bytes of the file, which may lie at any address. */
typedef struct {
    const uint8_t *bytes;
    size_t count;
} section;

typedef struct {
    header head;
    section record;
    section id;
    section replaceable; /* the checksums of the stamp ids that it may replace */
    section answers;
} update;

static bool take(section *rest, uint32_t words, section *taken) {
    if (words > rest->count / WORD_BYTES) {
        return false;
    }
    *taken = (section){rest->bytes, (size_t)words * WORD_BYTES};
    rest->bytes += taken->count;
    rest->count -= taken->count;
    return true;
}

static bool take_copy(section *rest, void *copy, size_t bytes) {
    section taken;
    if (!take(rest, (uint32_t)(bytes / WORD_BYTES), &taken)) {
        return false;
    }
    memcpy(copy, taken.bytes, bytes);
    return true;
}

static rbf_install_status parse(const uint8_t *bytes, size_t count, update *file) {
    const size_t unchecked = offsetof(envelope, version);
    const header *head = &file->head;
    section rest = {bytes, count};
    envelope outer;
    if (!take_copy(&rest, &outer, sizeof outer) || outer.magic != MAGIC || outer.length != count ||
        outer.checksum != rbf_crc_bytes(0, &bytes[unchecked], count - unchecked)) {
        return RBF_INSTALL_DAMAGED;
    }
    if (outer.version != VERSION) {
        return RBF_INSTALL_LATER_VERSION;
    }
    if (!take_copy(&rest, &file->head, sizeof file->head)) {
        return RBF_INSTALL_DAMAGED;
    }
    const uint32_t kind = head->label.stamp.kind;
    if ((head->flags & ~FORCED) != 0 ||
        (kind != RBF_STAMP_KIND_PUSH && kind != RBF_STAMP_KIND_CALIBRATION)) {
        return RBF_INSTALL_LATER_VERSION;
    }
    const bool whole = take(&rest, (uint32_t)rbf_extent_words(head->extent), &file->record) &&
                       head->id_bytes <= LONGEST_ID_BYTES &&
                       take(&rest, (head->id_bytes + 3u) / 4u, &file->id) &&
                       take(&rest, head->replaceable_count, &file->replaceable);
    file->answers = rest;
    return whole ? RBF_INSTALL_OK : RBF_INSTALL_DAMAGED;
}

static rbf_models *model_named(const rbf_unit *unit, uint32_t checksum) {
    for (size_t i = 0; i < unit->count; i++) {
        const char *name = unit->entries[i].exported->name;
        if (rbf_crc_bytes(0, name, strlen(name)) == checksum) {
            return &unit->models[i];
        }
    }
    return NULL;
}

static bool is_for(const update *file, const rbf_port *port) {
    const size_t length = (size_t)file->head.id_bytes;
    const bool is_whole =
        length == LONGEST_ID_BYTES ? port->id_bytes >= length : port->id_bytes == length;
    return length == 0 || (is_whole && memcmp(file->id.bytes, port->id, length) == 0);
}

static bool is_forced(const update *file) {
    return (file->head.flags & FORCED) != 0;
}

/* Where the firmware declares none, the live model's stands in for it, as it does in a push. */
static bool keeps_contract(const update *file, const rbf_models *models) {
    const rbf_contract *declared = &models->exported->contract;
    const uint32_t offered = file->head.label.contract_checksum;
    if (declared->text != NULL) {
        return offered == declared->checksum;
    }
    const uint32_t live = models->label.contract_checksum;
    return live == 0 || live == offered || is_forced(file);
}

/* The times may differ: a model that is exported twice, or pushed, is still the same model. */
static bool is_same_model(const rbf_label *one, const rbf_label *other) {
    return one->contract_checksum == other->contract_checksum &&
           one->stamp.kind == other->stamp.kind &&
           memcmp(one->stamp.id, other->stamp.id, sizeof one->stamp.id) == 0;
}

static bool is_installed(const update *file, const rbf_models *models) {
    rbf_label stored;
    return models->trouble == RBF_TROUBLE_NONE &&
           is_same_model(&file->head.label, &models->label) &&
           (!rbf_models_can_store(models) || (rbf_models_stored_label(models, &stored) &&
                                              is_same_model(&file->head.label, &stored)));
}

static bool lists(const update *file, const rbf_label *label) {
    const uint32_t wanted = rbf_crc_bytes(0, label->stamp.id, sizeof label->stamp.id);
    section rest = file->replaceable;
    uint32_t listed;
    while (file->head.id_bytes != 0 && take_copy(&rest, &listed, sizeof listed)) {
        if (listed == wanted) {
            return true;
        }
    }
    return false;
}

/* A stamp of no kind may be that of a calibration by the first release, or of a run whose checks
 * are unfinished, unless the model is the factory's. */
static bool may_be_calibration(const rbf_stamp *stamp) {
    return stamp->kind == RBF_STAMP_KIND_NONE ? stamp->time != RBF_FACTORY_TIME
                                              : stamp->kind != RBF_STAMP_KIND_PUSH;
}

/* The live model and the stored one may differ. Nothing tells what a damaged record was. */
static bool would_lose_calibration(const update *file, const rbf_models *models) {
    rbf_label stored;
    if (models->trouble == RBF_TROUBLE_DAMAGED ||
        (rbf_models_live(models) != NULL && may_be_calibration(&models->label.stamp) &&
         !lists(file, &models->label))) {
        return true;
    }
    if (!rbf_models_stored_label(models, &stored)) {
        return models->stored != RBF_STORED_NOTHING;
    }
    return (models->trouble != RBF_TROUBLE_NONE || may_be_calibration(&stored.stamp)) &&
           !lists(file, &stored);
}

static bool fits(const update *file, const rbf_models *models) {
    const rbf_flash *flash = models->unit->flash;
    const size_t words = file->record.count / WORD_BYTES;
    return words <= models->unit->slot_words &&
           (!rbf_models_can_store(models) ||
            RBF_BANK_BYTES(words, flash->program_bytes) <= flash->bank_bytes);
}

/* Every check that needs no staging. */
static rbf_install_status examine(const rbf_unit *unit, const void *bytes, size_t count,
                                  update *file, rbf_update_summary *summary) {
    memset(summary, 0, sizeof *summary);
    const rbf_install_status status = parse(bytes, count, file);
    if (status != RBF_INSTALL_OK) {
        return status;
    }
    const rbf_models *models = model_named(unit, file->head.label.name_checksum);
    summary->model = models != NULL ? models->exported : NULL;
    summary->stamp = file->head.label.stamp;
    summary->forced = is_forced(file);
    if (!is_for(file, unit->port)) {
        return RBF_INSTALL_OTHER_UNIT;
    }
    if (models == NULL) {
        return RBF_INSTALL_NO_SUCH_MODEL;
    }
    if (!keeps_contract(file, models)) {
        return RBF_INSTALL_OTHER_CONTRACT;
    }
    summary->installed = is_installed(file, models);
    if (summary->installed) {
        return RBF_INSTALL_OK;
    }
    if (!fits(file, models)) {
        return RBF_INSTALL_TOO_BIG;
    }
    return !is_forced(file) && would_lose_calibration(file, models)
               ? RBF_INSTALL_WOULD_LOSE_CALIBRATION
               : RBF_INSTALL_OK;
}

/* Each answer is the inputs, the outputs and the status. Stages start at rest, and carry on from
 * one to the next in the unit's scratch, so the application's own history is left alone. */
OWN_FRAME static bool gives_answers(const rbf_unit *unit, const rbf_model *model, section answers) {
    rbf_word inputs[RBF_MAX_INPUTS], outputs[RBF_MAX_OUTPUTS + 1];
    rbf_word *history = rbf_history_of_stages(model) > 0 ? &unit->work[model->work_words] : NULL;
    rbf_restart(history);
    do {
        section known;
        if (!take_copy(&answers, inputs, model->inputs * WORD_BYTES) ||
            !take(&answers, model->outputs + 1u, &known)) {
            return false;
        }
        outputs[model->outputs].bits =
            history != NULL ? rbf_any_step(model, history, inputs, outputs, unit->work)
                            : rbf_any_predict(model, inputs, outputs, unit->work);
        if (memcmp(outputs, known.bytes, known.count) != 0) {
            return false;
        }
    } while (answers.count > 0);
    return true;
}

static rbf_install_status stage_and_commit(const update *file, rbf_models *models) {
    const rbf_model *model = &models->staged->model;
    memcpy(models->staged->words, file->record.bytes, file->record.count);
    rbf_refusal refusal = rbf_models_stage(models, file->head.extent);
    if (refusal != RBF_DONE) {
        return refusal == RBF_REFUSAL_TOO_BIG ? RBF_INSTALL_TOO_BIG : RBF_INSTALL_UNSUPPORTED;
    }
    if (!gives_answers(models->unit, model, file->answers)) {
        return RBF_INSTALL_WRONG_ANSWERS;
    }
    if (!rbf_models_could_learn_staged(models)) {
        return RBF_INSTALL_WOULD_STOP_LEARNING;
    }
    refusal = rbf_models_commit(models, &file->head.label);
    if (refusal != RBF_DONE) {
        return refusal == RBF_REFUSAL_NOT_STORED ? RBF_INSTALL_NOT_STORED
                                                 : RBF_INSTALL_NOT_ACCEPTED;
    }
    return RBF_INSTALL_OK;
}

rbf_install_status rbf_unit_inspect(const rbf_unit *unit, const void *bytes, size_t count,
                                    rbf_update_summary *summary) {
    update file;
    return examine(unit, bytes, count, &file, summary);
}

rbf_install_status rbf_unit_install(const rbf_unit *unit, const void *bytes, size_t count) {
    update file;
    rbf_update_summary summary;
    rbf_install_status status = examine(unit, bytes, count, &file, &summary);
    if (status != RBF_INSTALL_OK || summary.installed) {
        return status;
    }
    /* Such a host would find its staged model gone, or go on to replace a model that it never saw.
     */
    if (rbf_link_pauses_learning(unit->link)) {
        rbf_link_hang_up(unit->link);
    }
    rbf_models *models = rbf_unit_models(unit, summary.model);
    status = stage_and_commit(&file, models);
    models->staged->valid = false; /* A host must not commit what it did not stage. */
    return status;
}
