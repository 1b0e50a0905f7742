"""A model as an ONNX graph in float32, from raw inputs to outputs in their own units."""

import json
from functools import partial, reduce
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rbfhil.arrays import Floats
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.float_image import input_table
from rbfhil.files import EXPORT, EXPORT_SIGNATURE, PathLike, check_output, write_atomically
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.region import RegionMap
from rbfhil.model.stages import Filter

# Old enough for every runtime in use, and new enough for every operator here.
_OPSET, _IR_VERSION = 13, 7
_FLOAT, _INT64, _BOOL = 1, 7, 9  # ONNX's numbers for these types.
_FINITE_LOGARITHMS = -87.33, 88.37  # Between these, an exponential is a normal float32.


class _Graph:
    """Operators and constants as they are added. Each value's name is returned."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self.constants: dict[str, NDArray[Any]] = {}

    def constant(self, name: str, values: Any, dtype: type = np.float32) -> str:
        self.constants[name] = np.array(values, dtype)
        return name

    def number(self, value: ArrayLike) -> str:
        return self.constant(f"number_{len(self.constants)}", value)

    def apply(self, operator: str, *arguments: str, to: str = "", **attributes: Any) -> str:
        result = to or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append((operator, list(arguments), result, attributes))
        return result

    def cast(self, value: str, kind: int) -> str:
        result = f"cast_{len(self.nodes)}"
        self.nodes.append(("Cast", [value], result, {"to": kind}))
        return result


def export_onnx(model: Model, path: PathLike, *, force: bool = False) -> None:
    """Write a graph from `inputs` (rows, inputs) to `outputs` (rows, outputs).

    A model with a region gives `in_range` (rows) too.
    """
    if model.is_table:
        raise InputError(
            "a table has no ONNX export: use --format c, or train with --kernel gaussian"
        )
    if not find_spec("onnx"):
        raise InputError("writing ONNX needs the onnx package: pip install onnx")
    graph = _signal_path(model)
    check_output(path, EXPORT, force=force)
    compile_model(model, "float32")  # Refuses what float32 can't hold.
    write_atomically(path, _serialize(model, graph))


def _signal_path(model: Model) -> _Graph:
    graph, columns = _Graph(), []
    for feature in model.features:
        value = _column(graph, "inputs", model.column(feature.input))
        for stage in feature.stages:
            if isinstance(stage, Filter):
                raise InputError(
                    f"ONNX can't hold this model: {feature.chain} keeps state from one sample to "
                    "the next, and an ONNX graph takes each row by itself. Export it as C, or "
                    "train it with no such stage"
                )
            for operator, constants in stage.onnx():
                value = graph.apply(operator, value, *map(graph.number, constants))
        columns.append(value)
    features = graph.apply("Concat", *columns, axis=1) if columns else "inputs"
    outputs = _network(graph, model.without_stages(), features)
    outputs = _exponentiated(graph, model, outputs) if model.exponentiates else outputs
    graph.apply(
        "Identity", _wrapped(graph, model, outputs) if model.wraps else outputs, to="outputs"
    )
    if model.region:
        _in_range(graph, model, features)
    return graph


def _in_range(graph: _Graph, model: Model, features: str) -> None:
    low, high = input_table(model).T[:2]  # As a device has them, with room for the stages.
    within = graph.apply(
        "And",
        graph.apply("GreaterOrEqual", features, graph.constant("least", low)),
        graph.apply("LessOrEqual", features, graph.constant("most", high)),
    )
    # Counted from the box's corner, so that a feature far from zero keeps its digits.
    along = graph.apply("Where", within, graph.apply("Sub", features, "least"), graph.number(0))
    flags = [graph.cast(within, _FLOAT)]
    flags += [_covered(graph, each, along, low.astype(float)) for each in model.region]
    least = graph.apply("ReduceMin", graph.apply("Concat", *flags, axis=1), axes=[1], keepdims=0)
    graph.apply("Identity", graph.cast(least, _BOOL), to="in_range")


def _covered(graph: _Graph, each: RegionMap, along: str, corner: Floats) -> str:
    """(rows, 1). A border of empty cells takes whatever lies off the map."""
    shape, axes = np.array(each.covered.shape), (each.down, each.across)
    gains = np.array([np.divide(axis.weights, axis.high - axis.low) for axis in axes]).T * shape
    start = np.array([axis.shares(corner) for axis in axes]) * shape + 1
    place = graph.apply(
        "Add", graph.apply("MatMul", along, graph.number(gains)), graph.number(start)
    )
    place = graph.apply("Min", graph.apply("Max", place, graph.number(0)), graph.number(shape + 1))
    index = graph.apply("MatMul", graph.apply("Floor", place), graph.number([[shape[1] + 2], [1]]))
    cells = graph.number(np.pad(each.covered, 1).ravel())
    return graph.apply("Gather", cells, graph.cast(index, _INT64))


def _column(graph: _Graph, table: str, index: int) -> str:
    return graph.apply(
        "Gather", table, graph.constant(f"column_{index}", [index], np.int64), axis=1
    )


def _exponentiated(graph: _Graph, model: Model, outputs: str) -> str:
    """As on a device, a logarithmic output stays above zero and finite."""
    logarithmic = graph.constant("logarithmic", [item.logarithmic for item in model.outputs], bool)
    held = graph.apply("Clip", outputs, *map(graph.number, _FINITE_LOGARITHMS))
    return graph.apply("Where", logarithmic, graph.apply("Exp", held), outputs)


def _wrapped(graph: _Graph, model: Model, outputs: str) -> str:
    # What an output takes from the input that it follows is linear in that input.
    shares = graph.constant("followed", formula.followed(model, np.eye(len(model.inputs))))
    totals, columns = graph.apply("Add", outputs, graph.apply("MatMul", "inputs", shares)), []
    for index, output in enumerate(model.outputs):
        value = _column(graph, totals, index)
        if output.period:
            period = graph.number(output.period)
            along = graph.apply("Sub", value, graph.number(output.period_start))
            turns = graph.apply("Floor", graph.apply("Div", along, period))
            value = graph.apply("Sub", value, graph.apply("Mul", turns, period))
        columns.append(value)
    return graph.apply("Concat", *columns, axis=1)


def _network(graph: _Graph, model: Model, inputs: str) -> str:
    graph.constant("offsets", [item.offset for item in model.inputs])
    graph.constant("scales", [item.scale for item in model.inputs])
    terms = []
    if len(model.centers):
        weights = graph.constant("weights", model.weights.T)
        terms.append(graph.apply("MatMul", _activations(graph, model, inputs), weights))
    if model.linear is not None or not terms:
        # A model that is only a bias still needs a term to give the result its rows.
        zeros = np.zeros((len(model.outputs), len(model.inputs)))
        linear = graph.constant("linear", (zeros if model.linear is None else model.linear).T)
        terms.append(graph.apply("MatMul", _scaled(graph, inputs), linear))
    if model.end_slopes is not None:
        for side, end, slopes in zip(
            ("Min", "Max"), model.input_range, model.end_slopes, strict=True
        ):
            beyond = graph.apply(
                side, graph.apply("Sub", inputs, graph.number(end)), graph.number(0)
            )
            scaled = graph.apply("Mul", beyond, "scales")
            terms.append(graph.apply("MatMul", scaled, graph.number(slopes.T)))
    return reduce(partial(graph.apply, "Add"), [*terms, graph.constant("bias", model.bias)])


def _scaled(graph: _Graph, raw: str) -> str:
    return graph.apply("Mul", graph.apply("Sub", raw, "offsets"), "scales")


def _activations(graph: _Graph, model: Model, inputs: str) -> str:
    low, high = model.input_range
    raised = graph.apply("Max", inputs, graph.constant("min", low))
    scaled = _scaled(graph, graph.apply("Min", raised, graph.constant("max", high)))
    if model.projection is not None:
        scaled = graph.apply("MatMul", scaled, graph.constant("projection", model.projection.T))
    columns = graph.apply("Unsqueeze", scaled, graph.constant("last_axis", [2], np.int64))
    apart = graph.apply("Sub", columns, graph.constant("centers", model.centers.T))
    if model.kernel == "temporal":
        spread, slopes = graph.apply("Abs", apart), -1 / model.sigmas**2
    else:
        spread = graph.apply("ReduceSumSquare", apart, axes=[1])
        slopes = -0.5 / model.sigmas**2
    exponents = graph.apply("Mul", spread, graph.constant("slopes", slopes))
    return graph.apply("Flatten", graph.apply("Exp", exponents))


def _serialize(model: Model, graph: _Graph) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    nodes = [
        helper.make_node(operator, arguments, [result], **attributes)
        for operator, arguments, result, attributes in graph.nodes
    ]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", len(items)])]
        for name, items in (("inputs", model.inputs), ("outputs", model.outputs))
    )
    if model.region:
        outputs.append(helper.make_tensor_value_info("in_range", _BOOL, ["rows"]))
    constants = [numpy_helper.from_array(values, name) for name, values in graph.constants.items()]
    proto = helper.make_model(
        helper.make_graph(nodes, "rbf", inputs, outputs, constants),
        producer_name=EXPORT_SIGNATURE,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    columns = {
        "inputs": [{"name": i.name, "unit": i.unit, "lag": i.lag} for i in model.inputs],
        "outputs": [{"name": output.name, "unit": output.unit} for output in model.outputs],
    }
    helper.set_model_props(proto, {key: json.dumps(items) for key, items in columns.items()})
    return bytes(proto.SerializeToString())
