"""A plugin for `./run test`, which says how the workers share the tests."""

import gc

import pytest


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(items):
    # Those boards run until the session ends, and even an idle QEMU takes processor time.
    items.sort(key=lambda item: "rbf_device" in item.fixturenames)
    # A file goes to one worker, so that what its tests share is built or trained once.
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem.removeprefix("test_")))


def pytest_collection_finish():
    """Spare the garbage collector from walking through every module and test again and again."""
    gc.freeze()
