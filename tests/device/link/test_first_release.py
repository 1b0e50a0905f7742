"""Units in the field have the first release's firmware, which knows nothing of units."""

import numpy as np

from rbfhil.boards import emulate
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.exact.prediction import predict
from rbfhil.link.info import read_identity
from rbfhil.model.file import load_model
from rbfhil.protocol.framing import Deframer
from rbfhil.protocol.messages import Commit, FeatureFlag, Read
from rbfhil.protocol.packets import unpack
from support.faulty_firmware import Fault

# The reply of that release's reference firmware on `native`. Never change it.
HANDSHAKE = bytes.fromhex(
    "0007d210f24a81010102010101021d010103803e010102100103409c01076e617469766505686f7374196265"
    "663332643263333135613238393537366632613638320938383865616339360101052dcbf09200"
)
WITHOUT_UNIT = Fault("rbf_identity.c", "return RBF_FEATURE_UNIT |", "return")


def drifted_points(path):
    inputs = [(bridge, ambient) for bridge in (0, 10, 20, 30, 40) for ambient in (0, 30, 60)]
    rows = np.column_stack([inputs, predict(load_model(FACTORY_MODEL), inputs).outputs + 2])
    np.savetxt(path, rows, delimiter=",", header="bridge,ambient,pressure", comments="")
    return path


def test_its_handshake_stands_for_full_frames_and_one_model():
    (raw,) = Deframer().feed(HANDSHAKE)
    info = read_identity(unpack(raw).body)
    assert (info.board, info.can_store, FeatureFlag.UNIT in info.features) == (
        "native",
        True,
        False,
    )
    assert (info.body_words, info.window, info.image_version, info.model_count) == (100, 3, 1, 1)


def test_no_command_asks_it_for_more_than_it_has(cli, tmp_path):
    """Today's firmware stands in, without the feature, and the log shows what was asked of it."""
    log, pulled, folder = tmp_path / "traffic.log", tmp_path / "pulled.json", tmp_path / "records"
    points = drifted_points(tmp_path / "points.csv")
    with emulate("native", firmware=WITHOUT_UNIT.build()) as emulator:
        for command in [
            ("verify", FACTORY_MODEL, "--learn", "nlms"),
            ("push", FACTORY_MODEL, "--backups", folder),
            ("info",),
            ("pull", "-o", pulled),
            ("calibrate", "--points", points, "--tolerance", "1", "--yes", "--records", folder),
        ]:
            result = cli(*command, "--port", emulator.port, "--traffic", log)
            assert result.exit_code == 0, result.output
    assert np.allclose(load_model(pulled).weights, load_model(FACTORY_MODEL).weights)
    sent = "".join(line.split()[2] for line in log.read_text().splitlines() if " > " in line)
    requests = [unpack(raw).body for raw in Deframer().feed(bytes.fromhex(sent))]
    assert max(request.kind for request in requests) <= 13
    assert max(request.region for request in requests if isinstance(request, Read)) <= 3
    assert {request.data for request in requests if isinstance(request, Commit)} == {b""}
