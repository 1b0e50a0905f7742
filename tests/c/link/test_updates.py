"""rbf_unit_install, under ASan and UBSan. Each check fails once the library is broken."""

import re
import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from rbfhil.conformance.models import random_model, ranges, signal_paths
from rbfhil.export.update import Update
from rbfhil.model.file import load_model
from support.link_programs import LIBRARIES, SANITIZERS, UNIT_ID, Program, stamp

# A product may report these numbers, so their order is held here.
STATUSES = """
    OK DAMAGED LATER_VERSION OTHER_UNIT NO_SUCH_MODEL OTHER_CONTRACT TOO_BIG WOULD_LOSE_CALIBRATION
    UNSUPPORTED WRONG_ANSWERS WOULD_STOP_LEARNING NOT_ACCEPTED NOT_STORED
""".split()  # noqa: SIM905
FROZEN = Path(__file__).with_name("frozen_update.hex")
SLOT_WORDS = 378


def update_of(model, **changes):
    return replace(Update.of(model, "model"), **changes)


def calibration(id, *replaces):
    model = random_model(1, 3, seed=int(id))
    return update_of(model, stamp=stamp("calibration", id), unique_id=UNIT_ID, replaces=replaces)


def with_word(update, index, word):
    """And with a right checksum."""
    data = bytearray(update.encode())
    struct.pack_into("<I", data, 4 * index, word)
    struct.pack_into("<I", data, 4, zlib.crc32(data[8:]))
    return bytes(data)


def with_wrong_answer(update, column):
    answers = update.answers.copy()
    answers[-1, column] ^= 1
    return replace(update, answers=answers)


FACTORY, FIRST, SECOND = (update_of(random_model(1, 3, seed=seed)) for seed in (10, 11, 12))
FORCED = replace(SECOND, forced=True)
FIXED = update_of(replace(random_model(1, 3), arithmetic="fixed"))
TEMPORAL = update_of(random_model(1, 2, lags=2, kernel="temporal"))
WRONG = with_wrong_answer(FIRST, -2)
LOSES = "WOULD_LOSE_CALIBRATION"


def holds(update):
    return "stamp", f"{update.stamp.id}."


def filling(words):
    return replace(SECOND, description=bytes(4 * (words - len(SECOND.image))))


# Each has a script, and a fault that it must find. A step is a word of updates.c, or a tuple: the
# word and what it must print; an update and the status of installing it; or "firmware" and the
# update whose model is compiled in.
RULES = {
    "a locked unit takes it, and keeps it": (
        [("firmware", FACTORY), "lock", (FIRST, "OK"), holds(FIRST), "boot", holds(FIRST)],
        ("rbf_models_commit(models, &file->head.label)", "rbf_models_publish(models)"),
    ),
    "a later version is named": (
        [
            (with_word(FIRST, index, word), "LATER_VERSION")
            for index, word in [(2, 2), (4, 2), (9, 3)]
        ],
        ("outer.version != VERSION", "false"),
    ),
    "sections stay within the file": (
        [(with_word(FIRST, index, 1 << 20), "DAMAGED") for index in (5, 6, 17, 18)]
        + [(with_word(FIRST, index, 2**32 - 1), "DAMAGED") for index in (5, 6, 17, 18)],
        ("head->id_bytes <= LONGEST_ID_BYTES", "true"),
    ),
    "it is for one model": (
        [(replace(FIRST, name="other"), "NO_SUCH_MODEL")],
        ("strlen(name)) == checksum", "strlen(name)) || checksum"),
    ),
    "it is for one unit, even if forced": (
        [
            (replace(FORCED, unique_id=other), "OTHER_UNIT")
            for other in ("123456789b", "12345678", "123456789a00")
        ],
        ("port->id_bytes == length", "port->id_bytes >= length"),
    ),
    "the firmware's contract holds, even if forced": (
        [("firmware", FACTORY), (replace(FORCED, contract=FIXED.contract), "OTHER_CONTRACT")],
        ("offered == declared->checksum", "true"),
    ),
    "without one, the live model's holds unless forced": (
        [(FIRST, "OK"), (FIXED, "OTHER_CONTRACT"), (replace(FIXED, forced=True), "OK")],
        ("live == offered", "true"),
    ),
    "it must fit": (
        [
            (filling(SLOT_WORDS + 1), "TOO_BIG"),
            (filling(SLOT_WORDS), "OK"),
            "remove-flash",
            (replace(filling(SLOT_WORDS + 1), stamp=FIRST.stamp), "TOO_BIG"),
        ],
        ("words <= models->unit->slot_words", "true"),
    ),
    "it must fit a bank": (
        ["shrink-banks", (FIRST, "TOO_BIG")],
        ("<= flash->bank_bytes", "> 0"),
    ),
    "its image must be valid, and its parts linked": (
        [(with_word(FIRST, 19, 0), "UNSUPPORTED"), (TEMPORAL, "UNSUPPORTED")],
        (": RBF_INSTALL_UNSUPPORTED", ": RBF_INSTALL_OK"),
    ),
    "every answer must be right, and there must be one": (
        [
            (WRONG, "WRONG_ANSWERS"),
            (with_wrong_answer(FIRST, -1), "WRONG_ANSWERS"),
            (with_wrong_answer(FIXED, -2), "WRONG_ANSWERS"),
            (replace(FIRST, answers=FIRST.answers[:0]), "WRONG_ANSWERS"),
            (replace(FIRST, answers=FIRST.answers.ravel()[:-1]), "WRONG_ANSWERS"),
        ],
        ("while (answers.count > 0)", "while (false)"),
    ),
    "the application and the flash have their say": (
        ["fail-flash", (FIRST, "NOT_STORED"), "boot", "accept-nothing", (FIRST, "NOT_ACCEPTED")],
        ("refusal == RBF_REFUSAL_NOT_STORED", "true"),
    ),
    "a calibration gives way only to its unit's update, or to force": (
        [
            (calibration("1"), "OK"),
            (FIRST, LOSES),
            (replace(FIRST, replaces=("1",)), LOSES),
            (calibration("2", "0"), LOSES),
            (calibration("3", "0", "1"), "OK"),
            (calibration("1"), LOSES),
            (FORCED, "OK"),
            (FIRST, "OK"),
        ],
        ("listed == wanted", "listed || wanted"),
    ),
    "a calibration is kept while the factory model stands in": (
        [("firmware", FACTORY), (calibration("1"), "OK"), "use-factory", (FIRST, LOSES)],
        ("|| may_be_calibration(&stored.stamp)", ""),
    ),
    "a calibration is kept where there is no flash": (
        ["remove-flash", (calibration("1"), "OK"), (FIRST, LOSES), (calibration("1"), "OK")],
        ("rbf_models_live(models) != NULL", "false"),
    ),
    "a record that can't be run is kept": (
        [
            ("firmware", FACTORY),
            (FIRST, "OK"),
            ("firmware", FIXED),
            (FIXED, LOSES),
            (replace(FIXED, unique_id=UNIT_ID, replaces=(FIRST.stamp.id,)), "OK"),
        ],
        ("models->trouble != RBF_TROUBLE_NONE ||", ""),
    ),
    "only force hides a damaged record": (
        [
            (SECOND, "OK"),
            (calibration("1"), "OK"),
            "decay",
            (SECOND, LOSES),
            (calibration("2", SECOND.stamp.id), LOSES),
            (FORCED, "OK"),
            (FIRST, "OK"),
        ],
        ("models->trouble == RBF_TROUBLE_DAMAGED", "false"),
    ),
    "a record with no stamp may be a calibration": (
        [(FIRST, "OK"), "store-unstamped", "boot", (SECOND, LOSES), (calibration("1", ""), "OK")],
        ("stamp->time != RBF_FACTORY_TIME", "false"),
    ),
    "the model of an unfinished run may be a calibration": (
        [(FIRST, "OK"), "store-unfinished", "boot", (SECOND, LOSES), (FORCED, "OK")],
        ("stamp->time != RBF_FACTORY_TIME", "stamp->time == 0"),
    ),
    "a factory model that has learned is none": (
        [("firmware", FACTORY), "learn", "boot", (FIRST, "OK")],
        ("stamp->time != RBF_FACTORY_TIME", "true"),
    ),
    "a repeat keeps what was learned": (
        [
            (FIRST, "OK"),
            "learn",
            (replace(FIRST, stamp=stamp("push", FIRST.stamp.id), forced=True), "OK"),
        ],
        (" || summary.installed", ""),
    ),
    "learning must be able to go on": (
        [(FIRST, "OK"), "learn", (filling(SLOT_WORDS), "WOULD_STOP_LEARNING"), (SECOND, "OK")],
        ("!rbf_models_could_learn_staged(models)", "false"),
    ),
    "a host that only reads stays connected, and can commit nothing": (
        ["greet", (WRONG, "WRONG_ANSWERS"), ("check", "served"), ("commit", "refused")],
        ("models->staged->valid = false;", ""),
    ),
    "a host that stages or holds is hung up on, but not for nothing": (
        [
            *["greet", "write", (replace(FIRST, name="other"), "NO_SUCH_MODEL")],
            *[("check", "served"), (FIRST, "OK"), ("check", "refused")],
            *["greet", "hold", (SECOND, "OK"), ("check", "refused")],
        ],
        ("rbf_link_hang_up(unit->link);", ""),
    ),
}


class Bench:
    def __init__(self, folder):
        parts = "-DRBF_PARTS_OF_model=RBF_GIVEN_(RBF_EVERY_PART & ~RBF_PART_TEMPORAL)"
        self.program = Program("updates", folder, [*SANITIZERS, "-DPAGE_WORDS=96u", parts])
        self._folder = folder

    def run(self, *words):
        """An update among the words is passed as a file."""
        paths = [self._folder / f"update-{number}" for number in range(len(words))]
        for path, word in zip(paths, words, strict=True):
            if not isinstance(word, str):
                path.write_bytes(word if isinstance(word, bytes) else word.encode())
        pairs = zip(words, paths, strict=True)
        return self.program.run(*(word if isinstance(word, str) else path for word, path in pairs))

    def printed(self, *words):
        result = self.run(*words)
        assert result.returncode == 0, result.stderr
        return result.stdout.split()

    def follow(self, script):
        words, expected = [], []
        for step in script:
            first, second = (step, None) if isinstance(step, str) else step
            if not isinstance(first, str):
                words += ["install", first]
                expected.append(str(STATUSES.index(second)))
            elif isinstance(second, str):
                words.append(first)
                expected.append(second)
            else:
                words += [first] if second is None else [first, second]
        assert self.printed(*words) == expected


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("updates"))


def test_the_statuses_keep_their_numbers():
    header = (LIBRARIES / "rbf_link" / "include" / "rbf_unit.h").read_text()
    assert re.findall(r"^    RBF_INSTALL_(\w+)", header, re.MULTILINE) == STATUSES


@pytest.mark.parametrize("rule", RULES)
def test_the_rule_holds(bench, rule):
    bench.follow(RULES[rule][0])


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("kind", ["plain", "stages"])
def test_every_flipped_bit_and_every_wrong_length_is_refused(bench, kind, arithmetic):
    model = random_model(2, 3) if kind == "plain" else signal_paths()["lowpass"]
    update = update_of(replace(model, arithmetic=arithmetic), unique_id=UNIT_ID, replaces=("1",))
    earlier = replace(update, stamp=stamp("calibration", "1"))
    tried = 9 * len(update.encode()) + 3 * 256
    printed = bench.printed("install", earlier, "damage", update, "install", update, "stamp")
    assert printed == ["0", str(tried), "0", f"{update.stamp.id}."]


def test_a_power_cut_anywhere_leaves_the_old_model_or_the_new_one_and_a_retry_is_safe(bench):
    updates = calibration("1"), calibration("2", "1"), calibration("3", "2")
    cuts = bench.printed("firmware", FACTORY, *(word for each in updates for word in ("cut", each)))
    assert [int(count) > 4 * len(FIRST.image) for count in cuts] == [True] * 3


def test_each_kind_of_model_gives_its_answers(bench):
    models = [*signal_paths().values(), *ranges().values(), random_model(1, 3, lags=3)]
    updates = [
        Update.of(model, "model", arithmetic, forced=True)
        for model in models
        for arithmetic in ("float32", "fixed")
    ]
    fitting = [replace(each, description=b"") for each in updates if len(each.image) <= SLOT_WORDS]
    assert len(fitting) > 30
    bench.follow([(each, "OK") for each in fitting])


def test_a_look_tells_what_an_update_holds(bench):
    other = replace(FORCED, name="other")
    looks = [word for each in (FIRST, other, b"RBFU") for word in ("inspect", each)]
    assert bench.printed(*looks, "install", FIRST, "inspect", FIRST) == [
        f"0,model,{FIRST.stamp.id},0,0",
        f"{STATUSES.index('NO_SUCH_MODEL')},,{SECOND.stamp.id},1,0",
        f"{STATUSES.index('DAMAGED')},,,0,0",
        "0",
        f"0,model,{FIRST.stamp.id},0,1",
    ]


def test_version_1_keeps_its_bytes_and_installs(bench, model_file):
    frozen = bytes.fromhex(FROZEN.read_text())
    update = update_of(
        replace(load_model(model_file), arithmetic="fixed"),
        description=b"zlib's bytes vary",
        stamp=stamp("calibration", "2"),
        unique_id=UNIT_ID,
        replaces=("0", "1"),
    )
    assert update.encode() == frozen
    earlier = replace(update, stamp=stamp("calibration", "1"))
    bench.follow([(earlier, "OK"), (frozen, "OK"), holds(update)])


def test_each_check_fails_on_a_broken_library(bench):
    def found(right, wrong, *words):
        bench.program.break_library("rbf_update.c", right, wrong)
        return bench.run(*words).stderr

    try:
        for rule, (script, fault) in RULES.items():
            bench.program.break_library("rbf_update.c", *fault)
            with suppress(AssertionError):
                bench.follow(script)
                pytest.fail(f"the fault was missed: {rule}")
        assert "flipped bit" in found("outer.checksum != ", "!", "damage", FIRST)
        assert "overflow" in found("words > rest->count / WORD_BYTES", "false", "damage", FIRST)
        never = "= is_installed(file, models)", "= is_installed(file, models) & 0"
        assert "for nothing" in found(*never, "firmware", FACTORY, "cut", FIRST)
    finally:
        bench.program.mend_library("rbf_update.c")
