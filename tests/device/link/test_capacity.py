"""The reference firmware holds what is promised on the smallest boards, within their memory."""

import json

import pytest
from elftools.elf.elffile import ELFFile

from rbfhil.boards import build, find_board
from rbfhil.connect import open_device
from rbfhil.exact.network import Learning
from rbfhil.verify import verify
from rbfhil.verify.samples import drifted_targets, ordinary_inputs
from support.link import exercise, named_model

PROMISES = {
    "microbit": [(16, 32, "nlms"), (8, 64, "nlms"), (8, 32, "rls")],
    "bluepill_f103c8": [(4, 32, "nlms"), (1, 12, "rls")],
}


@pytest.mark.parametrize("board", PROMISES)
def test_the_promised_models_learn(board):
    with open_device(qemu=board) as device:
        for inputs, centers, rule in PROMISES[board]:
            model = named_model(inputs, centers)
            rows = ordinary_inputs(model, 10)
            assert verify(
                model, device, rows, drifted_targets(model, rows), learning=Learning(rule)
            )
            assert device.info.most_centers(inputs) >= centers
            device.load(model, "fixed")


@pytest.mark.parametrize("board", PROMISES)
def test_the_stack_stays_within_what_is_kept_for_it(board):
    kept = json.loads(find_board(board).manifest.read_text())["memory"]["stack_bytes"]
    with open_device(qemu=board) as device:
        exercise(device)
        assert 0 < device.condition().stack_peak < kept


@pytest.mark.parametrize("board", PROMISES)
def test_the_firmware_takes_at_most_43_kb_of_flash(board):
    with build(board).open("rb") as file:
        assert sum(part["p_filesz"] for part in ELFFile(file).iter_segments("PT_LOAD")) <= 43 * 1024
