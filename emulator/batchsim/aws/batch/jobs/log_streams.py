"""The log streams of a region's attempts."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from batchsim.sim.outcome import LogLine

if TYPE_CHECKING:
    from batchsim.aws.batch.jobs.attempt import BatchAttempt

DEFAULT_GROUP = "/aws/batch/job"

_FEW = 1000


class Stream(NamedTuple):
    group: str
    name: str
    attempt: BatchAttempt
    main: bool
    """Whether its container is the one whose command is simulated. The others print nothing."""

    @property
    def exists(self) -> bool:
        """Batch names a stream at STARTING, but only a container that runs creates it."""
        return self.attempt.started_ms is not None

    @property
    def lines(self) -> list[LogLine]:
        return self.attempt.log if self.main else []


class Streams:
    """A stream's name ends with its task's id. Names are put in order only once a client asks for a list."""

    def __init__(self, tasks: Mapping[str, BatchAttempt]) -> None:
        self.groups: set[str] = set()
        """Those that submitted jobs write to."""
        self._tasks = tasks
        self._names: dict[str, list[str]] | None = None
        self._unsorted: list[BatchAttempt] = []

    def add(self, attempt: BatchAttempt) -> None:
        if self._names is not None:
            self._unsorted.append(attempt)

    def forget(self) -> None:
        """Call when a task has gone."""
        self._names, self._unsorted = None, []

    def find(self, group: str, name: str) -> Stream | None:
        attempt = self._tasks.get(name[-32:])
        streams = attempt.streams if attempt else ()
        return next((each for each in streams if each and each.group == group and each.name == name), None)

    def starting_with(self, group: str, prefix: str, descending: bool = False, skip: int = 0) -> Iterator[Stream]:
        names = self._sorted().get(group, [])
        indexes = range(bisect_left(names, prefix), bisect_left(names, prefix + "\U0010ffff"))
        return filter(None, (self.find(group, names[index]) for index in indexes[:: -1 if descending else 1][skip:]))

    def _sorted(self) -> dict[str, list[str]]:
        if self._names is None:
            self._names, self._unsorted = {}, list(self._tasks.values())
        add = insort if len(self._unsorted) < _FEW else list.append
        for attempt in self._unsorted:
            for stream in filter(None, attempt.streams):
                add(self._names.setdefault(stream.group, []), stream.name)
        if add is not insort:
            for names in self._names.values():
                names.sort()
        self._unsorted = []
        return self._names
