"""The verbs of the control API. Those that only look never move the clock."""

import heapq
from collections.abc import Iterable, Iterator
from inspect import signature
from itertools import islice
from typing import Any

from batchsim.scenario.model import Scenario
from batchsim.scenario.values import duration_ms
from batchsim.server import views
from batchsim.server.engine import Engine
from batchsim.server.replay import exact_scenario
from batchsim.server.routes import ControlError
from batchsim.sim.clock import TooManyEvents
from batchsim.sim.explain import explain
from batchsim.sim.job import Job
from batchsim.sim.journal import CallMade, Note, Transition
from batchsim.sim.outcome import Ending
from batchsim.sim.simulation import Simulation
from batchsim.sim.times import rfc3339
from batchsim.wire.calls import Json

Count = int | str
"""A number, or its text from a query."""

_DEFAULT_LIMIT = 1000


class Controls:
    """Call it as `controls("advance", by="2h")`. `Remote` takes the same calls for a server in another process."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def __call__(self, verb: str, /, **arguments: Any) -> Json:
        method = getattr(self, verb)
        try:
            signature(method).bind(**arguments)
        except TypeError as error:
            raise ControlError(400, f"{verb}: {error}") from None
        try:
            with self._engine.lock:
                answer: Json = method(**arguments)
        except TooManyEvents as error:
            raise ControlError(409, str(error)) from None
        return answer

    @property
    def _sim(self) -> Simulation:
        return self._engine.world.sim

    def health(self) -> Json:
        return {"status": "ok", "grpc_port": self._engine.grpc_port}

    def reset(self) -> Json:
        self._engine.reset()
        return self.clock()

    def load(self, scenario: Scenario) -> Json:
        self._engine.load(scenario)
        return self.clock()

    def scenario(self) -> Json:
        world = self._engine.world
        return {
            "seed": self._sim.streams.seed,
            "start_time": rfc3339(self._sim.start_ms),
            "scenario": world.scenario.data,
            "unused": world.scenario.unused(self._sim.rules_used),
            "replay": exact_scenario(world),
        }

    def clock(self) -> Json:
        return {"now": rfc3339(self._sim.clock.now_ms), "mode": self._engine.world.mode.name}

    def advance(self, by: object) -> Json:
        self._engine.advance(duration_ms(by, "by"))
        return self.clock()

    def settle(self) -> Json:
        self._engine.settle()
        return self.clock()

    def jobs(
        self, parent: str | None = None, state: str | None = None, offset: Count = 0, limit: Count = _DEFAULT_LIMIT
    ) -> Json:
        """Top-level jobs, oldest first, or one job's children. `state` is a cloud's state or a phase."""
        jobs = self._sim.jobs if parent is None else self._find(parent).children
        if state is not None:
            jobs = [job for job in jobs if state in (job.state, job.phase)]
        first = _count(offset)
        return {"jobs": [views.job(job) for job in islice(jobs, first, first + _count(limit))], "total": len(jobs)}

    def job(self, job_id: str) -> Json:
        return views.job(self._find(job_id))

    def explain(self, job_id: str) -> Json:
        job = self._find(job_id)
        return {"id": job.id, "state": job.state, "explanation": explain(job)}

    def log(self, job_id: str, limit: Count = 10 * _DEFAULT_LIMIT) -> Json:
        """What the job and its children have printed."""
        attempts = [attempt for member in self._find(job_id).family() for attempt in member.attempts]
        lines = (
            {"time": rfc3339(line.time_ms), "job": attempt.job.id, "attempt": attempt.number, "text": line.text}
            for attempt in attempts
            for line in attempt.log
        )
        dropped = sum(attempt.dropped_log_lines for attempt in attempts)
        return {"lines": list(islice(lines, _count(limit))), "dropped": dropped}

    def preempt(self, job_id: str) -> Json:
        job = self._find(job_id)
        attempts = (attempt for member in job.family() for attempt in member.attempts[-1:])
        instance = next((each.instance for each in attempts if each.started_ms is not None and not each.ending), None)
        if instance is None or not instance.pool.spot:
            raise ControlError(409, f'Job "{job.name}" is {job.state}, and not running on a spot instance.')
        instance.lose(Ending.PREEMPTED, "the preempt control")
        return self._after_write() | {"instance": instance.id}

    def cancel(self, job_id: str) -> Json:
        job = self._find(job_id)
        if not job.cancel():
            raise ControlError(409, "This control cancels only unfinished OCI work requests; use the cloud's own API.")
        return self._after_write()

    def instances(self, ended: object = False, limit: Count = 10 * _DEFAULT_LIMIT) -> Json:
        fleet = self._sim.fleet
        chosen = [*(fleet.ended if ended in (True, "true") else ()), *fleet.instances.values()]
        return {"instances": [views.instance(each) for each in chosen[: _count(limit)]], "total": len(chosen)}

    def events(self, job_id: str | None = None, limit: Count = _DEFAULT_LIMIT) -> Json:
        """The latest events that the clouds published, in each cloud's own shape."""
        log = self._sim.journal.transitions
        family = None if job_id is None else set(self._find(job_id).family())
        transitions = (each for each in reversed(log) if family is None or each.job in family)
        events = (event for each in transitions for event in reversed(each.job.events(each)))
        return {"events": _latest(events, limit), "dropped": log.dropped}

    def calls(self, limit: Count = _DEFAULT_LIMIT) -> Json:
        log = self._sim.journal.calls
        return {"calls": _latest(map(views.entry, reversed(log)), limit), "dropped": log.dropped}

    def journal(self, requests: object = True, limit: Count = _DEFAULT_LIMIT) -> Json:
        journal = self._sim.journal
        logs: list[Iterator[Transition | CallMade | Note]] = [reversed(journal.transitions), reversed(journal.notes)]
        if requests not in (False, "false"):
            logs.append(reversed(journal.calls))
        entries = _latest(map(views.entry, heapq.merge(*logs, key=lambda entry: -entry.order)), limit)
        dropped = journal.transitions.dropped + journal.notes.dropped + journal.calls.dropped
        return {"entries": entries, "total": journal.order, "dropped": dropped}

    def _after_write(self) -> Json:
        if self._engine.world.mode.name == "instant":
            self._engine.settle()
        return self.clock()

    def _find(self, job_id: str) -> Job:
        """By id, or else by a name that only one job has."""
        found = [job for cloud in self._engine.world.clouds.values() for job in cloud.find_jobs(job_id)]
        found = found or [job for job in self._sim.jobs if job.name == job_id]
        if not found:
            raise ControlError(404, f'No job has the id or the name "{job_id}".')
        if len(found) > 1:
            raise ControlError(409, f'"{job_id}" could be {", ".join(job.id for job in found[:5])}. Give one of those.')
        return found[0]


def _count(value: Count) -> int:
    if not (str(value).isascii() and str(value).isdecimal() and len(str(value)) < 10):
        raise ControlError(400, f"{value!r:.40} is not a count.")
    return int(value)


def _latest(newest_first: Iterable[Json], limit: Count) -> list[Json]:
    return list(islice(newest_first, _count(limit)))[::-1]
