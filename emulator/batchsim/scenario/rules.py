"""The `jobs:` rules, which decide what each attempt does."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from batchsim.scenario.commands import Program, read_program
from batchsim.scenario.errors import ScenarioError
from batchsim.scenario.matching import Match, MatchList, parse_match
from batchsim.scenario.values import duration_ms
from batchsim.sim.attempt import Attempt
from batchsim.sim.job import Job
from batchsim.sim.outcome import Outcome, Stop, Work
from batchsim.sim.simulation import Simulation
from batchsim.sim.times import SECOND

Function = Callable[..., Any]
Runner = Callable[[Program, Function | None], Work | None]
"""Turns a program, or a rule's Python function, into real work; None leaves it simulated."""

_DURATIONS = ("duration", "starting", "preempt_after", "host_failure_after")
_AS_WRITTEN = ("exit_code", "failure", "reason", "status_reason")


class Entry(NamedTuple):
    """One item of a rule's `attempts`, or of an attempt's `runnables`."""

    source: str
    settings: Mapping[str, Any]
    """The fields of `Outcome` that it sets."""
    runnables: Sequence["Entry"] = ()
    function: Function | None = None


class JobRule(NamedTuple):
    source: str
    match: Match
    attempts: Sequence[Entry]


def parse_rule(data: Mapping[str, Any], place: str, functions: Mapping[str, Function]) -> JobRule:
    entries = enumerate(data.get("attempts", [{}]))
    attempts = [_parse_entry(entry, f"{place}.attempts[{number}]", functions) for number, entry in entries]
    return JobRule(place, parse_match(data, place), attempts)


def _parse_entry(data: Mapping[str, Any], place: str, functions: Mapping[str, Function]) -> Entry:
    settings = {key: data[key] for key in _AS_WRITTEN if key in data}
    settings |= {f"{key}_ms": duration_ms(data[key], f"{place}.{key}") for key in _DURATIONS if key in data}
    if "log" in data:
        steps = max(1, len(data["log"]) - 1)
        settings["log"] = tuple((number / steps, line) for number, line in enumerate(data["log"]))
    if "run" in data and data["run"] not in functions:
        raise ScenarioError(f"{place}.run: this takes a Python function, so only the Python API can set it")
    runnables = [
        _parse_entry(entry, f"{place}.runnables[{number}]", functions)
        for number, entry in enumerate(data.get("runnables", ()))
    ]
    return Entry(place, settings, runnables, functions.get(data.get("run", "")))


class Rules:
    """The rules in force. Clouds keep this object, and a scenario load replaces its content."""

    def __init__(self, sim: Simulation, runner: Runner | None = None) -> None:
        self._sim = sim
        self._runner = runner
        self.replace(())

    def replace(self, rules: Sequence[JobRule]) -> None:
        self._rules = rules
        self._matches = MatchList([rule.match for rule in rules])

    def entry(self, job: Job, attempt_number: int) -> Entry | None:
        """What the first matching rule says of a job's attempt, counted from 1."""
        position = self._matches.first(partial(_field, job)) if self._rules else None
        if position is None:
            return None
        rule = self._rules[position]
        entry = rule.attempts[min(attempt_number, len(rule.attempts)) - 1]
        self._sim.rules_used.update((rule.source, entry.source))
        return entry

    def outcome(self, entry: Entry | None, program: Program | None) -> Outcome:
        """What the program would do, overridden by what the entry sets."""
        work = self._runner(program, entry.function if entry else None) if program and self._runner else None
        if work:
            if entry and "exit_code" in entry.settings:
                work = partial(_with_exit_code, work, entry.settings["exit_code"])
            outcome = Outcome(SECOND, source="its real run", work=work)
        else:
            outcome = read_program(program) if program else Outcome()
        return outcome._replace(source=entry.source, **entry.settings) if entry else outcome


def _with_exit_code(work: Work, exit_code: int, attempt: Attempt, on_exit: Callable[[int], None]) -> Stop:
    return work(attempt, lambda _: on_exit(exit_code))


def _field(job: Job, field: str) -> object:
    return job.labels.get(field.removeprefix("labels.")) if field.startswith("labels.") else getattr(job, field)
