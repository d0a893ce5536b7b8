"""Streams, events and graphs.

All work is done at once, in the order of the calls. What CUDA would promise about its order is kept
in vector clocks, so a test can ask whether one piece of work must follow another.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from .modules import CudaError, Function

DEFAULT, LEGACY, PER_THREAD = 0, 1, 2  # the handles that need no creating
RECENT_ACCESSES = 256  # how many are searched for hazards


class Access(NamedTuple):
    allocation: int  # its serial number, as addresses are reused
    low: int
    high: int
    writes: bool

    def conflicts_with(self, other):
        overlaps = self.low < other.high and other.low < self.high
        return self.allocation == other.allocation and overlaps and (self.writes or other.writes)


@dataclass(eq=False)
class Work:
    """A launch, a copy or a fill. `run` does it, and gives its accesses."""

    kind: str
    name: str
    run: Callable[[], list[Access]] = field(repr=False)
    grid: tuple[int, int, int] | None = None
    block: tuple[int, int, int] | None = None
    shared_bytes: int = 0  # dynamic
    arguments: tuple[bytes, ...] = field(default=(), repr=False)
    function: Function | None = field(default=None, repr=False)
    device: int = 0
    stream: int = 0  # the handle, which is CuPy's `stream.ptr`
    clock: dict = field(default_factory=dict, repr=False)

    def follows(self, earlier):
        """Whether CUDA promises that this starts only after `earlier` has ended."""
        key = earlier.device, earlier.stream
        return self is not earlier and self.clock.get(key, 0) >= earlier.clock[key]


@dataclass(eq=False)
class Capture:
    work: list[Work] = field(default_factory=list)
    invalid: bool = False


@dataclass(eq=False)
class Stream:
    device: int
    handle: int
    blocking: bool  # whether it waits for the default stream, and that for it
    clock: dict = field(default_factory=dict)
    capture: Capture | None = None


@dataclass
class Event:
    clock: dict = field(default_factory=dict)
    capture: Capture | None = None


def _merge(clock, other):
    clock.update({key: time for key, time in other.items() if time > clock.get(key, 0)})


class Streams:
    def __init__(self):
        self.observers = []  # each is told of all work, and of each hazard
        self._streams, self._times = {}, count(1)
        self._host = {}  # what the host has waited for
        self._accesses = deque(maxlen=RECENT_ACCESSES)

    def create(self, handle, device, blocking):
        self._streams[handle] = Stream(device, handle, blocking)

    def find(self, handle, device):
        if handle > PER_THREAD:
            if handle not in self._streams:
                raise CudaError(400, f"there is no stream {handle:#x}")
            return self._streams[handle]
        handle = DEFAULT if handle == LEGACY else handle
        return self._streams.setdefault((device, handle), Stream(device, handle, blocking=True))

    def _on_device(self, device):
        return [stream for stream in self._streams.values() if stream.device == device]

    def _catch_up(self, stream):
        """Adds the waits that nobody has to ask for."""
        _merge(stream.clock, self._host)
        if stream.handle == DEFAULT:
            for other in self._on_device(stream.device):
                if other.blocking:
                    self._refuse_in_capture(other, "the default stream is used", 906)
                    _merge(stream.clock, other.clock)
        elif stream.blocking:
            _merge(stream.clock, self.find(DEFAULT, stream.device).clock)

    def _refuse_in_capture(self, stream, what, code=900):
        if stream.capture:
            stream.capture.invalid = True
            raise CudaError(code, f"{what} while a stream is capturing")

    def submit(self, stream, work):
        if stream.capture:
            stream.capture.work.append(work)
            return
        self._catch_up(stream)
        stream.clock[stream.device, stream.handle] = next(self._times)
        work.device, work.stream, work.clock = stream.device, stream.handle, dict(stream.clock)
        for observer in self.observers:
            observer.work.append(work)
        accesses = work.run()
        for observer in self.observers:
            unordered = {
                earlier: None
                for earlier, old in self._accesses
                if not work.follows(earlier) and any(map(old.conflicts_with, accesses))
            }
            observer.hazards += [(earlier, work) for earlier in unordered]
        self._accesses.extend((work, access) for access in accesses)

    def record(self, event, stream):
        if not stream.capture:
            self._catch_up(stream)
        event.clock, event.capture = dict(stream.clock), stream.capture

    def wait(self, stream, event):
        if event.capture:
            stream.capture = event.capture
        elif stream.capture and event.clock:
            self._refuse_in_capture(stream, "a stream waits for work outside the graph", 905)
        _merge(stream.clock, event.clock)

    def synchronize(self, stream):
        self._refuse_in_capture(stream, "the host waits for the stream")
        self._catch_up(stream)
        _merge(self._host, stream.clock)

    def synchronize_event(self, event):
        _merge(self._host, event.clock)

    def synchronize_device(self, device):
        for stream in self._on_device(device):
            self.synchronize(stream)

    def begin_capture(self, stream):
        if stream.handle == DEFAULT or stream.capture:
            raise CudaError(900, "this stream cannot begin a capture")
        stream.capture = Capture()

    def end_capture(self, stream):
        capture = stream.capture
        if not capture:
            raise CudaError(401, "the stream is not capturing")
        for member in self._streams.values():
            if member.capture is capture:
                member.capture = None
        if capture.invalid:
            raise CudaError(901, "an earlier error ended the capture")
        return capture

    def captures(self):
        return sum(stream.capture is not None for stream in self._streams.values())
