/* The natural logarithm. Its first setting is the bits after the point of a fixed-point sample. */
#include "rbf_stage_log.h"

#include "rbf_signal_path.h"

TABLE uint32_t rbf_logarithms[130] = {
    0,         8356010,   16647494,  24875440,  33040817,  41144567,  49187615,  57170862,
    65095192,  72961468,  80770534,  88523216,  96220323,  103862646, 111450959, 118986020,
    126468572, 133899340, 141279038, 148608363, 155887996, 163118608, 170300854, 177435378,
    184522808, 191563764, 198558849, 205508659, 212413774, 219274768, 226092199, 232866618,
    239598564, 246288566, 252937143, 259544806, 266112055, 272639381, 279127266, 285576186,
    291986604, 298358977, 304693756, 310991380, 317252283, 323476891, 329665621, 335818887,
    341937090, 348020629, 354069895, 360085271, 366067135, 372015859, 377931807, 383815338,
    389666807, 395486560, 401274940, 407032282, 412758919, 418455175, 424121372, 429757825,
    435364845, 440942737, 446491803, 452012338, 457504636, 462968983, 468405662, 473814952,
    479197128, 484552460, 489881214, 495183654, 500460037, 505710618, 510935650, 516135378,
    521310048, 526459898, 531585167, 536686088, 541762891, 546815803, 551845048, 556850847,
    561833416, 566792972, 571729724, 576643883, 581535654, 586405240, 591252841, 596078655,
    600882877, 605665699, 610427311, 615167901, 619887653, 624586750, 629265371, 633923694,
    638561895, 643180146, 647778619, 652357483, 656916903, 661457044, 665978069, 670480138,
    674963409, 679428038, 683874180, 688301988, 692711611, 697103200, 701476899, 705832856,
    710171213, 714492111, 718795691, 723082092, 727351448, 731603897, 735839570, 740058601,
    744261118, 748447251};

/* ln(value * 2^exponent), for a value above zero. */
static uint32_t logarithm(uint32_t value, uint32_t exponent) {
    uint32_t zeros = 0;
#if defined(__GNUC__) && defined(__ARM_FEATURE_CLZ)
    zeros = (uint32_t)__builtin_clz(value);
#else
    for (uint32_t step = 16; step; step /= 2) {
        zeros += ((value << zeros) >> (32 - step)) ? 0 : step;
    }
#endif
    return logarithm_of(value, exponent, zeros);
}

#ifndef RBF_FIXED_ONLY
bool rbf_log_stage(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    (void)row, (void)history, (void)start;
    if (x->integer <= 0) {
        return false;
    }
    const uint32_t biased = x->bits >> 23, fraction = x->bits & POSITION_MASK;
    x->bits = biased ? logarithm(fraction + (UINT32_C(1) << 23), biased - 150)
                     : logarithm(fraction, (uint32_t)-149);
    result_to_float(x);
    return true;
}
#endif

bool rbf_log_stage_fixed(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    (void)history, (void)start;
    if (x->integer <= 0) {
        return false;
    }
    x->bits = logarithm(x->bits, 0 - STAGE_SETTINGS(row)[0].bits);
    return true;
}
