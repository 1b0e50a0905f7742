"""For `./run test lowest`: a bound has been tried only if that very version is installed."""

import sys
from importlib import metadata

from packaging.requirements import Requirement
from packaging.version import Version


def test_python_and_each_dependency_are_at_their_lower_bounds():
    assert metadata.metadata("rbfhil")["Requires-Python"] == ">={}.{}".format(*sys.version_info)
    declared, installed = {}, {}
    for needed in map(Requirement, metadata.requires("rbfhil")):
        extras = ({"extra": name} for name in ("onnx", "visa"))
        if not needed.marker or any(map(needed.marker.evaluate, extras)):
            (bound,) = (each.version for each in needed.specifier if each.operator == ">=")
            declared[needed.name] = Version(bound)
            installed[needed.name] = Version(Version(metadata.version(needed.name)).base_version)
    assert installed == declared
    assert {"numpy", "onnx", "pyvisa"} <= set(declared)
