"""A feed-forward map that learns inside a motor's speed loop, in fixed point on a Cortex-M0.

The network gives the torque that a speed and an acceleration need, and feedback corrects the rest.
In service, what feedback still has to add is the map's error, so the map learns from that (Kawato's
feedback-error learning). When the shaft is jammed feedback never lets up, and a learner without a
bound winds up as an integrator does.

The motor is simulated: inertia, viscous drag and Stribeck friction. The loop runs on the exact
reference, and the device then repeats every update to show that it learns the same bits.
"""

from dataclasses import dataclass, replace

import numpy as np

from rbfhil.api import Learning, Model, fit, open_device, verify
from rbfhil.arrays import Floats
from rbfhil.exact.compiler import compile_model

BOARD = "microbit"
TICKS_PER_SECOND = 250
INERTIA = 0.8  # mNm for each count per tick per tick
FEEDBACK_GAIN = 0.2  # mNm for each count per tick
MOST_TORQUE = 200  # mNm, the drive's limit
COLD = 1.3  # times the friction that the map was trained on

# Three seconds of moves, then a cruise, in which the shaft is jammed for one second.
MOVING, JAMMED, RELEASED = slice(500, 750), slice(875, 1125), slice(1125, 1375)


def drag(speed: Floats, friction: float) -> Floats:
    """In mNm, at a speed in encoder counts per tick."""
    sliding = np.tanh(speed / 120) * (20 + 12 * np.exp(-((speed / 400) ** 2)))
    return 0.01 * speed + friction * sliding


def train_on_the_bench() -> Model:
    rng = np.random.default_rng(0)
    motion = np.column_stack([rng.integers(-2000, 2001, 600), rng.integers(-50, 51, 600)]) * 1.0
    torque = INERTIA * motion[:, 1] + drag(motion[:, 0], 1.0) + rng.normal(0, 0.3, len(motion))
    names = {"input_names": ["speed", "acceleration"], "output_names": ["torque"]}
    return replace(fit(motion, torque, centers=16, **names), arithmetic="fixed")


def planned_motion() -> Floats:
    """The speed and the acceleration that are asked for at each tick."""
    ticks = np.arange(RELEASED.stop + 1)
    speed = np.rint(1000 * np.sin(2 * np.pi * np.minimum(ticks, 812) / TICKS_PER_SECOND))
    return np.column_stack([speed[:-1], np.diff(speed)])


@dataclass(frozen=True)
class Run:
    speed_errors: Floats
    feed_forward: Floats
    demands: Floats
    """Feed-forward plus feedback: what the map is taught."""


def drive(model: Model, learning: Learning | None) -> Run:
    network, motion = compile_model(model), planned_motion()
    learner = learning and network.learner(learning)
    speed, log = 0.0, []
    for tick, sample in enumerate(network.encode_inputs(motion)[:, None]):
        error = motion[tick, 0] - speed
        feed_forward = network.decode_outputs(network.predict(sample).outputs).item()
        demand = feed_forward + FEEDBACK_GAIN * error
        if learner:
            network.learn(learner, sample, network.encode_targets(np.array([[demand]])))
        speed += (np.clip(demand, -MOST_TORQUE, MOST_TORQUE) - drag(speed, COLD)) / INERTIA
        speed = 0.0 if JAMMED.start <= tick < JAMMED.stop else speed
        log.append((error, feed_forward, demand))
    return Run(*np.array(log).T)


def main() -> dict[str, tuple[float, float, float]]:
    model = train_on_the_bench()
    # What rbf_service.h sets by default: a quarter of the output's range.
    bound = (model.outputs[0].max - model.outputs[0].min) / 4
    learnings = {
        "frozen": None,
        "learning with no bound": Learning("nlms", 0.05),
        "bounded, as in service": Learning("nlms", 0.05, largest_correction=bound),
        "with a leak and a dead zone too": Learning(
            "nlms", 0.05, largest_correction=bound, leak=1e-4, dead_zone=0.2
        ),
    }
    results = {}
    with open_device(qemu=BOARD) as device:
        print(f"A cold motor, with every update repeated on {device.where}:")
        print(f"  {'':<32}{'RMS speed error':>16}{'Most feed-forward':>19}{'Overshoot':>11}")
        for label, learning in learnings.items():
            run = drive(model, learning)
            verdict = verify(model, device, planned_motion(), run.demands, learning=learning)
            if not verdict.passed:
                raise SystemExit(verdict.failure)
            results[label] = tracking, most, overshoot = (
                float(np.sqrt(np.mean(run.speed_errors[MOVING] ** 2))),
                float(run.feed_forward[JAMMED].max()),
                float(max(-run.speed_errors[RELEASED].min(), 0)),
            )
            print(f"  {label:<32}{tracking:16.1f}{most:19.0f}{overshoot:11.0f}")
    print("Speeds are in counts per tick, at a cruise of 1,000. The feed-forward is in mNm.")
    return results


if __name__ == "__main__":
    main()
