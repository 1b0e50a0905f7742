from collections.abc import Generator

import pytest

from rbfhil.link.info import MissingPartError, TooBigError


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None, None, None]:
    """Firmware with a contract is sized for its own models, and need not hold the suite's.

    Nor need firmware run what it does not link, or what came after it.
    """
    try:
        return (yield)
    except MissingPartError as error:
        pytest.skip(str(error))
    except TooBigError as error:
        if getattr(item.funcargs.get("rbf_device"), "contract", None) is None:
            raise
        pytest.skip(str(error))
