"""A table that learns a motor's cogging in its speed loop, in fixed point on a Cortex-M0.

Cogging is a torque that depends on the rotor's angle alone, and it makes a slow motor's speed
ripple. A blank table over one turn gives the feed-forward. What feedback still has to add is the
table's error, so it learns from that, and each update moves only the two entries around the angle.

The motor is simulated. The loop runs on the exact reference, and the device then repeats every
update to show that it learns the same bits.
"""

from pathlib import Path

import numpy as np

from rbfhil.api import Learning, Model, Verdict, load_model, open_device, verify
from rbfhil.arrays import Floats
from rbfhil.exact.compiler import compile_model

BOARD = "microbit"
COUNTS = 4096  # of the encoder, in one turn
SPEED = 8  # counts per tick
INERTIA = 2.0  # mNm for each count per tick per tick
FEEDBACK_GAIN = 1.5  # mNm for each count per tick
TURNS_TO_LEARN = 12
LEARNING = Learning("nlms", 0.2, largest_correction=10)


def cogging(angle: float) -> float:
    """In mNm: twelve slots, their second harmonic, and a rotor that is a little off center."""
    turn = 2 * np.pi * angle / COUNTS
    return float(3 * np.sin(12 * turn) + 0.8 * np.sin(24 * turn + 1) + 0.5 * np.cos(turn))


def drive(table: Model, turns: int, learning: Learning | None = None) -> Floats:
    """A row for each tick: the encoder's reading, the torque demanded, and the speed's error."""
    network, rng = compile_model(table), np.random.default_rng(0)
    learner = learning and network.learner(learning)
    angle, speed, log = 0.0, float(SPEED), []
    for _ in range(turns * COUNTS // SPEED):
        reading, error = angle % COUNTS // 1, SPEED - speed
        sample = network.encode_inputs(np.array([[reading]]))
        feed_forward = network.decode_outputs(network.predict(sample).outputs).item()
        demand = feed_forward + FEEDBACK_GAIN * (error + rng.normal(0, 0.05))
        if learner:
            network.learn(learner, sample, network.encode_targets(np.array([[demand]])))
        speed += (demand - cogging(angle)) / INERTIA
        angle += speed
        log.append((reading, demand, error))
    return np.array(log)


def ripple(table: Model) -> float:
    """The RMS of the speed's error, as a share of the speed, with no more learning."""
    return float(np.sqrt(np.mean(drive(table, 2)[:, 2] ** 2))) / SPEED


def main() -> tuple[float, float, Verdict]:
    blank = load_model(Path(__file__).with_name("blank_table.json"))
    readings, demands, _ = drive(blank, TURNS_TO_LEARN, LEARNING).T
    with open_device(qemu=BOARD) as device:
        verdict = verify(blank, device, readings, demands, learning=LEARNING)
    if verdict.learned is None:
        raise SystemExit(verdict.failure)
    before, after = ripple(blank), ripple(Model.of(verdict.learned))
    print(f"A simulated motor, and {blank.size_in_words} that starts blank.")
    print(f"Speed ripple (RMS): {before:.1%} before, and {after:.1%} after {TURNS_TO_LEARN} turns.")
    print(f"{verdict.updates:,} updates on {verdict.where}, of which {verdict.mismatches} differ.")
    return before, after, verdict


if __name__ == "__main__":
    main()
