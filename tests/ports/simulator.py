"""The boards in simulators/, which are written in JavaScript."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest

from support.processes import run
from tests.ports.board_time import CLOCK_FILE, channel_on_board_time

HERE = Path(__file__).parent


class Simulator:
    def __init__(self, process):
        self._process = process
        self.port = f"socket://127.0.0.1:{int(process.stdout.readline())}"

    def call(self, method, *arguments):
        print(json.dumps([method, *arguments]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextmanager
def simulating(packages, script, *arguments):
    """Meanwhile, the host keeps the board's time. The board ends when its input is closed."""
    with NamedTemporaryFile(buffering=0) as clock, pytest.MonkeyPatch.context() as patch:
        clock.write(bytes(4))
        patch.setenv(CLOCK_FILE, clock.name)
        patch.setattr("rbfhil.connect.Channel", channel_on_board_time)
        with subprocess.Popen(
            ["node", HERE / "simulators" / script, *arguments],
            env=os.environ | {"NODE_PATH": str(packages / "node_modules")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            yield Simulator(process)


def device_suite(port, folder):
    """Counts of "passed" and "skipped" tests, and of "resent" frames. No test may fail.

    The two longest take minutes in these simulators, and run only with RBFHIL_LONG_TESTS set.
    """
    options = [] if os.environ.get("RBFHIL_LONG_TESTS") else ["-k", "not ten_thousand"]
    options += ["-o", f"pythonpath={HERE}", "-p", "board_time", "--rbf-port", port]
    suite = [sys.executable, "-m", "pytest", "-q", "-rs", "--pyargs", "rbfhil.conformance"]
    output = run(*suite, *options, cwd=folder)
    print(output)
    found = re.findall(r"(\d+) (passed|skipped|resent)", output)
    return Counter({word: int(count) for count, word in found})
