"""An Arduino library: the model, the kernel, the link, their Arduino port and two sketches."""

from collections.abc import Sequence
from pathlib import Path

from rbfhil import __version__
from rbfhil.boards import project_root
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.export import c_folder
from rbfhil.export.room import unit_room
from rbfhil.files import PathLike
from rbfhil.model.model import Arithmetic, Model
from rbfhil.protocol.messages import BODY_WORDS

# A library's folder is searched ahead of the compiler's, and on most computers in either case.
_TAKEN_HEADERS = """
    arduino binary client eeprom esp freertos nvs pico print printable server spi stream udp variant
    wire assert complex ctype errno fcntl features fenv float inttypes limits locale malloc math
    memory pthread sched setjmp signal stdarg stdbool stddef stdint stdio stdlib string strings time
    unistd wchar wctype
"""
# The longest body whose frame fits the 256-byte receive buffer of most 32-bit cores.
_BUFFERED_BODY_WORDS = 60
_SMALLEST_BODY_WORDS = 16
# Of a sketch whose model names none. Shorter answers `verify --live` sooner, and takes more time.
_SAMPLE_PERIOD_SECONDS = 0.05
_SKETCHES = "predict", "unit"


def export_arduino(
    model: Model,
    folder: PathLike,
    *,
    name: str = "model",
    arithmetic: Arithmetic | None = None,
    room: int | None = None,
    with_parts: Sequence[str] = (),
    force: bool = False,
) -> list[Path]:
    """Write a library into `folder`, and return its files, the simplest sketch first.

    A sketch includes `name`.h. `room` is the most centers or entries that a pushed model may have.
    """
    c_folder.check_name(name)
    if name in _TAKEN_HEADERS.split():
        raise InputError(f"{name}.h would hide Arduino's own header: choose another --name")
    network = compile_model(model, arithmetic)
    model = network.model
    sizes = unit_room(network, room, with_parts)
    sources = c_folder.model_sources(network, name, sizes, with_parts, alone=True)
    sources[f"{name}.h"] += '\n#ifdef __cplusplus\n#include "rbf_arduino.h"\n#endif\n'
    sources |= c_folder.kernel_sources(model.arithmetic) | _link_sources(model)

    def render(template: str) -> str:
        return c_folder.render(
            template,
            name=name,
            NAME=name.upper(),
            model=model,
            inputs=c_folder.with_identifiers(model.channels),
            outputs=c_folder.with_identifiers(model.outputs),
            period=max(1, round(1e6 * (model.sample_period or _SAMPLE_PERIOD_SECONDS))),
            version=__version__,
        )

    texts = {
        f"examples/{name}_{sketch}/{name}_{sketch}.ino": c_folder.BANNER
        + render(f"arduino_{sketch}.ino.jinja")
        for sketch in _SKETCHES
    }
    texts |= {f"src/{file}": c_folder.BANNER + text for file, text in sources.items()}
    texts["library.properties"] = render("arduino_library.properties.jinja")
    return c_folder.write_files(Path(folder), texts, force=force)


def _link_sources(model: Model) -> dict[str, str]:
    firmware = project_root() / "firmware"
    patterns = "lib/rbf_link/include/*.h", "lib/rbf_link/src/*.[ch]", "ports/arduino/rbf_*"
    paths = sorted(path for pattern in patterns for path in firmware.glob(pattern))
    sources = {path.name: path.read_text("utf-8") for path in paths}
    sources["rbf_unit_types.h"] = _frame_sizes(model) + sources["rbf_unit_types.h"]
    return sources


def _frame_sizes(model: Model) -> str:
    """A library can't pass flags to the compiler, so its header settles them."""
    # The longest request about one sample gives a range for each of its values.
    needed = min(4 + 2 * (len(model.inputs) + len(model.outputs)), BODY_WORDS)
    return f"""\
/* One request at a time, so that none arrives while another is served. */
#ifndef RBF_WINDOW
#define RBF_WINDOW 1
#endif
/* Frames that spare an AVR's RAM, and elsewhere fit the receive buffer if the model allows. */
#if !defined(RBF_BODY_WORDS) && defined(__AVR__)
#define RBF_BODY_WORDS {max(needed, _SMALLEST_BODY_WORDS)}
#elif !defined(RBF_BODY_WORDS)
#define RBF_BODY_WORDS {max(needed, _BUFFERED_BODY_WORDS)}
#endif

"""
