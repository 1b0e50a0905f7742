/* Answers each sample with the cost and the result of an exported table's prediction. */
#include "board.h"

#include "table.c" /* from the folder that tables.py names */

static table_value inputs[TABLE_INPUTS], outputs[TABLE_OUTPUTS];

/* Through a pointer, so that it is compiled as it would be in a file of its own. */
static rbf_status (*volatile chosen)(const rbf_model *, const table_value *, table_value *);

static rbf_status do_nothing(const rbf_model *model, const table_value *x, table_value *y) {
    (void)model, (void)x, (void)y;
    return RBF_OK;
}

static void call(void *model) {
    chosen((const rbf_model *)model, inputs, outputs);
}

int main(void) {
    static rbf_model model;
    board_init();
    table_open(&model);
    for (;;) {
        for (size_t have = 0; (have += board_serial_read((uint8_t *)inputs + have,
                                                         sizeof inputs - have)) < sizeof inputs;) {
            board_sleep();
        }
        chosen = do_nothing;
        const uint32_t around = board_cost(call, &model);
        chosen = table_predict;
        const uint32_t cost = board_cost(call, &model) - around;
        board_serial_write((const uint8_t *)&cost, sizeof cost);
        board_serial_write((const uint8_t *)outputs, sizeof outputs);
    }
}
