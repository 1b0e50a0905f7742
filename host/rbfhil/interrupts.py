"""The signals that ask a program to end: taking each as Ctrl-C, and putting them off."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
_ENDINGS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


@contextmanager
def ended_like_ctrl_c() -> Iterator[None]:
    """Have `kill`, or a terminal that closes, raise KeyboardInterrupt.

    A program's own handlers stay, and so does `nohup`. A shell has a job in the background ignore
    Ctrl-C, which is undone.
    """
    handlers: dict[int, Callable[..., Any]] = {
        ending: lambda *_: signal.raise_signal(signal.SIGINT)
        for ending in _ENDINGS
        if ending != signal.SIGINT and signal.getsignal(ending) == signal.SIG_DFL
    }
    if not callable(signal.getsignal(signal.SIGINT)):
        handlers = {signal.SIGINT: signal.default_int_handler, **handlers}
    with _handled(handlers):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put the signals that are handled off to the end of the block."""
    arrived: list[int] = []
    handled = [ending for ending in _ENDINGS if callable(signal.getsignal(ending))]
    with _handled(dict.fromkeys(handled, lambda ending, _: arrived.append(ending))):
        yield
    if arrived:
        signal.raise_signal(arrived[0])


@contextmanager
def _handled(handlers: dict[int, Callable[..., Any]]) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # No other gets signals.
            for ending, handler in handlers.items():
                stack.callback(signal.signal, ending, signal.signal(ending, handler))
        yield
