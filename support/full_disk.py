"""A disk that fills up, for this process alone."""

import resource
from contextlib import contextmanager


@contextmanager
def room_for(size):
    """No file can grow past `size` bytes. Python ignores the signal, so the write fails."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
