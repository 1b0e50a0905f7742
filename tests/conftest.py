import os
import shutil
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner

from rbfhil.cli.main import main

# They need large tools: `./run test ports` installs those, and names this folder.
collect_ignore = ["ports"]


def pytest_configure():
    """A run in the background ignores Ctrl-C, and the programs under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("RBFHIL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RBFHIL_DATA does not name the folder of real data sets")
    return Path(folder).resolve()


@pytest.fixture
def cli():
    """Run rbfhil in this process. An exception that a user would see as a traceback fails."""
    return lambda *arguments, **options: CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False, **options
    )


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path_factory, monkeypatch):
    """Keep backups out of the user's own folder."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / "data"))


@pytest.fixture
def model_file(tmp_path):
    """The handwritten model from the docs."""
    return Path(shutil.copy(Path(__file__).parents[1] / "support" / "handwritten.json", tmp_path))
