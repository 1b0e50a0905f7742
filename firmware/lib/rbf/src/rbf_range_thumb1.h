/* Two inputs and one map, on the Cortex-M0, M0+ and M23. This is the most common region, and there
 * a call of its own would cost as much as the look-up. */
#ifndef RBF_RANGE_THUMB1_H
#define RBF_RANGE_THUMB1_H

#include "rbf_range.h"

/* clang-format off */

/* Leaves the square of input n in r3. A clamp goes by the labels 1n or 2n, and is back at 3n. */
#define SCALE_ONE_OF_PAIR(n) \
    "ldr r3, [r1, #4 * " n "]\n" \
    "ldmia r0!, {r4-r7}\n" \
    "cmp r3, r4\n" \
    "blt 1" n "f\n" \
    "cmp r3, r5\n" \
    "bgt 2" n "f\n" \
    "3" n ":" SCALE_CLAMPED \
    "str r4, [r2, #4 * " n "]\n" \
    "muls r3, r3, r3\n"
/* Outside the box, the map is dropped. */
#define CLAMP_ONE_OF_PAIR(n) \
    "1" n ": movs r5, r4\n" \
    "2" n ": movs r3, #0\n" \
    "mov ip, r3\n" \
    "movs r3, r5\n" \
    "b 3" n "b\n"

/* As scale_rows, and then the map. */
static ROUTINE uint64_t scale_pair(ARG const rbf_word *row, ARG const int32_t *inputs,
                                   ARG rbf_word *doubled, ARG const rbf_word *map) {
    BODY("push {r4-r7, lr}\n"
         "mov ip, r3\n"
         SCALE_ONE_OF_PAIR("0")
         "mov lr, r3\n"
         SCALE_ONE_OF_PAIR("1")
         "add lr, r3\n"
         "mov r0, ip\n"
         "cmp r0, #0\n"
         "beq 5f\n"
         LOOK_UP_PAIR(CHECK_COLUMN)
         "4: mov r0, lr\n"
         "pop {r4-r7, pc}\n"
         "5: movs r1, #1\n" /* RBF_OUT_OF_RANGE */
         "b 4b\n"
         CLAMP_ONE_OF_PAIR("0")
         CLAMP_ONE_OF_PAIR("1"));
}

/* clang-format on */

#endif
