/* What the device says of itself, and of each of its models. */
#include "rbf_requests.h"

#include <string.h>

#define LONGEST_TEXT 64u
#define TEXTS 4u
#define LIMITS 5u

/* Takes a stream of bytes, and keeps only the part that a host asked for. */
typedef struct {
    uint8_t *kept;
    size_t start;
    size_t count;
    size_t position;
} excerpt;

static void put(excerpt *out, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++, out->position++) {
        if (out->position - out->start < out->count) {
            out->kept[out->position - out->start] = ((const uint8_t *)bytes)[i];
        }
    }
}

static void put_word(excerpt *out, uint32_t word) {
    put(out, &word, sizeof word);
}

static void put_text(excerpt *out, const char *text, size_t longest) {
    for (size_t i = 0; text != NULL && i < longest && text[i] != '\0'; i++) {
        put(out, &text[i], 1);
    }
    put(out, "", 1);
}

static void put_hex(excerpt *out, const uint8_t *bytes, size_t count) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < count && i < LONGEST_TEXT / 2u; i++) {
        put(out, &digits[bytes[i] >> 4], 1);
        put(out, &digits[bytes[i] & 15u], 1);
    }
    put(out, "", 1);
}

static void finish_word(excerpt *out) {
    put(out, "\0\0\0", (4u - out->position % 4u) % 4u);
}

static uint32_t features(const rbf_link *link) {
    const rbf_port *port = link->port;
    return RBF_FEATURE_UNIT | (port->emulated ? RBF_FEATURE_EMULATED : 0) | RBF_FEATURE_BANKS |
           (link->locked ? RBF_FEATURE_LOCKED : 0) |
           (rbf_models_can_store(link->unit->models) ? RBF_FEATURE_STORE : 0) |
           (port->sense != NULL ? RBF_FEATURE_SENSORS : 0) |
           (port->measure != NULL && link->unit->linked->parts & RBF_PART_BENCH ? RBF_FEATURE_COST
                                                                                : 0) |
           (port->diagnose != NULL ? RBF_FEATURE_DIAGNOSIS : 0);
}

/* The reply may be longer than the device's own frames, so it is put together on the stack. */
void rbf_send_identity(const rbf_link *link, const rbf_packet *hello) {
    const rbf_port *port = link->port;
    uint32_t words[RBF_HEADER_WORDS + RBF_WORDS_BEFORE_DATA(rbf_identity_body) +
                   TEXTS * (LONGEST_TEXT + 1u) / 4u + LIMITS + 1u];
    excerpt out = {(uint8_t *)words, 0, sizeof words, 0};
    put(&out, hello, RBF_HEADER_WORDS * sizeof *words);
    put_word(&out, RBF_PROTOCOL_VERSION);
    put_word(&out, features(link));
    put_word(&out, (uint32_t)link->unit->slot_words);
    put_word(&out, (uint32_t)link->unit->work_words);
    put_word(&out, (uint32_t)port->state_words);
    put_text(&out, port->board, LONGEST_TEXT);
    put_text(&out, port->core, LONGEST_TEXT);
    put_hex(&out, port->id, port->id_bytes);
    put_text(&out, port->build_id, LONGEST_TEXT);
    finish_word(&out);
    put_word(&out, RBF_BODY_WORDS);
    put_word(&out, RBF_WINDOW);
    put_word(&out, RBF_IMAGE_VERSION);
    put_word(&out, (uint32_t)link->unit->count);
    put_word(&out, link->unit->linked->parts);
    rbf_frame_words(words, out.position / 4u, port->write, port->context);
}

static uint32_t kind_of(const rbf_snapshots *snapshots, const rbf_signal *signal) {
    const uint32_t settable = snapshots->access == RBF_SETTABLE
                                  ? RBF_SIGNAL_KIND_SETTABLE | RBF_SIGNAL_KIND_RESTARTABLE
                                  : 0;
    return (signal->is_reading ? RBF_SIGNAL_KIND_READING : settable) |
           (signal->integer != NULL ? RBF_SIGNAL_KIND_INTEGER : 0);
}

size_t rbf_about(const rbf_models *models, size_t offset, rbf_word *words, size_t count) {
    const rbf_export *exported = models->exported;
    const rbf_snapshots *snapshots = models->snapshots;
    const size_t signals = snapshots != NULL ? snapshots->count : 0;
    excerpt out = {(uint8_t *)words, offset * sizeof *words, count * sizeof *words, 0};
    put_word(&out, rbf_store_room(models->unit->flash, models->pair));
    put_word(&out, exported->contract.text_bytes);
    put_word(&out, (uint32_t)signals);
    put(&out, exported->contract.text, exported->contract.text_bytes);
    for (size_t i = 0; i < signals; i++) {
        put_word(&out, kind_of(snapshots, &snapshots->signals[i]));
        put(&out, &snapshots->signals[i].step, sizeof(float));
    }
    put_text(&out, exported->name, SIZE_MAX);
    for (size_t i = 0; i < signals; i++) {
        put_text(&out, snapshots->signals[i].name, SIZE_MAX);
        put_text(&out, snapshots->signals[i].unit, SIZE_MAX);
    }
    finish_word(&out);
    return out.position / 4u;
}

rbf_refusal rbf_serve_describe(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)request;
    const rbf_models *models = link->models;
    const rbf_stamp *stamp = &models->label.stamp;
    rbf_provenance_body *provenance = &reply->body.provenance;
    provenance->origin = models->origin;
    provenance->trouble = models->trouble;
    provenance->about_words = (uint32_t)rbf_about(models, 0, NULL, 0);
    provenance->service_words = models->service_words;
    provenance->stamp_kind = stamp->kind;
    provenance->stamp_time = stamp->time;
    memcpy(provenance->data, stamp->id, sizeof stamp->id);
    reply->body_words = RBF_WORDS_BEFORE_DATA(rbf_provenance_body) + RBF_WORDS_IN(stamp->id);
    return RBF_DONE;
}
