/* Cuts the power at every flash operation of a save, and after each cut at every operation of the
 * next save. Takes the program unit in bytes, 1 for ECC or else 0, how many second cuts to stride
 * over, and three records' files. Prints the number of first and of second cuts.
 *
 * A cut leaves few, half, most or all of the operation's bits changed. The torn unit then reads
 * wrongly, or with ECC fails to read. From blank, zeroed and used flash, the old model or the new
 * one must be live, and no cut may be taken for decay. Each bit of both banks is flipped too. */
#include "require.h"
#include "unit.h"

#define SAVES_BEFORE 3u

static record records[3];
static unsigned long cuts[2];
static unsigned stride;

static bool save(const record *model) {
    return unit_commit(model->words, model->extent);
}

static const record *successor(const record *model) {
    return model == NULL || model == &records[2] ? records : model + 1;
}

static void save_whole(const record *model) {
    REQUIRE(save(model), "a save failed with the power on");
    unit_boot();
    REQUIRE(unit_serves(model), "a finished save was lost");
}

/* Boots after a save that was cut, and gives the model that is left. */
static const record *survivor(const record *old, bool reported_saved) {
    const record *expected = reported_saved ? successor(old) : old;
    REQUIRE(unit_serves(expected), "the live model is not the one that the commit reported");
    unit_boot();
    REQUIRE(unit_serves(expected), "a cut left neither the old model nor the new one");
    REQUIRE(unit.models->trouble == RBF_TROUBLE_NONE, "a cut was taken for decay");
    return expected;
}

static void cut_everywhere(const record *old, unsigned earlier_cuts) {
    const flash_chip before = chip;
    const unsigned step = earlier_cuts == 0 ? 1u : stride;
    for (unsigned attempt = cuts[0] % step;; attempt += step) {
        chip = before;
        unit_boot();
        flash_plan_cut(&chip, attempt / TEARS + 1u, (tear)(attempt % TEARS));
        const bool reported_saved = save(successor(old));
        if (!flash_was_cut(&chip)) {
            return;
        }
        cuts[earlier_cuts]++;
        const record *left = survivor(old, reported_saved);
        if (earlier_cuts == 0) {
            cut_everywhere(left, 1);
        } else {
            save_whole(successor(left));
        }
    }
}

/* With no record, with one, and with the newer of two in either bank. */
static void cut_from_each_start(uint32_t factory_word, unsigned most_saves) {
    for (unsigned saves = 0; saves <= most_saves; saves++) {
        const record *live = NULL;
        flash_fill(&chip, factory_word);
        unit_boot();
        for (unsigned i = 0; i < saves; i++) {
            live = successor(live);
            save_whole(live);
        }
        cut_everywhere(live, 0);
    }
}

/* The newest record stays live, or else the one before it does and the application is told. */
static void flip_every_bit(void) {
    unsigned noticed = 0;
    flash_fill(&chip, UINT32_MAX);
    unit_boot();
    save_whole(&records[0]);
    save_whole(&records[1]);
    for (size_t bit = 0; bit < 2u * 8u * LARGEST_BANK_BYTES; bit++) {
        uint8_t *byte = &chip.bytes[bit % 2u][bit / 16u];
        *byte ^= 1u << bit / 2u % 8u;
        unit_boot();
        const bool told = unit.models->trouble == RBF_TROUBLE_DAMAGED;
        REQUIRE(unit_serves(&records[!told]), "decay brought an older model back unnoticed");
        REQUIRE(unit.models->origin == (told ? RBF_ORIGIN_OLDER_RECORD : RBF_ORIGIN_FLASH),
                "origin");
        noticed += told;
        *byte ^= 1u << bit / 2u % 8u;
    }
    REQUIRE(noticed >= 32u * rbf_extent_words(records[1].extent), "decay went unnoticed");
}

int main(int count, char **arguments) {
    REQUIRE(count == 7, "give three numbers and three records");
    chip.program_bytes = (uint16_t)atoi(arguments[1]);
    chip.has_ecc = atoi(arguments[2]) != 0;
    stride = (unsigned)atoi(arguments[3]);
    for (size_t i = 0; i < 3; i++) {
        records[i] = read_record(arguments[i + 4]);
    }
    cut_from_each_start(UINT32_MAX, SAVES_BEFORE);
    cut_from_each_start(0, 0);
    flip_every_bit();
    printf("%lu %lu\n", cuts[0], cuts[1]);
    return 0;
}
