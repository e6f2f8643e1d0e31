"""The one lock around the simulation, and the one place where wall time meets it."""

import atexit
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from batchsim.scenario.commands import Program
from batchsim.scenario.model import Scenario
from batchsim.scenario.rules import Function
from batchsim.scenario.values import clock_mode
from batchsim.server import startup
from batchsim.server.collector import Discards
from batchsim.server.world import World
from batchsim.sim.attempt import Attempt
from batchsim.sim.journal import Transition
from batchsim.sim.outcome import Stop, Work
from batchsim.sim.pacing import ASSERTING_REPEATS
from batchsim.sim.simulation import Simulation
from batchsim.sim.times import FOREVER, SECOND, format_duration
from batchsim.wire.calls import Answer, ApiError, Call, Cloud, Json, Result
from batchsim.wire.http import Request, Response
from batchsim.wire.options import Options

if TYPE_CHECKING:
    from batchsim.runners.workshop import Workshop
    from batchsim.server.delivery import Outbox

_TICK_SECONDS = 0.02
_LAST_EVENTS_SECONDS = 0.5
_OTHER_CLOUDS = ("/v1/projects/", "/v1alpha/", "/v2/", "/20220901/")


class Engine:
    """Every transport calls `handle` or `perform`; anything else that touches `world` must hold `lock`.

    `seed` and `clock` beat the start-up scenario's.
    """

    def __init__(
        self,
        scenario: Scenario | None = None,
        seed: int | None = None,
        clock: str | None = None,
        options: Options | None = None,
    ) -> None:
        self.lock = threading.RLock()
        self.options = startup.checked(options or Options())
        self.listeners: list[Callable[[Transition], None]] = []
        """Told of every transition, under the lock, across resets."""
        self.failures: list[BaseException] = []
        """What jobs' Python functions have raised."""
        self.url: str | None = None
        self.grpc_port: int | None = None
        """Where it is served, once it is."""
        self.sleeps_are_skipped = False
        """When a client's sleeps move time, its repeated reads need not."""
        self.outboxes: list[Outbox] = []
        self._startup = (scenario or Scenario()).overridden(seed, None if clock is None else clock_mode(clock, "clock"))
        self._run_command = startup.command_runner(self.options, lambda: self.url)
        self._workshop: Workshop | None = None
        self._changed = threading.Condition(self.lock)
        self._targets_ms: list[int] = []
        self._closed = threading.Event()
        self._ticker: threading.Thread | None = None
        self._ticked = time.perf_counter()
        self._discards = Discards()
        self._start_over()
        if self.options.webhook or self.options.event_bus:
            from batchsim.server.delivery import outboxes

            self.outboxes = outboxes(self.options)
            self.listeners += self.outboxes

    def reset(self) -> None:
        with self.lock:
            entries = self.world.sim.journal.order
            self._start_over()
            self._close_workshop()
            self._discards.add(entries)

    def load(self, scenario: Scenario) -> None:
        with self.lock:
            self.keep_pace()
            self.world.load(scenario)
            self._note("scenario", "loaded")
            self._restart_pace()

    def skip_sleeps(self, skipped: bool) -> None:
        with self.lock:
            self.sleeps_are_skipped = skipped
            self.world.sim.pacer.repeats_needed = ASSERTING_REPEATS if skipped else 1

    def close(self) -> None:
        """Stops real work, and gives the last events a moment to arrive."""
        with self.lock:
            self._closed.set()
            self._close_workshop()
        for outbox in self.outboxes:
            outbox.close(_LAST_EVENTS_SECONDS)

    def handle(self, request: Request) -> Response:
        name = cloud_of(request)
        with self.lock:
            answer = self.perform(name, lambda cloud: cloud.route(request))
            result = answer.result
            response = self.world.cloud(name).refuse(request, result) if isinstance(result, ApiError) else result
        response.delay_ms, response.dropped = answer.delay_ms, answer.dropped
        return response

    def refuse(self, request: Request, kind: str, message: str) -> Response:
        """Turns a request away in its cloud's envelope."""
        with self.lock:
            cloud = self.world.cloud(cloud_of(request))
            return cloud.refuse(request, cloud.error(kind, message))

    def perform(self, cloud: str, route: Callable[[Cloud], Call[Result]]) -> Answer[Result]:
        with self.lock:
            world = self.world
            sim = world.sim
            if world.mode.rate:
                self.keep_pace()
            elif not sim.unfinished and world.follows_wall and world.mode.name == "auto":
                # Clients filter by their own clocks, so an idle server must not fall behind the wall.
                wall_ms = _wall_ms()
                if wall_ms > sim.clock.now_ms:
                    sim.advance_to(wall_ms)
            return world.perform(cloud, route)

    def advance(self, by_ms: int) -> None:
        """Like every explicit move, it waits for real work on the way, and lets other calls in meanwhile."""
        with self.lock:
            moved_ms = self._move(lambda sim: sim.clock.now_ms + by_ms, Simulation.advance_to)
            self._note("clock", f"moved {format_duration(moved_ms)} by advance")

    def settle(self) -> None:
        with self.lock:
            moved_ms = self._move(lambda _: FOREVER, lambda sim, _: sim.settle())
            self._note("clock", f"moved {format_duration(moved_ms)} by settle")

    def sleep(self, by_ms: int, stretch_ms: int = 0) -> Json:
        """A client's skipped sleep. It lasts up to `stretch_ms` if nothing happens before then, and expires no job."""

        def wake_ms(sim: Simulation) -> int:
            return max(sim.clock.now_ms + by_ms, min(sim.clock.now_ms + stretch_ms, sim.clock.next_ms))

        with self.lock:
            mode, sim = self.world.mode.name, self.world.sim
            moved_ms = self._move(wake_ms, lambda sim, time_ms: sim.clock.run_to(time_ms)) if mode == "auto" else 0
            scheduled = bool(sim.clock.foreground or sim.clock.holds)
            return {
                "mode": mode,
                "moved_ms": moved_ms,
                "changes": sim.journal.transitions.total,
                "scheduled": scheduled,
            }

    def claims(self, request: Request) -> bool:
        """Whether an AWS request is for Batch, or names something that Batch made."""
        with self.lock:
            aws: Any = self.world.cloud("aws")
            return bool(aws.claims(request))

    def keep_pace(self) -> None:
        """Lets real time pass in the simulation: in a mode such as `60x`, and beside real work."""
        mode, sim, now = self.world.mode, self.world.sim, time.perf_counter()
        if self._workshop:
            self._workshop.tick(time_will_pass=bool(sim.clock.holds) and now - self._ticked >= 1)
        if sim.clock.holds:
            # In whole seconds, so that quick work takes no virtual time and replays exactly.
            if seconds := int(now - self._ticked):
                self._ticked += seconds
                ceiling_ms = min(self._targets_ms, default=sim.clock.now_ms if mode.name == "manual" else FOREVER)
                sim.clock.run_to(min(ceiling_ms, sim.clock.now_ms + seconds * SECOND), through_holds=True)
                self._changed.notify_all()
        elif not mode.rate:
            self._ticked = now
        elif elapsed_ms := int((now - self._ticked) * mode.rate * SECOND):
            self._ticked += elapsed_ms / mode.rate / SECOND
            sim.advance_to(sim.clock.now_ms + elapsed_ms)

    def _start_over(self) -> None:
        world = World(_wall_ms(), self.options, self._work_for)
        world.sim.journal.transitions.listeners = self.listeners
        world.load(self._startup)
        self.world: World = world
        self.skip_sleeps(self.sleeps_are_skipped)
        self._restart_pace()

    def _move(self, target: Callable[[Simulation], int], move: Callable[[Simulation, int], None]) -> int:
        self.keep_pace()
        sim = self.world.sim
        clock, began_ms, target_ms = sim.clock, sim.clock.now_ms, target(sim)
        self._targets_ms.append(target_ms)
        try:
            move(sim, target_ms)
            while clock.holds and clock.now_ms < target_ms and not self._closed.is_set():
                self._changed.wait()
                if self.world.sim is not sim:
                    break
                move(sim, target_ms)
        finally:
            self._targets_ms.remove(target_ms)
        sim.pacer.repeats_needed = ASSERTING_REPEATS
        return clock.now_ms - began_ms

    def _note(self, kind: str, text: str) -> None:
        sim = self.world.sim
        sim.journal.note(sim.clock.now_ms, kind, text)

    def _restart_pace(self) -> None:
        self._ticked = time.perf_counter()
        if (self.world.mode.rate or self._workshop) and self._ticker is None:
            self._ticker = threading.Thread(target=self._tick, name="batchsim-clock", daemon=True)
            self._ticker.start()

    def _tick(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            with self.lock:
                self.keep_pace()

    def _work_for(self, program: Program, function: Function | None) -> Work | None:
        return partial(self._begin_work, program, function) if function or self._run_command else None

    def _begin_work(
        self, program: Program, function: Function | None, attempt: Attempt, on_exit: Callable[[int], None]
    ) -> Stop:
        from batchsim.runners.function import run_function
        from batchsim.runners.workshop import Workshop

        run = partial(run_function, function, self.failures) if function else self._run_command
        if run is None or self._closed.is_set():
            return lambda: None
        if self._workshop is None:
            self._workshop = Workshop(self._changed, self.options.exec_limit, self._work_ended)
            atexit.register(self.close)
        if not self.world.sim.clock.holds:
            self._restart_pace()
        return self._workshop.begin(run, program, attempt, on_exit)

    def _work_ended(self) -> None:
        if self.world.mode.name == "instant":
            self.world.sim.settle()

    def _close_workshop(self) -> None:
        workshop, self._workshop = self._workshop, None
        self._changed.notify_all()
        if workshop:
            atexit.unregister(self.close)
            workshop.close()


def cloud_of(request: Request) -> str:
    path = request.path
    # The signature counts as well, because an S3 bucket may be called 20220901.
    if not path.startswith(_OTHER_CLOUDS) or request.headers.get("authorization", "").startswith("AWS4"):
        return "aws"
    return "oci" if path.startswith("/20220901/") else "google"


def _wall_ms() -> int:
    return time.time_ns() // 1_000_000
