"""The time by which a bench waits. A simulated bench has its own, so that a soak costs nothing."""

import time


class Clock:
    def now(self) -> float:
        """In seconds, from any start. It never goes back."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
