"""The signals that ask a program to end: taking each as Ctrl-C, and putting them off."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
_ENDINGS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
# A terminal that closes, or systemd, sends two at once. The second would cut the clean-up short.
_ECHO_SECONDS = 1.0


@contextmanager
def ended_like_ctrl_c() -> Iterator[None]:
    """Have `kill`, or a terminal that closes, raise KeyboardInterrupt.

    A program's own handlers stay, and so does `nohup`. A shell has a job in the background ignore
    Ctrl-C, which is undone.
    """
    usual, latest = signal.getsignal(signal.SIGINT), -math.inf

    def interrupt(*arguments: Any) -> None:
        nonlocal latest
        if time.monotonic() - latest > _ECHO_SECONDS:
            latest = time.monotonic()
            (usual if callable(usual) else signal.default_int_handler)(*arguments)

    handlers: dict[int, Callable[..., Any]] = {signal.SIGINT: interrupt}
    for ending in _ENDINGS:
        if signal.getsignal(ending) == signal.SIG_DFL:
            handlers.setdefault(ending, lambda *_: signal.raise_signal(signal.SIGINT))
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
