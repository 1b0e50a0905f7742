"""rbf_service.h, on a device in memory whose clock the tests set."""

import ctypes
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rbfhil.conformance.models import logarithmic, random_model, ranges, signal_paths, staged_model
from rbfhil.exact.compiler import compile_model, decompile, describe
from rbfhil.exact.network import RULES, Learning
from rbfhil.link.batches import to_bytes, to_words
from rbfhil.link.service import OBSTACLES, OUTCOMES, Service, named_counts
from rbfhil.model import formula
from rbfhil.protocol.messages import CheckRequest, Goodbye, Hello, Hold, Region, Write
from rbfhil.protocol.packets import pad_to_words
from rbfhil.verify.samples import drifted_targets
from support.link_programs import INCLUDES, LIBRARIES, PROGRAMS

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MODEL = random_model(2, 6, 2, linear=True)
GAS = logarithmic(MODEL, 1)
BLANK = replace(MODEL, weights=0 * MODEL.weights, bias=0 * MODEL.bias, linear=None)
INPUTS = formula.spread_inputs(MODEL, 200)
TARGETS = drifted_targets(MODEL, INPUTS)
SPANS = np.ptp(formula.output_range(MODEL), axis=0)
FORGETTING = "ok", "paused", "not_accepted", "not_stored"
BOTH = pytest.mark.parametrize("arithmetic", ["float32", "fixed"])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "product.so"
    sources = [Path(__file__).with_name("product.c"), PROGRAMS / "unit.c", PROGRAMS / "flash.c"]
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-DPAGE_WORDS=48u"]
    sources += LIBRARIES.glob("rbf*/src/*.c")
    subprocess.run(["cc", *flags, *INCLUDES, f"-I{PROGRAMS}", *sources, "-o", path], check=True)
    library = ctypes.CDLL(str(path))
    for pointer in library.product_live_image, library.product_watched_counts:
        pointer.restype = ctypes.POINTER(ctypes.c_uint32)
    for name in "store", "request", "could_learn":
        getattr(library, f"product_{name}").restype = ctypes.c_bool
    library.rbf_service_save.restype = library.rbf_service_correction.restype = ctypes.c_bool
    return library


class Product:
    """The C library, beside the reference's copy of its model."""

    def __init__(self, library, rule="nlms", arithmetic="float32", model=MODEL, **settings):
        self.c, self.rule = library, rule
        self.network = compile_model(replace(model, arithmetic=arithmetic))
        guard = {key: settings.pop(key) for key in vars(Learning()) if key in settings}
        self.learner = self.network.learner(Learning(rule, **guard))
        self._service = ctypes.byref(ctypes.c_uint32.in_dll(library, "service"))
        sizes = guard.get("dead_zone"), guard.get("largest_correction"), settings.pop("spans", None)
        self._sizes = [size and self._size_words(size) for size in sizes]
        leak = self.network.learner(Learning("lms", guard["leak"])).rate if "leak" in guard else 0
        library.product_guard(leak, *(getattr(words, "ctypes", None) for words in self._sizes))
        library.product_declare_logarithms(settings.pop("logarithmic_outputs", 0))
        self.bank_words = settings.pop("bank_words", 0)
        limits = settings.pop("history_words", 16), settings.pop("shares_work", False)
        library.product_limit(ctypes.c_size_t(limits[0]), limits[1], self.bank_words)
        library.product_wipe()
        self.boot(**settings)
        self.store(self.network.image)

    def _words(self, values):
        return self.network.encode_targets(np.resize(values, (1, self.network.layout.outputs)))

    def _size_words(self, sizes):
        """A percentage is for a logarithmic output, and goes in as a learner has it."""
        if "%" not in str(sizes):
            return self._words(sizes)
        return self.network.learner(Learning(dead_zone=sizes)).state[1:][: len(sizes)]

    def boot(self, largest_error=0, learn_out_of_range=False, save_ms=0, now=0):
        limit = self._words(float(largest_error))[0, 0]
        words = (RULES.index(self.rule), self.learner.rate, limit, learn_out_of_range, save_ms, now)
        self.c.product_boot(*map(ctypes.c_uint32, words))

    def store(self, image, description=b""):
        record = np.concatenate([image, to_words(description)])
        assert self.c.product_store(record.ctypes, len(image), len(description))

    def learn(self, inputs=INPUTS[0], targets=TARGETS[0]):
        sample = self.network.encode_inputs(inputs[None])
        references = None if targets is None else self._words(targets).ctypes
        return OUTCOMES[self.c.rbf_service_learn(self._service, sample.ctypes, references)]

    def request(self, message, *words):
        return self.c.product_request(message.kind, np.uint32([*words, 0]).ctypes, len(words))

    def save(self):
        return self.c.rbf_service_save(self._service, 0)

    def forget(self):
        return FORGETTING[self.c.rbf_service_forget(self._service, 0)]

    def own_correction(self, inputs):
        """As the application reads it."""
        sample, found = self.network.encode_inputs(inputs[None]), self._words(0.0)
        given = self.c.rbf_service_correction(self._service, sample.ctypes, found.ctypes)
        return self.network.decode_outputs(found)[0] if given else None

    @property
    def service(self):
        """As a host reads it."""
        words = self.c.product_watched_counts()[: self.c.product_watched_words()]
        return Service.read(words, self.c.product_slot_words(), self.bank_words or None)

    def correction(self, inputs):
        """How far the live model has moved from the one that it began as."""
        live = compile_model(self.network.model)
        live.parameters = self.record[: len(live.image)][-len(live.parameters) :]
        return formula.evaluate(live.to_model(), inputs) - formula.evaluate(live.model, inputs)

    @property
    def record(self):
        return np.uint32(self.c.product_live_image()[: self.c.product_live_words()])

    def expect(self, inputs, targets):
        network = self.network
        network.learn(self.learner, network.encode_inputs(inputs), network.encode_targets(targets))

    def poll(self, now):
        self.c.rbf_service_poll(self._service, ctypes.c_uint32(now))

    @property
    def counts(self):
        watched = self.c.product_watched_counts()[: self.c.product_watched_words()]
        return {name: count for name, count in named_counts(watched).items() if count}

    @property
    def as_expected(self):
        image = self.network.image
        return self.c.product_live_image()[: len(image)] == image.tolist()


@pytest.mark.parametrize(
    ("rule", "arithmetic"),
    [*((rule, "float32") for rule in RULES), *((rule, "fixed") for rule in RULES[:3])],
)
def test_it_learns_the_references_bits(library, rule, arithmetic):
    product = Product(library, rule, arithmetic)
    for sample in zip(INPUTS, TARGETS, strict=True):
        product.learn(*sample)
    assert not product.as_expected
    product.expect(INPUTS, TARGETS)
    assert product.as_expected
    assert product.counts == {"learned": len(INPUTS)}


def test_the_model_that_an_interrupt_may_be_reading_is_never_written(library):
    product = Product(library)
    product.learn()
    serving, image = library.product_live_image(), product.record.tolist()
    assert product.learn() == "learned"
    assert serving[: len(image)] == image


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_outliers_and_samples_out_of_range_are_skipped_and_counted(library, arithmetic):
    product = Product(library, arithmetic=arithmetic, largest_error=0.5)
    exact = formula.evaluate(MODEL, INPUTS[:1])[0]
    product.learn(2 * MODEL.input_range[1], exact)
    product.learn(INPUTS[0], exact + np.array([0, 0.6]))
    product.learn(INPUTS[0], exact - np.array([0.6, 0]))
    assert product.as_expected
    product.learn(INPUTS[0], exact + 0.4)
    assert product.counts == {"out_of_range": 1, "outlier": 2, "learned": 1}


@BOTH
def test_holes_and_the_warm_up_are_out_of_range_too(library, arithmetic):
    model = ranges()["map"]
    covered, hole = (rows[0] for rows in formula.region_inputs(model, 1))
    product = Product(library, model=model, arithmetic=arithmetic)
    assert [product.learn(row, 1.0) for row in (hole, covered)] == ["out_of_range", "learned"]
    product = Product(
        library, model=replace(staged_model("lowpass(volts,5)"), warm_up=2), arithmetic=arithmetic
    )
    outcomes = [product.learn(np.array([3.0]), 1.0) for _ in range(3)]
    assert outcomes == ["out_of_range", "out_of_range", "learned"]


def test_out_of_range_can_be_learned_on_request(library):
    assert Product(library, learn_out_of_range=True).learn(2 * MODEL.input_range[1]) == "learned"


@pytest.mark.parametrize("rule", RULES)
def test_what_is_not_finite_changes_nothing(library, rule):
    product = Product(library, rule)
    for bad in np.array([[np.nan, 0], [0, np.inf]]):
        assert product.learn(inputs=bad) == product.learn(targets=bad) == "refused"
    product.learn()
    product.expect(INPUTS[:1], TARGETS[:1])
    assert product.as_expected


def test_a_model_that_does_not_suit_the_rule_is_left_alone(library):
    product = Product(library, "rls")
    product.store(compile_model(replace(MODEL, arithmetic="fixed")).image)
    assert product.learn() == "unsuited"
    product.store(compile_model(random_model(2, 16, linear=True)).image)
    assert product.learn() == "unsuited"
    library.product_wipe()
    product.boot()
    assert product.learn() == "unsuited"


def test_rls_starts_afresh_on_a_new_calibration(library):
    product = Product(library, "rls")
    product.learn()
    product.store(product.network.image)
    product.learn(INPUTS[1], TARGETS[1])
    product.expect(INPUTS[1:2], TARGETS[1:2])
    assert product.as_expected


@BOTH
def test_a_leak_a_dead_zone_and_a_bound_keep_the_references_bits(library, arithmetic):
    guard = {"leak": 0.01, "dead_zone": [0.02, 0.05], "largest_correction": [0.08, 0.1]}
    product = Product(library, "nlms", arithmetic, **guard)
    for sample in zip(INPUTS, TARGETS, strict=True):
        product.learn(*sample)
    product.expect(INPUTS, TARGETS)
    assert product.as_expected
    assert set(product.counts) == {"learned", "in_dead_zone", "limited"}


def stall(product, samples=200):
    """Each reference lies far above the output, however far that has moved."""
    for _ in range(samples):
        product.learn(INPUTS[0], TARGETS[0] + product.correction(INPUTS[:1])[0] + 5 * SPANS)


@pytest.mark.parametrize(
    ("rule", "arithmetic"), [*((rule, "float32") for rule in RULES), ("nlms", "fixed")]
)
def test_by_default_a_stall_moves_an_output_by_a_quarter_of_its_range(library, rule, arithmetic):
    product = Product(library, rule, arithmetic)
    stall(product)
    assert product.correction(INPUTS[:1])[0] / SPANS == pytest.approx([0.22, 0.22], abs=0.04)
    assert np.all(np.abs(product.correction(INPUTS)) < 0.4 * SPANS)
    assert product.counts == {"learned": 200, "limited": 200}


def test_the_bound_does_not_creep_with_power_cuts_and_moves_with_a_new_model(library):
    product = Product(library, largest_correction=1.0)
    for _ in range(5):
        stall(product, 30)
        assert product.save()
        product.boot()
    assert product.correction(INPUTS[:1])[0] == pytest.approx([1, 1], abs=1e-3)
    product.store(product.record[: len(product.network.image)])
    stall(product, 30)
    assert product.correction(INPUTS[:1])[0] == pytest.approx([2, 2], abs=1e-3)


@BOTH
def test_a_blank_model_is_bounded_by_its_declared_range_and_else_does_not_learn(
    library, arithmetic
):
    assert Product(library, "nlms", arithmetic, BLANK).learn() == "unsuited"
    product = Product(library, "nlms", arithmetic, BLANK, spans=2.0)
    stall(product, 50)
    assert product.correction(INPUTS[:1])[0] == pytest.approx([1, 1], abs=1e-3)


@BOTH
def test_a_logarithmic_output_keeps_the_references_bits_and_refuses_zero(library, arithmetic):
    guard = {"dead_zone": [0.02, "5%"], "largest_correction": [0.08, "10%"]}
    product = Product(library, "nlms", arithmetic, GAS, logarithmic_outputs=2, **guard)
    assert [product.learn(targets=np.array([1, ppm])) for ppm in (0, -3)] == ["refused"] * 2
    targets = drifted_targets(GAS, INPUTS)
    for sample in zip(INPUTS, targets, strict=True):
        product.learn(*sample)
    product.expect(INPUTS, targets)
    assert product.as_expected
    assert {"learned", "in_dead_zone", "limited"} <= set(product.counts)
    in_its_unit = product.correction(INPUTS[:1])[0]
    assert product.own_correction(INPUTS[0]) == pytest.approx(in_its_unit, rel=5e-3)


@BOTH
@pytest.mark.parametrize(("size", "factor"), [(0, 2), (0.01, 1.01), (1, 2)])
def test_by_default_it_moves_by_a_quarter_of_its_decades_and_at_most_twofold(
    library, arithmetic, size, factor
):
    line = replace(random_model(1, 0), bias=np.zeros(1), linear=np.array([[2.0 * size]]))
    product = Product(library, "offset", arithmetic, logarithmic(line), rate=1.0, spans=5.0)
    middle = np.mean(line.input_range, axis=0)
    for _ in range(3):
        assert product.learn(middle, 7.0) == "learned"
    assert 1 + product.correction(middle[None])[0, 0] == pytest.approx(factor, rel=1e-4)


@pytest.mark.parametrize("size", ["largest_error", "dead_zone", "largest_correction", None])
def test_a_size_in_the_outputs_unit_is_never_taken_for_a_logarithm_nor_the_reverse(library, size):
    for declared, other in (0, GAS), (2, MODEL):
        product = Product(library, logarithmic_outputs=declared, **({size: 5.0} if size else {}))
        product.store(compile_model(GAS if declared else MODEL).image)
        network = compile_model(other)
        assert product.service.obstacle_to(network) == (size and "logarithms")
        taken = library.product_could_learn(network.image.ctypes, len(network.image), 0)
        assert taken == (size is None)
        product.store(network.image)
        assert product.learn(targets=np.ones(2)) == ("unsuited" if size else "learned")
        assert product.service.last_obstacle == ("logarithms" if size else "none")


def test_a_host_reads_back_a_model_that_has_learned(library):
    product = Product(library)
    words = len(product.network.image)
    product.store(product.network.image, describe(MODEL))
    product.learn()
    product.expect(INPUTS[:1], TARGETS[:1])
    pulled = decompile(product.record[:words], to_bytes(product.record[words:]))
    assert compile_model(pulled).image.tolist() == product.network.image.tolist()


@pytest.mark.parametrize("name", ["lowpass", "periodic"])
def test_a_signal_path_learns_from_the_samples_that_have_references(library, name):
    model = signal_paths()[name]
    product = Product(library, model=model, largest_correction=10.0)
    inputs = formula.spread_inputs(model, 60)
    targets = formula.wrap(model, formula.evaluate(model, inputs) + 0.3)
    for row, (sample, references) in enumerate(zip(inputs, targets, strict=True)):
        if row % 3:
            assert product.learn(sample, None) == "no_reference"
            product.network.predict(product.network.encode_inputs(sample[None]))
        else:
            assert product.learn(sample, references) == "learned"
            product.expect(sample[None], references[None])
    assert product.as_expected


def test_a_model_with_more_history_than_the_application_keeps_never_becomes_live(library):
    product = Product(library, model=staged_model("delay(volts,14)"))
    library.product_declare_contract()
    product.store(product.network.image)
    longer = compile_model(staged_model("delay(volts,15)")).image
    assert not library.product_store(longer.ctypes, len(longer), 0)
    assert product.as_expected


def test_a_host_that_only_watches_stops_neither_learning_nor_saving(library):
    product = Product(library)
    assert product.request(Hello)
    assert product.learn() == "learned"
    for now in (0, DAY):
        product.poll(now)
    assert product.request(CheckRequest)
    assert product.counts == {"learned": 1, "saves": 1}


def test_it_pauses_and_saves_nothing_while_a_host_holds_it(library):
    product = Product(library)
    product.learn()
    assert product.request(Hello)
    assert product.request(Hold, 1)
    for now in range(0, 2 * DAY, MINUTE // 2):
        assert product.request(CheckRequest)
        product.poll(now)
    assert product.learn() == "paused"
    assert product.request(Goodbye)
    assert product.learn() == "learned"
    assert "saves" not in product.counts


def test_it_resumes_when_the_host_has_died(library):
    product = Product(library)
    product.request(Hello)
    product.request(Hold, 1)
    product.poll(DAY)
    product.poll(DAY + MINUTE - 1)
    assert product.learn() == "paused"
    product.poll(DAY + MINUTE)
    assert product.learn() == "learned"
    assert not product.request(CheckRequest)


def minutes_of_saves(product, start, minutes):
    saved = []
    for minute in range(0, minutes, 10):
        product.learn()
        product.poll(start + minute * MINUTE)
        saved += [minute] * (product.counts.get("saves", 0) - len(saved))
    return saved


@pytest.mark.parametrize("start", [0, 2**32 - DAY // 2])
def test_it_saves_soon_after_the_start_and_then_ever_less_often(library, start):
    product = Product(library, now=start)
    assert minutes_of_saves(product, start, 3740) == [10, 50, 210, 850, 2290, 3730]
    operations, learned = library.product_flash_operations(), product.record.tolist()
    product.poll(start + 9 * DAY)
    assert library.product_flash_operations() == operations
    product.learn(INPUTS[1], TARGETS[1])
    product.boot()
    assert product.record.tolist() == learned


def test_a_period_of_ones_own_is_kept(library):
    assert minutes_of_saves(Product(library, save_ms=HOUR), 0, 200) == [60, 120, 180]


def test_no_pattern_of_power_cuts_wears_the_flash_out_within_19_years(library):
    """The worst is a cut just after each first save. Two banks take 10,000 erases each."""
    product, minutes, wait = Product(library, "offset"), 0, 10
    for _ in range(20_000):
        product.boot()
        product.learn()
        product.poll(wait * MINUTE - 1)
        assert "saves" not in product.counts
        product.poll(wait * MINUTE)
        if "saves" not in product.counts:
            wait = min(2 * wait, DAY // MINUTE)
            product.poll(wait * MINUTE)
        assert product.counts["saves"] == 1
        minutes += wait
    assert minutes * MINUTE > 19 * 366 * DAY


def test_it_saves_on_request_and_only_what_is_new(library):
    product = Product(library)
    assert product.save()
    product.learn()
    assert product.save()
    assert product.save()
    assert product.counts == {"learned": 1, "saves": 1}
    product.boot()
    product.expect(INPUTS[:1], TARGETS[:1])
    assert product.as_expected


def test_what_a_host_has_stored_is_not_saved_again(library):
    product = Product(library)
    product.learn()
    product.store(product.network.image)
    product.poll(DAY)
    assert "saves" not in product.counts


def test_a_failed_save_keeps_the_model_and_waits_its_turn(library):
    product = Product(library)
    product.learn()
    library.product_break_flash(1)
    for now in (DAY, DAY + MINUTE, 2 * DAY):
        product.poll(now)
    assert not product.save()
    product.expect(INPUTS[:1], TARGETS[:1])
    assert product.as_expected
    assert product.counts == {"learned": 1, "failed_saves": 3}


def test_the_host_has_the_firmwares_names_for_the_obstacles():
    header = (LIBRARIES / "rbf_link" / "include" / "rbf_service.h").read_text()
    names = re.findall(r"^    RBF_OBSTACLE_(\w+)", header, re.MULTILINE)
    assert [name.lower() for name in names] == list(OBSTACLES)


SMALL, FILTERED = random_model(1, 2), staged_model("lowpass(volts,5)")


@pytest.mark.parametrize(
    ("obstacle", "settings", "model"),
    [
        ("none", {}, FILTERED),
        ("rule", {"rule": "rls"}, replace(SMALL, arithmetic="fixed")),
        ("rate", {"arithmetic": "fixed", "rate": 1.5}, SMALL),
        ("state", {"rule": "rls"}, random_model(1, 12)),
        ("history", {"history_words": 2}, FILTERED),
        ("shared_work", {"shares_work": True}, FILTERED),
        ("slot", {}, random_model(2, 32)),
        ("bound", {}, replace(SMALL, weights=0 * SMALL.weights)),
        ("bank", {"bank_words": 80}, random_model(1, 16)),
    ],
)
def test_the_unit_and_the_host_foresee_what_then_stops_learning(library, obstacle, settings, model):
    product = Product(library, model=SMALL, **settings)
    sample = formula.spread_inputs(SMALL, 1)[0], 0.5
    assert product.learn(*sample) == "learned"
    network, description = compile_model(model), describe(compile_model(model).model)
    foreseen = product.service.obstacle_to(network) or "none"
    assert foreseen == obstacle.replace("shared_work", "history")
    record = np.concatenate([network.image, to_words(pad_to_words(description))])
    staged = record.ctypes, len(network.image), len(description)
    assert library.product_could_learn(*staged) == (obstacle == "none")

    assert library.product_store(*staged)
    product.network = network
    outcome = product.learn(formula.spread_inputs(model, 1)[0], 0.5)
    assert outcome == ("learned" if obstacle in ("none", "bank") else "unsuited")
    assert product.service.last_obstacle == obstacle
    assert product.save() == (obstacle != "bank")
    assert library.product_could_learn(*staged)  # It stops nothing that goes on.


def test_it_says_that_there_is_no_model_or_that_the_application_refuses(library):
    product = Product(library)
    product.learn()
    library.product_refuse_models()
    assert (product.learn(), product.service.last_obstacle) == ("unsuited", "not_accepted")
    assert product.forget() == "not_accepted"
    library.product_wipe()
    product.boot()
    assert (product.learn(), product.service.last_obstacle) == ("unsuited", "no_model")
    assert product.own_correction(INPUTS[0]) is None


@BOTH
def test_the_application_reads_the_correction_even_before_the_first_sample(library, arithmetic):
    product = Product(library, arithmetic=arithmetic)
    assert product.own_correction(INPUTS[0]).tolist() == [0, 0]
    for sample in zip(INPUTS[:20], TARGETS[:20], strict=True):
        product.learn(*sample)
    assert product.save()
    product.boot()
    expected = product.correction(INPUTS[20:30])
    found = np.array([product.own_correction(row) for row in INPUTS[20:30]])
    assert found == pytest.approx(expected, abs=2e-3 * np.abs(expected).max())


@BOTH
def test_an_angles_correction_goes_the_short_way_round(library, arithmetic):
    model = signal_paths()["periodic"]
    product = Product(library, "offset", arithmetic, model, rate=1.0, largest_correction=100.0)
    inputs, period = formula.spread_inputs(model, 50), model.outputs[0].period
    before = formula.evaluate(model, inputs)
    after = formula.wrap(model, before - period / 8)
    assert (after > before).any()
    product.learn(inputs[0], after[0])
    found = [product.own_correction(row)[0] for row in inputs]
    assert found == pytest.approx([-period / 8] * len(inputs), rel=1e-2)


def test_reading_the_correction_leaves_the_filters_alone(library):
    product = Product(library, model=FILTERED, largest_correction=10.0)
    inputs = formula.spread_inputs(FILTERED, 30)
    targets = formula.evaluate(FILTERED, inputs) + 0.3
    for sample in zip(inputs, targets, strict=True):
        product.learn(*sample)
        found = product.own_correction(inputs[0])
    product.expect(inputs, targets)
    assert product.as_expected
    assert found == pytest.approx(product.correction(inputs[:1])[0], abs=1e-5)
    assert product.own_correction(np.array([np.nan])) is None


@pytest.mark.parametrize(("rule", "arithmetic"), [("rls", "float32"), ("nlms", "fixed")])
def test_after_forgetting_it_learns_as_it_did_at_first(library, rule, arithmetic):
    product = Product(library, rule, arithmetic)
    stall(product, 10)
    assert product.forget() == "ok"
    assert product.as_expected
    for sample in zip(INPUTS[:20], TARGETS[:20], strict=True):
        product.learn(*sample)
    product.expect(INPUTS[:20], TARGETS[:20])
    assert product.as_expected


def test_forgetting_lasts_counts_as_a_save_and_writes_only_if_it_must(library):
    product = Product(library)
    operations = library.product_flash_operations()
    assert (product.forget(), library.product_flash_operations()) == ("ok", operations)
    for saves in 2, 4:
        product.learn()
        assert product.save()
        product.boot()
        assert [product.forget(), product.forget()] == ["ok", "ok"]
        assert product.counts == {"saves": 1}
        product.boot()
        assert product.as_expected
        assert product.record[-2] == saves


def test_a_power_cut_while_forgetting_leaves_what_was_learned_or_the_anchor(library):
    outcomes = set()
    for operation in range(1, 120):
        product = Product(library)
        product.learn()
        assert product.save()
        learned = product.record.tolist()
        library.product_break_flash(operation)
        outcome = product.forget()
        assert product.as_expected
        product.boot()
        assert product.as_expected if outcome == "ok" else product.record.tolist() == learned
        outcomes.add(outcome)
    assert outcomes == {"ok", "not_stored"}


def test_forgetting_that_was_not_stored_is_saved_later(library):
    product = Product(library)
    product.learn()
    assert product.save()
    product.boot()
    library.product_break_flash(1)
    assert product.forget() == "not_stored"
    library.product_mend_flash()
    assert product.learn(targets=None) == "no_reference"
    product.poll(DAY)
    product.boot()
    assert product.as_expected


@pytest.mark.parametrize("shares_work", [False, True])
def test_a_host_that_stages_keeps_its_slot_and_its_scratch(library, shares_work):
    product = Product(library, shares_work=shares_work)
    product.learn()
    assert product.request(Hello)
    assert product.request(Write, Region.STAGED, 0, 0)
    assert product.forget() == "paused"
    assert not product.as_expected
    assert (product.own_correction(INPUTS[0]) is None) == shares_work
    assert product.request(Goodbye)
    assert product.forget() == "ok"
