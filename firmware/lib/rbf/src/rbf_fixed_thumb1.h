/* The fixed-point loops for the Cortex-M0, M0+ and M23. They do what the portable ones do.
 *
 * These cores have eight working registers and no long multiply, and compilers spill in every
 * loop. */
#ifndef RBF_FIXED_THUMB1_H
#define RBF_FIXED_THUMB1_H

#include "rbf_fixed.h"

/* clang-format off */

/* Gives the norm, and in the high word the status. */
static ROUTINE uint64_t scale_rows(ARG const rbf_word *row, ARG const int32_t *inputs,
                                   ARG rbf_word *doubled, ARG rbf_word *end) {
    BODY("mov ip, r3\n"
         "movs r3, #0\n"
         "push {r3-r7, lr}\n"
         "mov lr, r3\n"
         "1: ldmia r1!, {r3}\n"
         "ldmia r0!, {r4-r7}\n"
         "cmp r3, r4\n"
         "blt 3f\n"
         "cmp r3, r5\n"
         "bgt 4f\n"
         "2:" SCALE_CLAMPED
         "stmia r2!, {r4}\n"
         "muls r3, r3, r3\n"
         "add lr, r3\n"
         "cmp r2, ip\n"
         "bne 1b\n"
         "mov r0, lr\n"
         "pop {r1, r4-r7, pc}\n"
         "3: movs r5, r4\n"
         "4: movs r3, #1\n" /* RBF_OUT_OF_RANGE */
         "str r3, [sp]\n"
         "movs r3, r5\n"
         "b 2b\n");
}

#define SUBTRACT_PRODUCT(sum, offset) \
    "ldrh r3, [r0, #" offset "]\n" \
    "muls r3, r2, r3\n" \
    "subs " sum ", " sum ", r3\n"
#define SUBTRACT_PRODUCTS(offset) \
    "ldmia r1!, {r2}\n" \
    SUBTRACT_PRODUCT("r4", offset) \
    SUBTRACT_PRODUCT("r5", offset " + 2") \
    SUBTRACT_PRODUCT("r6", offset " + 4") \
    SUBTRACT_PRODUCT("r7", offset " + 6")

/* Turns the sum of a block's center n into its activation, between the labels 1n and 3n. */
#define ACTIVATE(sum, n) \
    "1" n ": add " sum ", lr\n" \
    "ldrh r1, [r0, #4 * " n "]\n" /* r2 = t = scale_down(sum, mantissa) >> shift */ \
    "uxth r2, " sum "\n" \
    "lsrs r3, " sum ", #16\n" \
    "muls r2, r1, r2\n" \
    "muls r3, r1, r3\n" \
    "lsrs r2, r2, #16\n" \
    "adds r2, r2, r3\n" \
    "ldrh r1, [r0, #4 * " n " + 2]\n" \
    "lsrs r2, r1\n" \
    "lsrs r1, r2, #16\n" \
    "cmp r1, #" TEXT(FAR_HALVINGS) "\n" \
    "bhs 2" n "f\n" \
    "lsls r3, r2, #16\n" /* the entry of rbf_powers, and the next */ \
    "lsrs r3, r3, #25\n" \
    "lsls r3, r3, #2\n" \
    "add r3, r10\n" \
    "ldmia r3, {r3, " sum "}\n" \
    "subs " sum ", r3, " sum "\n" \
    "lsls r2, r2, #23\n" \
    "lsrs r2, r2, #23\n" \
    "muls r2, " sum ", r2\n" \
    "lsls r3, r3, #9\n" \
    "subs r3, r3, r2\n" \
    "lsrs " sum ", r3, #15\n" \
    "lsrs " sum ", r1\n" \
    "3" n ":\n"
#define FAR(sum, n) "2" n ": movs " sum ", #0\n b 3" n "b\n"

/* The products of the weights' low halves add up in ip, and those of their high halves in lr. Both
 * wrap, and the sums of the products' own high halves, in r8 and r7, tell how often. */
#define ADD_PRODUCT(weight, p) \
    "uxth r6, " weight "\n" \
    "asrs " weight ", " weight ", #16\n" \
    "muls r6, " p ", r6\n" \
    "muls " weight ", " p ", " weight "\n" \
    "add ip, r6\n" \
    "add lr, " weight "\n" \
    "lsrs r6, r6, #16\n" \
    "asrs " weight ", " weight ", #16\n" \
    "add r8, r6\n" \
    "adds r7, r7, " weight "\n"
#define ADD_TWO_PRODUCTS \
    "ldmia r0!, {r2, r3}\n" \
    "ldmia r1!, {r4, r5}\n" \
    ADD_PRODUCT("r2", "r4") \
    ADD_PRODUCT("r3", "r5")

/* `last` is 16 bytes before the last center's activation ends. With no `block`, the activations are
 * there already. One routine does both, to save the registers once. */
static ROUTINE int64_t sum_blocks(ARG const rbf_word *block, ARG const rbf_word *first,
                                  ARG const rbf_word *p, ARG uint32_t norm, ARG uintptr_t last,
                                  ARG const uint32_t *powers, ARG const rbf_word *weights) {
    BODY("push {r4-r7, lr}\n"
         "mov r4, r8\n"
         "mov r5, r10\n"
         "mov r6, r11\n"
         "push {r1, r4-r6}\n"
         "mov ip, r2\n"
         "mov r11, r2\n"
         "mov lr, r3\n"
         "ldr r3, [sp, #36]\n"
         "mov r8, r3\n"
         "ldr r3, [sp, #40]\n"
         "mov r10, r3\n"
         "cmp r0, #0\n"
         "bne 1f\n"
         "b 3f\n"
         "5: adds r0, #8\n"
         "b 6f\n"
         "1: ldmia r0!, {r4-r7}\n"
         "2:" SUBTRACT_PRODUCTS("0")
         "cmp r1, ip\n"
         "beq 5b\n"
         SUBTRACT_PRODUCTS("8")
         "adds r0, #16\n"
         "cmp r1, ip\n"
         "bne 2b\n"
         "6:"
         "cmp r11, r8\n"
         "bhi 4f\n"
         ACTIVATE("r7", "3")
         ACTIVATE("r6", "2")
         ACTIVATE("r5", "1")
         ACTIVATE("r4", "0")
         "mov r1, r11\n"
         "stmia r1!, {r4-r7}\n"
         "cmp r11, r8\n"
         "bhs 3f\n"
         "mov r11, r1\n"
         "adds r0, #16\n"
         "ldr r1, [sp]\n"
         "b 1b\n"
         FAR("r7", "3") FAR("r6", "2") FAR("r5", "1") FAR("r4", "0")
         "4: mov r1, r11\n" /* The last block has r1 bytes of padding, which is passed over. */
         "mov r2, r8\n"
         "subs r1, r1, r2\n"
         "movs r7, #0\n"
         "cmp r1, #8\n"
         "blo 12b\n"
         "mov r6, r7\n"
         "beq 11b\n"
         "movs r5, #0\n"
         "b 10b\n"
         "3: ldr r0, [sp, #44]\n"
         "mov r1, ip\n"
         "mov r2, r8\n"
         "adds r2, #12\n"
         "mov r10, r2\n" /* the last activation */
         "movs r7, #0\n"
         "mov r8, r7\n"
         "mov ip, r7\n"
         "mov lr, r7\n"
         "subs r2, r2, r1\n" /* An odd number of pairs starts halfway. */
         "lsls r2, r2, #28\n"
         "bpl 8f\n"
         "7:" ADD_TWO_PRODUCTS
         "8:" ADD_TWO_PRODUCTS
         "cmp r1, r10\n"
         "bls 7b\n"
         "mov r2, r8\n" /* What lies above r7 * 2^16 is positive, and fits a word. */
         "mov r0, ip\n"
         "lsls r3, r2, #16\n"
         "subs r0, r0, r3\n"
         "lsrs r0, r0, #16\n"
         "adds r0, r0, r2\n"
         "add r0, lr\n"
         "lsls r3, r7, #16\n"
         "asrs r1, r7, #16\n"
         "cmp r0, r3\n" /* r0 has r3 in it too, and that sum carried if it is now the smaller. */
         "bhs 9f\n"
         "adds r1, #1\n"
         "9: pop {r3-r6}\n"
         "mov r8, r4\n"
         "mov r10, r5\n"
         "mov r11, r6\n"
         "pop {r4-r7, pc}\n");
}

/* Turns an activation into step * p / 2^16. The shift leaves the rounding in the carry. */
#define SCALE(p) \
    "movs r6, " p "\n" \
    "muls r6, r7, r6\n" \
    "muls " p ", r1, " p "\n" \
    "lsrs r6, r6, #16\n" \
    "adcs " p ", r6\n"
/* A sum that wraps goes by the label 1n, and comes back at 2n. It has the wrong sign. */
#define OR_SATURATE(n) "bvs 1" n "f\n 2" n ":\n"
#define SATURATE(sum, spare, n) \
    "1" n ": asrs " sum ", " sum ", #31\n" \
    "movs " spare ", #1\n" \
    "lsls " spare ", " spare ", #31\n" \
    "eors " sum ", " spare "\n" \
    "b 2" n "b\n"
#define ADD_TWO_STEPS(first, second) \
    "ldmia r2!, {r0, r5}\n" \
    SCALE("r0") \
    SCALE("r5") \
    "ldr r6, [r4]\n" \
    "adds r0, r0, r6\n" OR_SATURATE(first) \
    "ldr r6, [r4, #4]\n" \
    "adds r5, r5, r6\n" OR_SATURATE(second) \
    "stmia r4!, {r0, r5}\n"

#define LMS_IN_ASSEMBLY 1
ROUTINE rbf_status rbf_lms_fixed(ARG rbf_model *model, ARG int32_t rate, ARG const int32_t *outputs,
                                 ARG const int32_t *targets, ARG const rbf_word *work) {
    BODY("push {r4-r7, lr}\n"
         "ldrb r4, " FIELD(ROUTE)
         "cmp r4, #1\n"
         "bne 7f\n"
         "1: ldr r4, " FIELD(LEARNABLE)
         "cmp r4, #0\n"
         "beq 8f\n"
         "ldrb r5, " FIELD(OUTPUTS)
         "2: ldmia r3!, {r6}\n"
         "ldmia r2!, {r7}\n"
         "push {r0-r5}\n"
         "subs r6, r6, r7\n" OR_SATURATE("0")
         LONG_MULTIPLY("r6", "r1", "r3", "r2", "r5", "r7") /* r1 = times_rate(r6, r1) */
         "bmi 3f\n"
         "movs r7, #0\n"
         "mvns r2, r7\n"
         "lsrs r2, r2, #32 - " TEXT(RATE_BITS) "\n"
         "adds r6, r6, r2\n"
         "adcs r3, r7\n"
         "3: lsls r1, r3, #32 - " TEXT(RATE_BITS) "\n"
         "lsrs r6, r6, #" TEXT(RATE_BITS) "\n"
         "orrs r1, r6\n"
         "asrs r2, r1, #32 - " TEXT(RATE_BITS) "\n"
         "cmp r2, r3\n"
         "bne 30f\n"
         "21: ldr r3, " FIELD(PADDED)
         "lsls r3, r3, #2\n"
         "adds r3, r3, r4\n" /* the bias, where the weights end */
         "ldr r2, [r3]\n"
         "adds r2, r2, r1\n" OR_SATURATE("2")
         "str r2, [r3]\n"
         "cmp r4, r3\n"
         "beq 5f\n"
         "ldrb r5, " FIELD(FEATURES)
         "ldr r2, [sp, #44]\n"
         "lsls r5, r5, #2\n"
         "adds r2, r2, r5\n" /* the activations */
         "uxth r7, r1\n"
         "asrs r1, r1, #16\n"
         "4:" ADD_TWO_STEPS("3", "4") ADD_TWO_STEPS("5", "6")
         "cmp r4, r3\n"
         "bne 4b\n"
         "5: pop {r0-r5}\n"
         "subs r5, #1\n"
         "bne 31f\n"
         "movs r0, #0\n"
         "9: pop {r4-r7, pc}\n"
         SATURATE("r6", "r7", "0")
         "30: mvns r1, r3\n"
         SATURATE("r1", "r7", "1")
         "7: ldr r7, [sp, #20]\n" CHECK_ROUTE
         "31: ldr r6, " FIELD(ROW_WORDS)
         "lsls r6, r6, #2\n"
         "adds r4, r4, r6\n"
         "b 2b\n"
         SATURATE("r2", "r7", "2")
         SATURATE("r0", "r6", "3") SATURATE("r5", "r6", "4")
         SATURATE("r0", "r6", "5") SATURATE("r5", "r6", "6"));
}

/* clang-format on */

INLINE int64_t sum_gaussians(const rbf_word *block, const rbf_word *first, rbf_word *p,
                             uint32_t norm, const rbf_word *weights, uint32_t centers) {
    return sum_blocks(block, first, p, norm, (uintptr_t)(p + centers) - 16, rbf_powers, weights);
}

INLINE int64_t dot(const rbf_word *weights, const rbf_word *p, uint32_t centers) {
    return sum_blocks(NULL, NULL, p, 0, (uintptr_t)(p + centers) - 16, NULL, weights);
}

#endif
