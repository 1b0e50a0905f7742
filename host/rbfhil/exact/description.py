"""What a device stores beside an image, so that the model can be read back whole."""

import zlib
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from rbfhil.arrays import Words
from rbfhil.errors import InputError
from rbfhil.exact import fixed_image, float_image, table_image
from rbfhil.exact.exponential import network_bits
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.maps import read_cells
from rbfhil.model.model import Feature, FixedFormats, Input, Model, Output
from rbfhil.model.region import MapAxis, RegionMap
from rbfhil.model.stages import Stage

_MAX_BYTES = 1 << 20
_Axis = tuple[tuple[float, ...], float, float]


class _Version1(msgspec.Struct, array_like=True, tag=1):
    channels: list[tuple[str, str, bool | None]]
    """Name, unit, whole."""
    outputs: list[tuple[str, str, float | None, float | None]]
    horizon: int
    classifies: str | None
    fixed: FixedFormats | None
    scaling: list[tuple[float, float]]
    """Each input's offset and scale, which a fixed-point image has folded away."""


class _Version2(msgspec.Struct, array_like=True, tag=2):
    """All but the centers and the parameters. Each tuple has the fields of its class, in order."""

    inputs: list[tuple[str, float, float, float, float, str, int, bool | None, float | None]]
    outputs: list[tuple[str, str, float | None, float | None, float | None, float, str | None, int]]
    horizon: int
    classifies: str | None
    fixed: FixedFormats | None
    features: list[tuple[str, float, float, float, float, tuple[Stage, ...]]]
    projection: list[list[float]] | None
    sample_period: float | None


class _Version3(_Version2, tag=3):
    """For a model with a region. The cells, the end slopes and the warm-up are in the image."""

    maps: list[tuple[_Axis, _Axis, int]]
    """Across, down, and the cells across."""


def pack(model: Model, formats: FixedFormats | None) -> bytes:
    shared = (model.horizon, model.classifies, formats)
    description: _Version1 | _Version2
    if not (model.has_signal_path or model.region or model.is_table):
        description = _Version1(
            [(item.name, item.unit, item.whole) for item in model.channels],
            [(item.name, item.unit, item.min, item.max) for item in model.outputs],
            *shared,
            [(item.offset, item.scale) for item in model.inputs] if formats else [],
        )
    else:
        inputs, outputs, features = (
            [msgspec.structs.astuple(item) for item in items]
            for items in (model.inputs, model.outputs, model.features)
        )
        outputs = [fields[:-1] for fields in outputs]  # The image says which are logarithmic.
        projection = None if model.projection is None else model.projection.tolist()
        fields = (inputs, outputs, *shared, features, projection, model.sample_period)
        as_tuple = msgspec.structs.astuple
        maps = [(as_tuple(m.across), as_tuple(m.down), len(m.cells[0])) for m in model.region]
        description = _Version3(*fields, maps) if maps else _Version2(*fields)
    return zlib.compress(msgspec.json.encode(description, enc_hook=float), level=9)


@np.errstate(all="ignore")
def unpack(image: Words, packed: bytes) -> Model:
    """Damage raises InputError or ValueError, or gives a model with another image."""
    layout, description = ImageLayout.read(image), _parse(packed)
    _, center_words, _, parameters = layout.split(image)
    blank = _without_weights(description, layout, image)
    expected = replace(ImageLayout.of(blank, layout.stages), centers=0, range_words=0)
    if expected != replace(layout, centers=0, linear=False, range_words=0):
        raise InputError("its description belongs to another image")
    warm_up, slopes, maps = layout.split_range(image)
    if (formats := description.fixed) and layout.table:
        fields = table_image.read_entries(parameters, formats)
    elif formats:
        axes = fixed_image.Axes.of_network(blank, formats.input_bits)
        space = fixed_image.Space.of(axes, blank.projection)
        fields = fixed_image.read_centers(image, layout, space, formats.steps)
        fields |= fixed_image.read_parameters(
            parameters, layout, axes, network_bits(blank, formats)
        )
        if len(slopes):
            fields["end_slopes"] = fixed_image.read_end_slopes(slopes, blank, axes, formats)
    else:
        fields = float_image.read_centers(center_words, layout)
        fields |= float_image.read_parameters(parameters, layout)
        if len(slopes):
            fields["end_slopes"] = float_image.read_end_slopes(slopes, blank)
    if isinstance(description, _Version3):
        cells = read_cells(maps, [columns for _, _, columns in description.maps])
        fields["region"] = tuple(
            RegionMap.of(MapAxis(*across), MapAxis(*down), covered)
            for (across, down, _), covered in zip(description.maps, cells, strict=True)
        )
    return replace(blank, warm_up=warm_up, **fields)


def _parse(packed: bytes) -> _Version1 | _Version2:
    inflater = zlib.decompressobj()
    try:
        text = inflater.decompress(packed, _MAX_BYTES)
        if not inflater.eof:
            raise InputError("its description is cut short")
        version = msgspec.json.decode(text, type=list)[:1]
        if version not in ([1], [2], [3]):
            raise InputError(f"it has version {(version or [0])[0]}, and this rbfhil reads up to 3")
        description: _Version1 | _Version2 = msgspec.json.decode(
            text, type=_Version1 | _Version2 | _Version3
        )
    except (zlib.error, msgspec.DecodeError) as error:
        raise InputError("its description is damaged") from error
    return description


def _without_weights(
    description: _Version1 | _Version2, layout: ImageLayout, image: Words
) -> Model:
    """It has no centers, or as a table entries of zero."""
    rows, logarithmic = layout.split(image)[0], layout.logarithmic_outputs(image)
    fields: dict[str, Any] = {}
    if isinstance(description, _Version1):
        fields["inputs"] = _inputs_of_version_1(description, layout, rows)
    else:
        projection = description.projection
        fields["inputs"] = tuple(Input(*item) for item in description.inputs)
        fields["features"] = tuple(Feature(*item) for item in description.features)
        fields["projection"] = None if projection is None else np.array(projection)
        fields["sample_period"] = description.sample_period
    outputs: list[tuple[Any, ...]] = list(description.outputs)
    return Model(
        outputs=tuple(
            msgspec.structs.replace(Output(*output), logarithmic=index in logarithmic)
            for index, output in enumerate(outputs)
        ),
        centers=np.zeros((0, 1 if layout.temporal else layout.dimensions)),
        sigmas=np.zeros(0),
        weights=np.zeros((layout.outputs, layout.centers if layout.table else 0)),
        knots=table_image.read_knots(image, layout) if layout.table else (),
        bias=np.zeros(layout.outputs),
        kernel="table" if layout.table else "temporal" if layout.temporal else "gaussian",
        horizon=description.horizon,
        classifies=description.classifies,
        arithmetic="fixed" if description.fixed else "float32",
        fixed=description.fixed,
        **fields,
    )


def _inputs_of_version_1(
    description: _Version1, layout: ImageLayout, rows: Words
) -> tuple[Input, ...]:
    counts = (len(description.channels), len(description.outputs), description.fixed is not None)
    if counts != (layout.channels, layout.outputs, layout.arithmetic == "fixed"):
        raise InputError("its description belongs to another image")
    if description.fixed:
        table = np.hstack([fixed_image.read_ranges(rows, description.fixed), description.scaling])
    else:
        table = float_image.read_numbers(rows)
    inputs = []
    for index, (low, high, offset, scale) in enumerate(table.tolist()):
        lag, channel = divmod(index, len(description.channels))
        name, unit, whole = description.channels[channel]
        inputs.append(Input(name, offset, scale, low, high, unit, lag, whole))
    return tuple(inputs)
