import pytest

from rbfhil.connect import open_device
from support.link import Lesson, emulate_testbed


@pytest.fixture(scope="session")
def lesson():
    return Lesson(600)


@pytest.fixture
def testbed():
    """A new unit that runs tests/c/link/testbed natively."""
    with emulate_testbed() as emulator:
        yield emulator


@pytest.fixture
def device(testbed):
    with open_device(port=testbed.port) as device:
        yield device
