"""Builds and runs the programs in tests/c/link, which hold a whole device in memory."""

import struct
import subprocess
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from rbfhil.boards import project_root
from rbfhil.conformance.models import random_model, staged_model
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import RULES, Learning
from rbfhil.export.update import Update
from rbfhil.link.batches import to_bytes
from rbfhil.link.unit import Stamp
from rbfhil.protocol import messages
from rbfhil.protocol.framing import frame
from rbfhil.protocol.packets import Packet, pack, pad_to_words

LIBRARIES = project_root() / "firmware" / "lib"
PROGRAMS = project_root() / "tests" / "c" / "link"
UNIT_ID = "123456789a"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
FUZZING = [
    "-fsanitize=fuzzer",
    f"-fsanitize-coverage-ignorelist={PROGRAMS}/unguided.txt",
    *SANITIZERS,
]
WATCHED = [
    "rbf_open_linked",
    "rbf_any_predict",
    "rbf_rules_update",
    "rbf_rules_direct",
    "rbf_lms",
    "rbf_lms_fixed",
]

# The programs play the host, so they see the link's own headers too.
INCLUDES = [f"-I{folder}" for folder in [*LIBRARIES.glob("*/include"), LIBRARIES / "rbf_link/src"]]
_COMPILER = ["clang", "-std=c99", "-O1", "-g", "-Wall", "-Wextra", "-Werror", *INCLUDES]


class Program:
    def __init__(self, name, folder, flags, wrapped=()):
        self._folder, self._flags = folder, flags
        self._link_flags = [f"-Wl,--wrap={function}" for function in wrapped]
        own = [PROGRAMS / f"{part}.c" for part in (name, "unit", "flash")]
        self._build([*own, *LIBRARIES.glob("rbf/src/*.c"), *LIBRARIES.glob("rbf_link/src/*.c")])

    def break_library(self, file, right, wrong):
        """Rebuild with a fault in one file of rbf_link."""
        source = (LIBRARIES / "rbf_link" / "src" / file).read_text()
        assert source.count(right) == 1
        (self._folder / file).write_text(source.replace(right, wrong))
        self._build([self._folder / file])

    def mend_library(self, file):
        self._build([LIBRARIES / "rbf_link" / "src" / file])

    def run(self, *arguments):
        command = [self._folder / "program", *arguments]
        return subprocess.run(
            command, cwd=self._folder, capture_output=True, text=True, errors="replace"
        )

    def _build(self, sources):
        compiler = [*_COMPILER, *self._flags]
        for source in sources:  # One at a time, or ccache could not share them.
            subprocess.run([*compiler, "-c", source], cwd=self._folder, check=True)
        objects = sorted(self._folder.glob("*.o"))
        subprocess.run(
            [*compiler, *self._link_flags, *objects, "-o", self._folder / "program"], check=True
        )


def stamp(kind, id):
    """With a fixed time, so that a run repeats."""
    return Stamp(kind, id, datetime(2026, 1, 1, tzinfo=timezone.utc))


def write_records(folder, models):
    """The files that `read_record` takes. Their descriptions are a few bytes, and all different."""
    paths = [folder / f"record-{number}" for number in range(len(models))]
    for path, model in zip(paths, models, strict=True):
        image, description = compile_model(model).image, path.name.encode()[-3:]
        extent = struct.pack("<2I", len(image), len(description))
        path.write_bytes(extent + to_bytes(image) + pad_to_words(description))
    return paths


# The actions of fuzz.c.
SEND_BYTES, SEND_PACKET, STAGE_WITH_CHECKSUM = 20, 21, 22
OVERWRITE_BANK_WITH_CHECKSUM, PLAN_CUT, BOOT = 24, 25, 26
INSTALL, INSTALL_WITH_CHECKSUM = 28, 29


def write_fuzzing_seeds(folder: Path):
    """Whole exchanges with each kind of model and rule, for the fuzzer to start from."""
    series = random_model(1, 2, lags=2, linear=True)
    lessons = [
        *((series, rule) for rule in RULES),
        *((replace(series, arithmetic="fixed"), rule) for rule in RULES[:3]),
        (random_model(1, 2, lags=2, kernel="temporal"), "nlms"),
    ]
    sessions = [_session(compile_model(model), rule) for model, rule in lessons]
    sessions += [_installs(model) for model in (series, replace(series, arithmetic="fixed"))]
    sessions.append(_installs(staged_model("lowpass(volts,4)", centers=0)))
    folder.mkdir()
    for number, steps in enumerate(sessions):
        script = b"".join(bytes([action, len(data) // 4]) + data for action, data in steps)
        (folder / f"seed-{number}").write_bytes(script)
    return folder


def _session(network, rule):
    image, learner = to_bytes(network.image), network.learner(Learning(rule))
    extent = struct.pack("<2I", len(network.image), 0)
    sample = to_bytes(network.encode_inputs(network.model.input_range[1][None])) + bytes(4)
    hello = pack(Packet(5, messages.Hello.kind, 0, 0, messages.Hello()))
    yield SEND_BYTES, pad_to_words(frame(hello))
    yield SEND_PACKET, hello
    yield _request(messages.Write(messages.Region.STAGED, 0, image))
    yield STAGE_WITH_CHECKSUM, extent
    yield _request(messages.Write(messages.Region.STATE, 0, to_bytes(learner.state)))
    yield _request(messages.Teach(RULES.index(rule), learner.rate))
    yield _request(messages.RunRequest(messages.Mode.LEARN, sample * 2))
    yield _request(messages.RunRequest(messages.Mode.STEPS, sample))
    yield _request(messages.Soak(messages.Mode.LEARN, 1, 0, 2, sample * 2))
    yield _request(messages.Measure(messages.Mode.LEARN, sample))
    yield _request(messages.Write(messages.Region.STAGED, len(network.image) - 1, bytes(4)))
    yield _request(messages.RunRequest(0, sample[:-4]))
    yield STAGE_WITH_CHECKSUM, extent
    yield _request(messages.Commit())
    yield _request(messages.Read(messages.Region.LIVE, 0, 4))
    yield _request(messages.Inject(1, bytes(8)))
    yield _request(messages.Watch(0, 9))
    yield _request(messages.Read(messages.Region.ABOUT, 1, 4))
    yield _request(messages.Revert())
    yield PLAN_CUT, bytes(8)
    yield BOOT, b""
    yield OVERWRITE_BANK_WITH_CHECKSUM, struct.pack("<4s3I", b"RBFS", 1, 1, 2) + extent + image


def _installs(model):
    plain = Update.of(model, "model")
    plain = replace(plain, description=b"", answers=plain.answers[:2], stamp=stamp("push", "1"))
    own = replace(plain, stamp=stamp("calibration", "2"), unique_id=UNIT_ID, replaces=("3",))
    yield _request(messages.Hello())
    yield INSTALL, plain.encode()
    yield _request(messages.Write(messages.Region.STAGED, 0, bytes(4)))
    yield INSTALL_WITH_CHECKSUM, own.encode()
    yield INSTALL_WITH_CHECKSUM, replace(plain, forced=True).encode()
    yield _request(messages.Commit())
    yield PLAN_CUT, bytes(8)
    yield INSTALL_WITH_CHECKSUM, own.encode()
    yield BOOT, b""


def _request(request):
    return request.kind, pack(Packet(0, 0, 0, 0, request))[8:]
