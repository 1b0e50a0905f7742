/* Links what an application needs to predict and learn by LMS. It is sized, and never run.
 * OPEN is the call that opens its model, and RANGE any last argument of that. Without OPEN, this
 * gives the size to subtract. */
#include "../src/rbf_opening.h" /* beside the kernel's `include` */
#include "board.h"

int main(void) {
    board_init();
#ifdef OPEN
    static rbf_word words[1];
    rbf_model model;
#ifdef RANGE
    (void)OPEN(&model, words, 1, RANGE);
#else
    (void)OPEN(&model, words, 1);
#endif
    rbf_make_learnable(&model, words);
#ifdef USE_FIXED
    (void)rbf_predict_fixed(&model, NULL, NULL, words);
    (void)rbf_lms_fixed(&model, 0, NULL, NULL, words);
#else
    (void)rbf_predict(&model, NULL, NULL, words);
    (void)rbf_lms(&model, 0, NULL, NULL, words);
#endif
#endif
    return 0;
}
