/* Links what an application needs to predict and learn by LMS. It is sized, and never run.
 * It opens its model as an export does: with TABLE_PARTS, with the PARTS of a signal path,
 * or else with a RANGE. With none, this gives the size to subtract. */
#include "../src/rbf_opening.h" /* beside the kernel's `include` */
#include "board.h"

int main(void) {
    board_init();
#ifdef TABLE_PARTS
    static rbf_word words[1];
    rbf_model model;
    RBF_DEFINE_KERNEL_(kernel, TABLE_PARTS, _fixed);
    (void)rbf_open_linked_table(&kernel, &model, words, 1);
    rbf_make_learnable(&model, words);
    (void)rbf_predict_fixed(&model, NULL, NULL, words);
    (void)rbf_lms_table(&model, 0, NULL, NULL, words);
#elif defined(PARTS) || defined(RANGE)
    static rbf_word words[1];
    rbf_model model;
#ifdef RANGE
    (void)rbf_open_with(&model, words, 1, RANGE);
#else
#ifdef USE_FIXED
    RBF_DEFINE_KERNEL_(kernel, PARTS, _fixed);
#else
    RBF_DEFINE_KERNEL_(kernel, PARTS, );
#endif
    (void)rbf_open_linked_path(&kernel, &model, words, 1);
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
