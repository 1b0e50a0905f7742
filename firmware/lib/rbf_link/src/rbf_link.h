/* The unit's end of the serial link: lets a host test, train, store and read back models. */
#ifndef RBF_LINK_H
#define RBF_LINK_H

#include "rbf_frame.h"
#include "rbf_models.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RBF_LINK_MOST_OUTPUTS 32u

struct rbf_link {
    const rbf_unit *unit;
    const rbf_port *port;
    rbf_models *models; /* the one that the host has selected */
    bool locked;
    bool staging; /* the host has used the staging slot, or changed a model */
    bool holding;
    bool taught;

    uint32_t connection; /* 0 while no host is connected */
    uint16_t next_sequence;
    uint8_t next_reply;
    uint32_t refused_samples;
    rbf_learner learner;
    rbf_deframer deframer;
    rbf_packet replies[RBF_WINDOW];
    rbf_word window[RBF_LINK_MOST_INPUTS];
};

typedef char rbf_link_fits[sizeof(rbf_link) <= sizeof(rbf_link_memory) ? 1 : -1];
typedef char rbf_packet_is_a_frame[sizeof(rbf_packet) == RBF_LINK_FRAME_BYTES ? 1 : -1];

static inline const rbf_rules *rbf_rules_for(const rbf_unit *unit, const rbf_model *model) {
    return unit->linked->rules[model->arithmetic];
}

/* Whether the host needs the staging slot and the live models left alone. One that only reads does
 * not. */
bool rbf_link_pauses_learning(const rbf_link *link);

/* Ends the connection, of which the host learns at its next request. */
void rbf_link_hang_up(rbf_link *link);

#ifdef __cplusplus
}
#endif
#endif
