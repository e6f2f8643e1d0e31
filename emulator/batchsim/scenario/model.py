"""A whole scenario, checked and ready to use."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from datetime import timedelta
from typing import Any, TypeVar

import orjson

from batchsim.scenario.capacity import parse_capacity, parse_interruption
from batchsim.scenario.errors import ScenarioError
from batchsim.scenario.faults import parse_fault
from batchsim.scenario.files import Source, presets, read_source
from batchsim.scenario.rules import Function, parse_rule
from batchsim.scenario.values import ClockMode, clock_mode, duration_ms, instant_ms
from batchsim.schema import find_problem
from batchsim.sim.simulation import Timing

Rule = TypeVar("Rule")

_RULE_LISTS = ("jobs", "capacity", "interruptions", "faults")


class Scenario:
    """Raises ScenarioError for any mistake, except in a cloud's own section, which that cloud checks on load."""

    def __init__(self, data: object = None) -> None:
        self.functions: dict[str, Function] = {}
        self.own = _checked(data, self.functions)
        """What the user wrote, as plain JSON data."""
        self.data = data = _extended(self.own)
        """The same with any presets written out."""
        self.seed: int | None = data.get("seed")
        self.clock = clock_mode(data["clock"], "clock") if "clock" in data else None
        self.start_ms = instant_ms(data["start_time"], "start_time") if "start_time" in data else None
        self.rate_limits: bool = data.get("rate_limits", False)
        self.timing = _timing(data.get("timing", {}))
        self.jobs = self._rules("jobs", lambda rule, place: parse_rule(rule, place, self.functions))
        self.capacity = self._rules("capacity", parse_capacity)
        self.interruptions = self._rules("interruptions", parse_interruption)
        self.faults = self._rules("faults", parse_fault)

    @classmethod
    def read(cls, source: "Source | Scenario | None") -> "Scenario":
        """From a path, a preset's name or a dict. An error in a file starts with the file's name."""
        if isinstance(source, Scenario):
            return source
        if source is None or isinstance(source, Mapping):
            return cls(source)
        try:
            return cls(read_source(source))
        except ScenarioError as error:
            raise ScenarioError(str(error) if str(error).startswith("cannot read") else f"{source}: {error}") from None

    def overridden(self, seed: int | None, clock: ClockMode | None) -> "Scenario":
        """The same scenario under start-up options, which beat its own seed and clock."""
        other = copy(self)
        other.seed = self.seed if seed is None else seed
        other.clock = clock or self.clock
        return other

    def written(self, key: str) -> dict[str, Any]:
        """The rules of one list as they were written, by their place, such as `capacity[0]`."""
        return {f"{key}[{number}]": rule for number, rule in enumerate(self.data.get(key, ()))}

    def unused(self, used: set[str]) -> list[str]:
        """A sentence for each of the user's own rules that has had no effect."""
        return list(self._unused(used))

    def _unused(self, used: set[str]) -> Iterator[str]:
        for key in _RULE_LISTS:
            for number, rule in enumerate(self.own.get(key, ())):
                place = f"{key}[{number}]"
                if "per_hour" not in rule and rule.get("probability", 1) == 1:
                    if place not in used:
                        yield f"{place} never {'matched a job' if key == 'jobs' else 'fired'}"
                # A rule of chance need not fire, but one that names something should meet it.
                elif rule.get("match") and key != "capacity" and f"{place}.match" not in used:
                    yield f"{place} never matched {'a call' if key == 'faults' else 'an instance'}"
        for job_rule in self.jobs:
            for entry in job_rule.attempts:
                for key, why in (
                    ("preempt_after", "was not on spot, or ended first"),
                    ("host_failure_after", "ended first"),
                ):
                    if entry.source in used and f"{key}_ms" in entry.settings and f"{entry.source}.{key}" not in used:
                        yield f"{entry.source}.{key} never fired: the attempt {why}"

    def _rules(self, key: str, parse: Callable[[Mapping[str, Any], str], Rule]) -> list[Rule]:
        return [parse(rule, place) for place, rule in self.written(key).items()]


def _checked(data: object, functions: dict[str, Function]) -> dict[str, Any]:
    """A private copy of the data as plain JSON, in which each Python function is a name in `functions`."""

    def plain(value: object) -> object:
        if isinstance(value, timedelta):
            return value.total_seconds()
        if isinstance(value, Mapping):
            return dict(value)
        if callable(value):
            name = f"function {len(functions) + 1}: {getattr(value, '__name__', 'callable')}"
            functions[name] = value
            return name
        raise TypeError

    if data is None or data == {}:
        return {}
    try:
        own = orjson.loads(orjson.dumps(data, default=plain, option=orjson.OPT_NON_STR_KEYS))
    except orjson.JSONEncodeError as error:
        raise ScenarioError(f"a scenario must be plain data: {error}") from None
    if not isinstance(own, dict):
        raise ScenarioError('a scenario is a mapping, with keys such as "seed" and "jobs"')
    # A key whose items have all been commented out reads as null.
    own = {key: value for key, value in own.items() if value is not None and key != "$schema"}
    if problem := find_problem("scenario.json", own, closed=True):
        raise ScenarioError(str(problem))
    return dict(own)


def _extended(data: dict[str, Any]) -> dict[str, Any]:
    """The scenario's own rules come first and its own settings win."""
    data = dict(data)
    names = data.pop("extends", [])
    for name in [names] if isinstance(names, str) else names:
        preset = _extended(read_source(presets()[name]))
        timing = {**preset.get("timing", {}), **data.get("timing", {})}
        rules = {key: data.get(key, []) + preset[key] for key in _RULE_LISTS if key in preset}
        data = {**preset, **data, **rules, **({"timing": timing} if timing else {})}
    return data


def _timing(data: Mapping[str, Any]) -> Timing:
    durations = {f"{key}_ms": duration_ms(value, f"timing.{key}") for key, value in data.items() if key != "jitter"}
    return Timing(**durations, jitter=data.get("jitter", 0))
