/* Refuses to build under flags that let the compiler change float32 results. */
#ifndef RBF_FLOAT_FLAGS_H
#define RBF_FLOAT_FLAGS_H

#include <float.h>

#include "rbf_image.h"

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) ||     \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#ifdef __ARMCC_VERSION
#error "rbf needs exact IEEE arithmetic: use -ffp-mode=full, or -DRBF_FIXED_ONLY for fixed point"
#else
#error "rbf needs exact IEEE arithmetic: drop -ffast-math and its parts, or use -DRBF_FIXED_ONLY"
#endif
#endif
#if FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16
#error "rbf needs float expressions to be evaluated as float32"
#endif
#if defined(__clang__) && __clang_major__ >= 13
#pragma clang fp reassociate(off)
#endif

/* The Pico SDK has the linker send float operations to routines that take subnormals for zero. On
 * an RP2040, these names lead this file alone back to the compiler's. */
#if defined(LIB_PICO_FLOAT_PICO) && defined(PICO_RP2040) && PICO_RP2040
__asm__(".irp operation, add, sub, rsub, mul, div, cmpeq, cmplt, cmple, cmpge, cmpgt, cmpun\n"
        ".set __aeabi_f\\operation, __real___aeabi_f\\operation\n"
        ".endr");
#elif defined(LIB_PICO_FLOAT_PICO_DCP) ||                                                          \
    (defined(LIB_PICO_FLOAT_PICO) && defined(__riscv) && !defined(LIB_PICO_FLOAT_COMPILER))
#error "rbf needs exact IEEE arithmetic: use pico_set_float_implementation(TARGET compiler)"
#endif

#ifdef __GNUC__
/* No macro gives the parts of -ffast-math away in clang, or in GCC before 12. So this tempts the
 * compiler with identities that hold in algebra and fail in IEEE arithmetic. If it takes one to be
 * true of a number that it can't see, a call remains that stops the build. Otherwise nothing does.
 */
#if !defined(__clang__) || __clang_major__ >= 14
__attribute__((error("rbf needs exact IEEE arithmetic: drop -ffast-math and its parts")))
#endif
void rbf_needs_exact_ieee_arithmetic(void); /* never defined */

INLINE uint32_t probe_bits(float value) {
    rbf_word word;
    word.real = value;
    return word.bits;
}

__attribute__((used)) static void refuse_inexact_flags(void) {
    rbf_word unknown;
    __asm__("" : "=r"(unknown.bits));
    const float x = unknown.real;
    const bool regroups = probe_bits((x + 3.0f) - 3.0f) == probe_bits(x);
    const bool takes_reciprocals = probe_bits(x / 3.0f) == probe_bits(x * (1.0f / 3.0f));
    const bool ignores_signs_of_zero = probe_bits(x + 0.0f) == probe_bits(x);
    const bool ignores_nan = !__builtin_isunordered(x, x);
    /* The first is for -O0, where GCC simplifies within one expression only. */
    if (__builtin_constant_p((double)((x + 3.0f) - x)) || __builtin_constant_p(regroups) ||
        __builtin_constant_p(takes_reciprocals) || __builtin_constant_p(ignores_signs_of_zero) ||
        __builtin_constant_p(ignores_nan)) {
        rbf_needs_exact_ieee_arithmetic();
    }
}
#endif

#endif
