/* Packets to and from a byte stream: CRC-32, COBS, and a zero byte on either side. */
#ifndef RBF_FRAME_H
#define RBF_FRAME_H

#include "rbf_protocol.h"
#include "rbf_unit.h"

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "packets are read in place, which needs a little-endian core"
#endif

#define RBF_HEADER_WORDS 2u

typedef struct rbf_packet {
    uint32_t connection;
    uint8_t kind;
    uint8_t tag;
    uint16_t sequence;
    rbf_body body;
    uint32_t room_for_crc; /* which follows the body, however long that is */
    uint32_t body_words;   /* not sent */
} rbf_packet;

/* Starts as zeros. */
typedef struct {
    rbf_packet packet;
    uint16_t length;
    uint8_t block_left;
    bool zero_follows;
    bool started;
    uint32_t damaged_frames;
} rbf_deframer;

/* True when `byte` completes a sound packet, which stays in place until the next byte. */
bool rbf_deframe(rbf_deframer *deframer, uint8_t byte);

/* Puts the CRC after the body, and writes the frame in pieces. */
void rbf_frame(rbf_packet *packet, rbf_writer write, void *context);

/* The same for a header and body of `words` in all, with room for one more after them. */
void rbf_frame_words(void *packet, size_t words, rbf_writer write, void *context);

#ifdef __cplusplus
}
#endif
#endif
