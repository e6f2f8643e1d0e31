"""A bounded record of what happened and why."""

from collections import deque
from collections.abc import Callable, Container, Iterator
from itertools import compress
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

if TYPE_CHECKING:
    from batchsim.sim.job import Job

KEPT_PER_KIND = 50_000


class Transition(NamedTuple):
    """A job's change of state, or of the reason why it waits. It holds enough to describe the job as it was then."""

    order: int
    time_ms: int
    job: "Job"
    before: str
    state: str
    reason: str | None


class CallMade(NamedTuple):
    order: int
    time_ms: int
    cloud: str
    operation: str
    error: str | None
    fault: str | None
    effect: str | None
    """What the fault did, where the error does not show it."""


class Note(NamedTuple):
    """A move of the clock, a lost host, a scenario load."""

    order: int
    time_ms: int
    kind: str
    text: str


Entry = TypeVar("Entry", Transition, CallMade, Note)


class Log(Generic[Entry]):
    """The latest entries of one kind. They are stored as bare tuples, which cost a fifth as much to make."""

    def __init__(self, kind: type[Entry]) -> None:
        self._kind: type[Entry] = kind
        self._rows: deque[tuple[Any, ...]] = deque(maxlen=KEPT_PER_KIND)
        self.total = 0
        self.listeners: list[Callable[[Entry], None]] = []
        """Told of each entry as it is made, inside the simulation: they must not block."""

    def add(self, row: tuple[Any, ...]) -> None:
        self.total += 1
        self._rows.append(row)
        for listener in self.listeners:
            listener(self._kind._make(row))

    def __iter__(self) -> Iterator[Entry]:
        return map(self._kind._make, self._rows)

    def __reversed__(self) -> Iterator[Entry]:
        return map(self._kind._make, reversed(self._rows))

    def newest_where(self, field: str, among: Container[Any]) -> Iterator[Entry]:
        """Newest first, the entries whose `field` is among these. The others are passed over without being made."""
        values = map(itemgetter(self._kind._fields.index(field)), reversed(self._rows))
        return map(self._kind._make, compress(reversed(self._rows), map(among.__contains__, values)))

    @property
    def dropped(self) -> int:
        return self.total - len(self._rows)


class Journal:
    """Each kind has its own log, so that a busy poller cannot push the transitions out."""

    def __init__(self) -> None:
        self.transitions = Log(Transition)
        self.published = Log(Transition)
        """Those of the transitions that can have events."""
        self.calls = Log(CallMade)
        self.notes = Log(Note)
        self.order = 0

    def about(self, jobs: Container["Job"]) -> Iterator[Transition]:
        """The transitions of these jobs, newest first."""
        return self.transitions.newest_where("job", jobs)

    def transition(self, time_ms: int, job: "Job", before: str) -> None:
        self.order += 1
        row = self.order, time_ms, job, before, job.state, job.reason
        self.transitions.add(row)
        if job.publishes(before):
            self.published.add(row)

    def call(
        self, time_ms: int, cloud: str, operation: str, error: str | None, fault: str | None, effect: str | None
    ) -> None:
        self.order += 1
        self.calls.add((self.order, time_ms, cloud, operation, error, fault, effect))

    def note(self, time_ms: int, kind: str, text: str) -> None:
        self.order += 1
        self.notes.add((self.order, time_ms, kind, text))
