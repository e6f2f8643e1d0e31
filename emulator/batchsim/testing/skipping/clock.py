"""The process's own clocks, which gain the time that is skipped."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from batchsim.testing.patches import Patches
from batchsim.testing.skipping.references import References

real_sleep = time.sleep
# Wrapped, because freezegun replaces the bare functions in every module.
real_monotonic = partial(time.monotonic)
_real_monotonic_ns = partial(time.monotonic_ns)


class _Monotonic:
    """Its readers are bound methods, because those, like the originals, do not bind again as a class's attribute."""

    lead_ns = 0

    def monotonic(self) -> float:
        return real_monotonic() + self.lead_ns / 1e9

    def monotonic_ns(self) -> int:
        return _real_monotonic_ns() + self.lead_ns


MONOTONIC = _Monotonic()


class ProcessClock:
    """Until `patches` closes, `time.time`, `datetime.now` and `time.monotonic` gain what `gain` is told."""

    def __init__(self, patches: Patches) -> None:
        self._gained_ns = 0
        self._travellers: Callable[[], list[Any]] = list
        real_time, real_time_ns = time.time, time.time_ns
        try:
            import time_machine
        except ImportError:
            # A child of `batchsim run` with another version of Python cannot load time-machine.
            patches.replace(time, "time", lambda: real_time() + self._gained_ns / 1e9)
            patches.replace(time, "time_ns", lambda: real_time_ns() + self._gained_ns)
            return
        stack, outer = time_machine.traveller_stack, len(time_machine.traveller_stack)
        self._travellers = lambda: stack[outer:]  # Ours, and those that the test starts later.
        if _is_frozen(stack):
            return
        patches.enter_context(time_machine.travel(real_time()))
        real_time()  # Its time stands still until the first reading.
        if pytest_timing := sys.modules.get("_pytest.timing"):
            outer_time = pytest_timing.time
            patches.replace(pytest_timing, "time", lambda: outer_time() - self._gained_ns / 1e9)

    def gain(self, by_ns: int) -> None:
        MONOTONIC.lead_ns += by_ns
        self._gained_ns += by_ns
        for traveller in self._travellers():
            if traveller._tick:
                traveller.shift(by_ns / 1e9)


def _is_frozen(travellers: list[Any]) -> bool:
    """A date that the test has frozen stays so, as it would through a real sleep."""
    freezegun = sys.modules.get("freezegun.api")
    return bool(freezegun and freezegun.freeze_factories) or bool(travellers and not travellers[-1]._tick)


class TimeFunctions:
    """Stands in for the `time` module's functions, under whatever name they were imported."""

    def __init__(self, sleep: Callable[[float], None]) -> None:
        self._sleep = [(real_sleep, sleep)]
        self._clocks = [(real_monotonic.func, MONOTONIC.monotonic), (_real_monotonic_ns.func, MONOTONIC.monotonic_ns)]
        self._references = References([function for pair in (*self._sleep, *self._clocks) for function in pair])

    def install(self, patches: Patches) -> None:
        patches.callback(self._restore)
        self._references.swap([*self._sleep, *self._clocks])

    def _restore(self) -> None:
        # `monotonic` must never go back, so it keeps any lead that it has.
        pairs = [*self._sleep, *([] if MONOTONIC.lead_ns else self._clocks)]
        self._references.swap([(ours, real) for real, ours in pairs])
