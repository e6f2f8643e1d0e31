"""The one lock around the simulation, and the one place where wall time meets it."""

import threading
import time
from collections.abc import Callable

from batchsim.scenario.model import Scenario
from batchsim.scenario.values import clock_mode
from batchsim.server.world import World
from batchsim.sim.journal import Transition
from batchsim.sim.pacing import ASSERTING_REPEATS
from batchsim.sim.times import SECOND, format_duration
from batchsim.wire.calls import Answer, ApiError, Call, Cloud, Result
from batchsim.wire.http import Request, Response
from batchsim.wire.options import Options

_TICK_SECONDS = 0.02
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
        self.options = options or Options()
        self.listeners: list[Callable[[Transition], None]] = []
        """Told of every transition, under the lock, across resets."""
        self.url: str | None = None
        self.grpc_port: int | None = None
        """Where it is served, once it is."""
        self.sleeps_are_skipped = False
        """When a client's sleeps move time, its repeated reads need not."""
        self._startup = (scenario or Scenario()).overridden(seed, None if clock is None else clock_mode(clock, "clock"))
        self._closed = threading.Event()
        self._ticker: threading.Thread | None = None
        self._ticked = time.perf_counter()
        self.reset()

    def reset(self) -> None:
        with self.lock:
            world = World(_wall_ms(), self.options, None)
            world.sim.journal.transitions.listeners = self.listeners
            world.load(self._startup)
            self.world = world
            self.skip_sleeps(self.sleeps_are_skipped)
            self._start_ticking()

    def load(self, scenario: Scenario) -> None:
        with self.lock:
            self.keep_pace()
            self.world.load(scenario)
            self._note("scenario", "loaded")
            self._start_ticking()

    def skip_sleeps(self, skipped: bool) -> None:
        with self.lock:
            self.sleeps_are_skipped = skipped
            self.world.sim.pacer.repeats_needed = ASSERTING_REPEATS if skipped else 1

    def close(self) -> None:
        self._closed.set()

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
            if world.mode.rate:
                self.keep_pace()
            elif world.follows_wall and not world.sim.unfinished and world.mode.name == "auto":
                self._catch_up()
            return world.perform(cloud, route)

    def advance(self, by_ms: int, cause: str = "advance") -> None:
        with self.lock:
            self.keep_pace()
            sim = self.world.sim
            sim.advance_to(sim.clock.now_ms + by_ms)
            self._moved(by_ms, cause)

    def settle(self) -> None:
        with self.lock:
            self.keep_pace()
            sim = self.world.sim
            began_ms = sim.clock.now_ms
            sim.settle()
            self._moved(sim.clock.now_ms - began_ms, "settle")

    def keep_pace(self) -> None:
        """In a mode such as `60x`, lets the real time since the last call pass in the simulation."""
        rate, sim, now = self.world.mode.rate, self.world.sim, time.perf_counter()
        if not rate:
            self._ticked = now
        elif elapsed_ms := int((now - self._ticked) * rate * SECOND):
            self._ticked += elapsed_ms / rate / SECOND
            sim.advance_to(sim.clock.now_ms + elapsed_ms)

    def _catch_up(self) -> None:
        """Clients filter by their own clocks, so an idle server must not fall behind the wall."""
        sim, wall_ms = self.world.sim, _wall_ms()
        if wall_ms > sim.clock.now_ms:
            sim.advance_to(wall_ms)

    def _moved(self, by_ms: int, cause: str) -> None:
        self.world.sim.pacer.repeats_needed = ASSERTING_REPEATS
        self._note("clock", f"moved {format_duration(by_ms)} by {cause}")

    def _note(self, kind: str, text: str) -> None:
        sim = self.world.sim
        sim.journal.note(sim.clock.now_ms, kind, text)

    def _start_ticking(self) -> None:
        self._ticked = time.perf_counter()
        if self.world.mode.rate and self._ticker is None:
            self._ticker = threading.Thread(target=self._tick, name="batchsim-clock", daemon=True)
            self._ticker.start()

    def _tick(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            with self.lock:
                self.keep_pace()


def cloud_of(request: Request) -> str:
    path = request.path
    # The signature counts as well, because an S3 bucket may be called 20220901.
    if not path.startswith(_OTHER_CLOUDS) or request.headers.get("authorization", "").startswith("AWS4"):
        return "aws"
    return "oci" if path.startswith("/20220901/") else "google"


def _wall_ms() -> int:
    return time.time_ns() // 1_000_000
