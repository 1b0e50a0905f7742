"""Each check passes on the library as it is, and fails once the library is broken."""

from dataclasses import replace

from rbfhil.conformance.models import random_model
from rbfhil.export.update import Update
from support.link_programs import (
    FUZZING,
    SANITIZERS,
    WATCHED,
    Program,
    write_fuzzing_seeds,
    write_records,
)

TINY_MODELS = [
    random_model(1, 0, linear=True, seed=1),
    replace(random_model(1, 2, seed=2), arithmetic="fixed"),
    random_model(2, 0, seed=3),
]


def test_a_power_cut_anywhere_leaves_the_old_model_or_the_new_one(tmp_path):
    program = Program("power_cuts", tmp_path, SANITIZERS)
    records = write_records(tmp_path, TINY_MODELS)
    # Small units make for many cuts, so there each first cut is followed by only some second ones.
    for program_bytes, stride in {"1": "211", "4": "17", "8": "7", "32": "1", "256": "1"}.items():
        for ecc in "01":
            result = program.run(program_bytes, ecc, stride, *records)
            assert result.returncode == 0, result.stderr
            first_cuts, second_cuts = map(int, result.stdout.split())
            assert second_cuts > first_cuts > 100

    for right, wrong, found in [
        ("newest == &banks[0] ||", "newest == &banks[1] ||", "neither the old model nor the new"),
        ("put(&out, &last, sizeof last);", "(void)last;", "older model back unnoticed"),
        ("suspect->generation == newest->generation + 1u", "true", "taken for decay"),
    ]:
        program.break_library("rbf_store.c", right, wrong)
        assert found in program.run("32", "1", "1", *records).stderr


def test_an_interrupt_before_any_store_sees_the_old_model_or_the_new_one(tmp_path):
    program = Program("interrupts", tmp_path, ["-fsanitize-coverage=func,trace-stores"])
    records = [*write_records(tmp_path, TINY_MODELS[:2]), tmp_path / "update"]
    update = Update.of(TINY_MODELS[0], "model", forced=True)
    records[-1].write_bytes(replace(update, description=b"d-0").encode())
    result = program.run(*records)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 1000

    switch = "models->live = !models->live;"
    program.break_library("rbf_models.c", switch, f"retired->valid = false; RBF_FENCE(); {switch}")
    assert "neither the old model nor the new one" in program.run(*records).stderr


def test_a_model_stays_whole_while_another_core_runs_it(tmp_path):
    program = Program("two_cores", tmp_path, ["-pthread"])
    records = write_records(tmp_path, TINY_MODELS[:2])
    result = program.run(*records)
    assert result.returncode == 0, result.stderr

    program.break_library("rbf_models.c", "    await_visitor(models);", "(void)await_visitor;")
    assert "changed under the core" in program.run(*records).stderr


def test_fuzzing_finds_no_fault(tmp_path):
    program = Program("fuzz", tmp_path, FUZZING, WATCHED)
    # Comparisons would bring in addresses, which differ from run to run.
    options = "-seed=1", "-use_cmp=0", "-reload=0", "-runs=10000", "-timeout=30"
    result = program.run(*options, write_fuzzing_seeds(tmp_path / "corpus"))
    assert result.returncode == 0, result.stderr
    assert "Done 10000 runs" in result.stderr

    program.break_library("rbf_update.c", "words > rest->count / WORD_BYTES", "words > 1000u")
    result = program.run(*options, write_fuzzing_seeds(tmp_path / "update-corpus"))
    assert "heap-buffer-overflow" in result.stderr
    program.mend_library("rbf_update.c")

    program.break_library("rbf_requests.c", "link->models->staged->valid = false;", "")
    result = program.run(*options, write_fuzzing_seeds(tmp_path / "new-corpus"))
    assert "a model that it had not validated" in result.stderr
