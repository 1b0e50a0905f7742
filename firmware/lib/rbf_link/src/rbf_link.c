/* Connections and sequence numbers: each request is served once, in order. */
#include "rbf_requests.h"

#include <string.h>

static void send(const rbf_link *link, rbf_packet *packet) {
    rbf_frame(packet, link->port->write, link->port->context);
}

static void refuse(rbf_packet *reply, rbf_refusal reason) {
    reply->kind = RBF_KIND_REFUSED;
    reply->body.refused.reason = reason;
    reply->body_words = RBF_WORDS_IN(rbf_refused_body);
}

/* A repeated hello changes nothing, or a late one would restart the sequence in mid-run. */
static void greet(rbf_link *link, rbf_packet *packet) {
    if (packet->connection != link->connection) {
        rbf_link_hang_up(link);
        link->connection = packet->connection;
        link->next_sequence = (uint16_t)(packet->sequence + 1u);
        memset(link->replies, 0, sizeof link->replies);
        link->models->staged->valid = false;
        link->refused_samples = 0;
    }
    packet->kind |= RBF_REPLY_BIT;
    rbf_send_identity(link, packet);
}

static rbf_packet *serve_next(rbf_link *link, const rbf_packet *request) {
    rbf_packet *reply = &link->replies[link->next_reply];
    link->next_reply = link->next_reply + 1u < RBF_WINDOW ? (uint8_t)(link->next_reply + 1u) : 0u;
    link->next_sequence++;
    memset(reply, 0, sizeof *reply);
    reply->connection = request->connection;
    reply->sequence = request->sequence;
    reply->kind = (uint8_t)(request->kind | RBF_REPLY_BIT);
    const rbf_refusal refusal = rbf_serve(link, request, reply);
    if (refusal != RBF_DONE) {
        refuse(reply, refusal);
    }
    return reply;
}

static rbf_packet *kept_reply(rbf_link *link, const rbf_packet *request) {
    for (size_t i = 0; i < RBF_WINDOW; i++) {
        rbf_packet *reply = &link->replies[i];
        if (reply->connection == request->connection && reply->sequence == request->sequence) {
            return reply;
        }
    }
    return NULL;
}

/* A reply that is not to be kept is built in the request's place. */
static rbf_packet *reply_to(rbf_link *link, rbf_packet *request) {
    if (request->connection != link->connection) {
        refuse(request, RBF_REFUSAL_NOT_CONNECTED);
        return request;
    }
    rbf_packet *reply = request->sequence == link->next_sequence ? serve_next(link, request)
                                                                 : kept_reply(link, request);
    if (reply == NULL) {
        refuse(request, RBF_REFUSAL_OUT_OF_ORDER);
        return request;
    }
    reply->tag = request->tag;
    return reply;
}

void rbf_unit_poll(const rbf_unit *unit, const uint8_t *bytes, size_t count) {
    rbf_link *link = unit->link;
    rbf_packet *packet = &link->deframer.packet;
    for (size_t i = 0; i < count; i++) {
        /* A line that echoes brings our own replies back. */
        if (rbf_deframe(&link->deframer, bytes[i]) && packet->connection != 0 &&
            (packet->kind & RBF_REPLY_BIT) == 0) {
            if (packet->kind == RBF_KIND_HELLO) {
                greet(link, packet);
            } else {
                send(link, reply_to(link, packet));
            }
        }
    }
}

static void release_sensors(const rbf_link *link, bool still_connected) {
    for (size_t i = 0; i < link->unit->count; i++) {
        const rbf_snapshots *snapshots = link->unit->models[i].snapshots;
        if (snapshots != NULL) {
            rbf_snapshots_state *state = snapshots->state;
            state->injecting = 0;
            state->watched = state->watched && still_connected;
        }
    }
}

void rbf_unit_set_access(const rbf_unit *unit, rbf_access access) {
    rbf_link *link = unit->link;
    link->locked = access != RBF_OPEN;
    if (link->locked) {
        release_sensors(link, true);
    }
}

bool rbf_link_pauses_learning(const rbf_link *link) {
    return link->staging || link->holding;
}

void rbf_link_hang_up(rbf_link *link) {
    link->connection = 0;
    link->models = link->unit->models;
    link->staging = link->holding = false;
    release_sensors(link, false);
}
