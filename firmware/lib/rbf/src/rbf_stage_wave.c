/* The sine or cosine of a periodic input. Its settings are a frequency, whose last half word is
 * the quarter turns by which it leads the sine. It refuses a sample whose phase is lost, because
 * no range would flag the plausible angle that came of it. */
#include "rbf_stage_wave.h"

#include "rbf_float.h"

TABLE uint32_t rbf_sines[130] = {
    0,          13176464,   26350943,   39521455,   52686014,   65842639,   78989349,   92124163,
    105245103,  118350194,  131437462,  144504935,  157550647,  170572633,  183568930,  196537583,
    209476638,  222384147,  235258165,  248096755,  260897982,  273659918,  286380643,  299058239,
    311690799,  324276419,  336813204,  349299266,  361732726,  374111709,  386434353,  398698801,
    410903207,  423045732,  435124548,  447137835,  459083786,  470960600,  482766489,  494499676,
    506158392,  517740883,  529245404,  540670223,  552013618,  563273883,  574449320,  585538248,
    596538995,  607449906,  618269338,  628995660,  639627258,  650162530,  660599890,  670937767,
    681174602,  691308855,  701339000,  711263525,  721080937,  730789757,  740388522,  749875788,
    759250125,  768510122,  777654384,  786681534,  795590213,  804379079,  813046808,  821592095,
    830013654,  838310216,  846480531,  854523370,  862437520,  870221790,  877875009,  885396022,
    892783698,  900036924,  907154608,  914135678,  920979082,  927683790,  934248793,  940673101,
    946955747,  953095785,  959092290,  964944360,  970651112,  976211688,  981625251,  986890984,
    992008094,  996975812,  1001793390, 1006460100, 1010975242, 1015338134, 1019548121, 1023604567,
    1027506862, 1031254418, 1034846671, 1038283080, 1041563127, 1044686319, 1047652185, 1050460278,
    1053110176, 1055601479, 1057933813, 1060106826, 1062120190, 1063973603, 1065666786, 1067199483,
    1068571464, 1069782521, 1070832474, 1071721163, 1072448455, 1073014240, 1073418433, 1073660973,
    1073741824, 1073660973};

#ifndef RBF_FIXED_ONLY
uint32_t rbf_phase(const rbf_word *frequency, rbf_word x) {
    x.real = product(x.real, frequency->real);
    return phase_of_turns(x);
}
#endif

uint32_t rbf_phase_fixed(const rbf_word *frequency, rbf_word x) {
    return (uint32_t)(((int64_t)x.integer * frequency[0].bits) >> (frequency[1].bits & 63));
}

static int32_t wave(const rbf_word *row, uint32_t phase) {
    phase += WAVE_LEAD(row);
    const uint32_t mirrored = phase & 0x40000000u ? ~phase : phase;
    const int32_t size = (int32_t)look_up(rbf_sines, (mirrored >> 7) & POSITION_MASK);
    return phase & 0x80000000u ? -size : size;
}

#ifndef RBF_FIXED_ONLY
bool rbf_wave_stage(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    (void)history, (void)start;
    x->real = product(x->real, STAGE_SETTINGS(row)->real);
    if (RARELY(MAGNITUDE(x->bits) >= MAGNITUDE(TOO_MANY_TURNS))) {
        return false;
    }
    x->integer = wave(row, phase_of_turns(*x));
    result_to_float(x);
    return true;
}
#endif

bool rbf_wave_stage_fixed(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    (void)history, (void)start;
    if (RARELY(x->integer == INT32_MIN || x->integer == INT32_MAX)) {
        return false; /* It has saturated on its way into the format. */
    }
    x->integer = wave(row, rbf_phase_fixed(STAGE_SETTINGS(row), *x));
    return true;
}
