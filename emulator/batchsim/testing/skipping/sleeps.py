"""Parks the threads that sleep between calls to the emulator, and decides when time may jump for them."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any
from weakref import WeakSet

from batchsim.testing.patches import Patches
from batchsim.testing.skipping.clock import MONOTONIC, ProcessClock, real_monotonic
from batchsim.testing.skipping.progress import Progress

NS_PER_MS = 1_000_000
QUIET_SECONDS = 0.02
"""How long a thread that is neither parked nor calling holds time back."""
_GRACE_SECONDS = 0.001
"""The same, for one that is where a thread has stayed that long before."""
_START_SECONDS = 2
"""How long a new thread may take over its first call."""
_MAX_JUMPS_BETWEEN_CALLS = 10_000
"""After this many, the client is waiting for something real."""


@dataclass(eq=False)
class Sleeper:
    wake_ns: float
    """The lead of the process's clock at which it wakes. Real time is left out, so that a replay is exact."""
    wait: Callable[[float], object]
    """Blocks for up to so many real seconds, and says whether something woke it."""
    rouse: Callable[[], object]
    eager_at: float = 0
    """The real time from which it wants a jump. Until then it only keeps others' jumps from passing it."""


class Sleeps:
    def __init__(self, control: Callable[..., dict[str, Any]], patches: Patches) -> None:
        self.callers: WeakSet[threading.Thread] = WeakSet()
        self.errand = threading.local()
        """A thread that works for another sets `on_call` here, to hear when it calls the emulator."""
        self._clock = ProcessClock(patches)
        self._progress = Progress(control)
        self._lock = threading.RLock()
        self._parked: dict[threading.Thread, Sleeper] = {}
        self._busy = 0
        self._jumps_since_call = 0
        self._active_at = self._active_at_cpu = 0.0
        self._awake: list[threading.Thread] = []
        self._known = users_threads()
        self._starting_until = 0.0
        self._places: set[tuple[CodeType, int]] = set()
        self._resting: set[tuple[CodeType, int]] = set()
        """Where threads have been while time jumped without them."""
        patches.callback(self._hold, 1)

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Wraps each call to the emulator."""
        thread = threading.current_thread()
        if _is_ours(thread):
            yield
            return
        self.callers.add(thread)
        if on_call := getattr(self.errand, "on_call", None):
            on_call()
        self._jumps_since_call = 0
        self._hold(1)
        try:
            yield
        finally:
            self._hold(-1)

    def sleep(self, seconds: float) -> None:
        woken = threading.Event()
        self.park(Sleeper(MONOTONIC.lead_ns + to_ns(seconds), woken.wait, woken.set), seconds)

    def park(self, sleeper: Sleeper, seconds: float) -> None:
        """Returns when the sleeper's time has come, or when `seconds` have really passed."""
        thread = threading.current_thread()
        with self._lock:
            self._parked[thread] = sleeper
            began = self._note_activity()
        try:
            while MONOTONIC.lead_ns < sleeper.wake_ns:
                patience = self._claim_jump(min(seconds, QUIET_SECONDS))
                if patience <= 0:
                    self._jump()
                    continue
                waited = real_monotonic() - began
                # A thread that has just handed over a result comes to rest soon, so it is worth an early second look.
                pause = QUIET_SECONDS if patience == math.inf else min(max(waited, _GRACE_SECONDS), QUIET_SECONDS)
                if waited >= seconds or sleeper.wait(min(patience, pause, seconds - waited)):
                    return
        finally:
            with self._lock:
                self._parked.pop(thread, None)
                self._note_activity()

    def gain(self, by_ns: int) -> None:
        """Moves the process's clock, once the emulator's has moved."""
        with self._lock:
            self._clock.gain(by_ns)
            for thread, sleeper in self._parked.items():
                if sleeper.wake_ns <= MONOTONIC.lead_ns and thread is not threading.current_thread():
                    sleeper.rouse()

    def _hold(self, change: int) -> None:
        with self._lock:
            self._busy += change
            self._note_activity()

    def _note_activity(self) -> float:
        self._active_at, self._active_at_cpu = real_monotonic(), time.process_time()
        return self._active_at

    def _claim_jump(self, quiet_seconds: float) -> float:
        """Gives the patience that is left. If there is none, the caller holds time and must jump."""
        with self._lock:
            patience, awake = self._patience(quiet_seconds), self._awake
            if patience > 0 or not awake:
                self._busy += patience <= 0
                return patience
        # On a crowded machine a thread can be quiet for want of a processor. It must be free to park meanwhile.
        if time.process_time() - self._active_at_cpu < quiet_seconds and any(map(_is_runnable, awake)):
            return _GRACE_SECONDS
        with self._lock:
            patience = self._patience(quiet_seconds)
            self._busy += patience <= 0
            return patience

    def _patience(self, quiet_seconds: float) -> float:
        """How much longer, in real time, nothing must happen before time jumps."""
        sleepers, now = self._parked.values(), real_monotonic()
        if self._busy or self._jumps_since_call > _MAX_JUMPS_BETWEEN_CALLS or self._next_ns() <= MONOTONIC.lead_ns:
            return math.inf
        until_eager = min(sleeper.eager_at for sleeper in sleepers) - now
        threads = users_threads()
        if not threads <= self._known:
            self._known, self._starting_until = threads, now + _START_SECONDS
        starting = now < self._starting_until
        awake = [each for each in threads if each not in self._parked and (starting or each in self.callers)]
        self._awake = awake
        if not awake:
            self._places = set()
            return until_eager
        # A thread that is blocked in C never shows as parked, but it stays at the same instruction.
        frames = sys._current_frames()
        places = {(frame.f_code, frame.f_lasti) for each in awake if (frame := frames.get(each.ident or 0))}
        if starting and places != self._places:
            self._note_activity()
        self._places = places
        return max(until_eager, self._active_at + (_GRACE_SECONDS if places <= self._resting else quiet_seconds) - now)

    def _next_ns(self) -> float:
        return min(sleeper.wake_ns for sleeper in self._parked.values())

    def _jump(self) -> None:
        """Runs outside the lock, because the emulator may first wait for real work."""
        try:
            with self._lock:
                from_ns = MONOTONIC.lead_ns
                by_ms = max(0, math.ceil((self._next_ns() - from_ns) / NS_PER_MS))
                polled = not self._jumps_since_call
                self._resting |= self._places
                self._jumps_since_call += 1
            lasted_ms = self._progress.sleep(by_ms, polled)
            with self._lock:
                if lasted_ms is None:
                    for sleeper in self._parked.values():
                        sleeper.eager_at = math.inf
                else:
                    self.gain(lasted_ms * NS_PER_MS)
        finally:
            self._hold(-1)


def to_ns(seconds: float) -> int:
    return math.ceil(round(seconds * 1e9, 1))


def _is_runnable(thread: threading.Thread) -> bool:
    """Only Linux tells."""
    try:
        return Path(f"/proc/self/task/{thread.native_id}/stat").read_bytes().rpartition(b") ")[2].startswith(b"R")
    except OSError:
        return False


def _is_ours(thread: threading.Thread) -> bool:
    return thread.name.startswith("batchsim-")


def users_threads() -> set[threading.Thread]:
    return {thread for thread in threading.enumerate() if not _is_ours(thread)}
