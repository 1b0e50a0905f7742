"""Requests to a device: which unit it is, and which of its models they are about."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from rbfhil.arrays import Words
from rbfhil.errors import DeviceError, InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.link.batches import to_bytes, to_words
from rbfhil.link.channel import Channel
from rbfhil.link.errors import ConnectionLostError, OtherUnitError
from rbfhil.link.info import DeviceInfo, TooBigError, read_identity
from rbfhil.link.unit import About, LiveStatus, read_about, read_status
from rbfhil.model.contract import Contract
from rbfhil.model.model import Model
from rbfhil.protocol import messages
from rbfhil.protocol.messages import (
    Condition,
    FeatureFlag,
    Region,
    Reply,
    Request,
)
from rbfhil.protocol.packets import data_words


class Conversation:
    """A unit may hold several named models. `select` chooses one; at first that is its first."""

    def __init__(self, channel: Channel, emulator: str | None = None) -> None:
        self.channel = channel
        self.info = self._identify()
        channel.window = self.info.window
        self._emulator = emulator
        self._selected = 0
        self._abouts: dict[int, About] = {}
        self._holding = False

    @property
    def where(self) -> str:
        """Where results come from, for a person to read."""
        board, core = self.info.board or "a unit", self.info.core
        if self._emulator:
            return (
                f"{board} ({core}) in {self._emulator}" if core else f"{board} in {self._emulator}"
            )
        port = self.channel.port.name
        kind = "emulated" if self.info.emulated else "hardware" if _is_physical(port) else ""
        details = ", ".join(filter(None, [core, kind]))
        return f"{board} ({details}) on {port}" if details else f"{board} on {port}"

    @property
    def retries(self) -> int:
        return self.channel.retries

    def reconnect(self) -> None:
        """Start afresh, after a reset or a dead link, and with the same unit only."""
        found = self._identify()
        if found.unique_id != self.info.unique_id:
            self.channel.disconnect()
            raise OtherUnitError(
                f"{self.channel.port.name} now leads to unit {found.unique_id}, "
                f"and this run began on {self.info.unique_id}"
            )
        self.info, self._abouts, self._holding = found, {}, False
        self.channel.window = found.window
        if self._selected:
            self.channel.call(messages.Select(self._selected))
            self._note_storage()

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the unit's models, in the firmware's order."""
        selected = self._selected
        for index in range(self.info.model_count):
            if index not in self._abouts:
                self._select(index)
                self._about()
        self._select(selected)
        return tuple(self._abouts[index].name for index in range(self.info.model_count))

    @property
    def name(self) -> str:
        """The name of the selected model."""
        return self._about().name

    def select(self, name: str | None) -> None:
        """Choose the model that later calls are about. None is the unit's first."""
        if name is not None and name not in self.names:
            raise InputError(
                f"the unit has no model named {name!r}: it has {', '.join(self.names)}"
            )
        before = self._selected
        self._select(0 if name is None else self.names.index(name))
        if self._selected != before:
            self._note_storage()

    @property
    def contract(self) -> Contract | None:
        """What the application was compiled against, if its firmware says."""
        return self._about().contract

    def check_contract(self, model: Model) -> None:
        """Refuse, in words, a model that breaks the contract that the firmware declares."""
        if self.contract is None:
            return
        if found := Contract.of(compile_model(model).model).differences_from(self.contract):
            raise InputError(
                f"the unit's application can't run this model as {self.name!r}: {'; '.join(found)}"
                ". `rbfhil pull` the unit's model, and train `--like` that file"
            )

    def status(self) -> LiveStatus:
        """Where the live model came from, and what made it."""
        described = self.call(messages.Describe()) if self._is_unit else None
        return read_status(self.condition(), described)

    def condition(self) -> Condition:
        """The live model's checksum, and the device's counters."""
        return self.call(messages.CheckRequest())

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Pause learning in service meanwhile. Firmware of before units pauses for any host."""
        if self._holding or not self._is_unit:
            yield
            return
        self.call(messages.Hold(1))
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
            if self.channel.connected:
                self.call(messages.Hold(0))

    def custom(self, data: bytes) -> bytes:
        """Exchange whole words with the application's own handler."""
        if len(data) > 4 * self.info.body_words:
            raise InputError(f"a custom request holds at most {self.info.body_words} words")
        return self.call(messages.Custom(data)).data

    def read(self, region: Region, words: int, start: int = 0) -> Words:
        pieces = self._pieces(words, self.info.body_words)
        reads = ((messages.Read(region, start + offset, count), 0) for offset, count in pieces)
        replies = self._exchange(reads)
        contents = to_words(b"".join(reply.data for reply in replies))
        if len(contents) != words:
            raise DeviceError(f"the device gave {len(contents)} words when asked for {words}")
        return contents

    def call(self, request: Request[Reply], work_seconds: float = 0) -> Reply:
        """Send any one message. `work_seconds` is how long the slowest device would need."""
        (reply,) = self._exchange([(request, work_seconds)])
        return reply

    def _identify(self) -> DeviceInfo:
        return read_identity(self.channel.connect())

    @property
    def _is_unit(self) -> bool:
        return FeatureFlag.UNIT in self.info.features

    def _select(self, index: int) -> None:
        if index != self._selected:
            self.call(messages.Select(index))
            self._selected = index

    def _note_storage(self) -> None:
        """The handshake speaks for the first model, and a later one may have no banks."""
        features = self.info.features & ~FeatureFlag.STORE
        if self._about().can_store:
            features |= FeatureFlag.STORE
        self.info = replace(self.info, features=features)

    def _about(self) -> About:
        if self._selected not in self._abouts:
            about = About()
            if self._is_unit:
                words = self.call(messages.Describe()).about_words
                about = read_about(to_bytes(self.read(Region.ABOUT, words)))
            self._abouts[self._selected] = about
        return self._abouts[self._selected]

    def _write(self, region: Region, data: bytes, start: int = 0) -> None:
        most = data_words(messages.Write, self.info.body_words)
        writes = (
            (messages.Write(region, start + offset, data[4 * offset : 4 * (offset + count)]), 0)
            for offset, count in self._pieces(len(data) // 4, most)
        )
        deque(self._exchange(writes), maxlen=0)

    def _pieces(self, words: int, most: int) -> Iterator[tuple[int, int]]:
        offset = 0
        while offset < words:
            count = min(words - offset, most, self.channel.pacing.frame_words)
            yield offset, count
            offset += count

    def _check_length(self, job: tuple[Request[Reply], float]) -> tuple[Request[Reply], float]:
        """The device would drop a frame that is too long, as if the line had damaged it."""
        request, most = job[0], self.info.body_words
        if len(getattr(request, "data", b"")) > 4 * data_words(type(request), most):
            name = messages.protocol_name(type(request)).lower()
            raise TooBigError(
                f"a request to {name} is too big for the device's frames "
                f"of {most} words: build its firmware with a larger RBF_BODY_WORDS"
            )
        return job

    def _exchange(self, jobs: Iterable[tuple[Request[Reply], float]]) -> Iterator[Reply]:
        try:
            yield from self.channel.stream(map(self._check_length, jobs))
        except ConnectionLostError as error:
            self.reconnect()
            cause = _cause_of_restart(self.channel.call(messages.CheckRequest()).crash_address)
            raise ConnectionLostError(
                f"in mid-run the device {cause}. Its staged model is gone"
            ) from error


def _is_physical(port: str) -> bool:
    """A network port or a pseudo-terminal could lead to anything, so neither shows hardware."""
    return "://" not in port and not re.match(r"/dev/(pts/|ttys\d)", os.path.realpath(port))


def _cause_of_restart(crash_address: int) -> str:
    if crash_address == messages.STACK_OVERFLOW:
        return "overflowed its stack"
    if crash_address:
        return f"crashed at address {crash_address:#010x}"
    return "was reset, or another host took it over"
