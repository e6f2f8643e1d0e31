"""What environments and queues share: a name, a state that the user sets, and a status that follows it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, TypeVar

from batchsim.aws.batch import guesses
from batchsim.aws.batch.errors import Refused, require
from batchsim.sim.simulation import Change
from batchsim.wire import paging
from batchsim.wire.calls import Json

if TYPE_CHECKING:
    from batchsim.aws.batch.region import Region

NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")
_MAX_PAGE = 100


class Resource:
    kind: ClassVar[str]
    """As in its ARN."""
    healthy: ClassVar[str]

    def __init__(self, region: Region, name: str, detail: Json) -> None:
        self.region = region
        self.name = name
        self.arn = region.arn(f"{self.kind}/{name}")
        self.detail = detail
        """As Describe shows it."""
        self.change: Change | None = None

    @property
    def enabled(self) -> bool:
        return bool(self.detail["state"] == "ENABLED")

    @property
    def changing(self) -> bool:
        return self.change is not None and not self.change.done

    def describe(self) -> Json:
        return self.detail

    def pass_through(self, status: str, then: Callable[[], object] | None = None, at_once: bool = False) -> None:
        """Shows an interim status for the scenario's `resource_change` time, and then becomes VALID."""
        sim = self.region.sim
        self.detail["status"] = status
        self.change = sim.change(0 if at_once else sim.timing.resource_change_ms, then or self._become_valid)

    def check_can_update(self) -> None:
        if self.changing:
            raise Refused(guesses.UPDATE_BUSY.format(self.kind.replace("-", " "), self.name))

    def check_can_delete(self) -> None:
        if self.enabled:
            raise Refused(guesses.DELETE_ENABLED.format(self.kind.replace("-", " ")))
        if self.changing:
            raise Refused("Cannot delete, resource is being modified.")

    def _become_valid(self) -> None:
        self.detail |= {"status": "VALID", "statusReason": self.healthy}
        self.region.scheduler.wake()


Kind = TypeVar("Kind", bound=Resource)
Item = TypeVar("Item")


def check_name_is_free(known: Mapping[str, Resource], name: str) -> None:
    if name in known:
        raise Refused("Object already exists", status=409)


def lookup(region: Region, known: Mapping[str, Kind], kind: type[Kind], reference: str) -> Kind:
    name = region.name_in(reference, kind.kind)
    if name not in known:
        raise Refused(guesses.DOES_NOT_EXIST.format(region.arn(f"{kind.kind}/{name}")))
    return known[name]


def describe(region: Region, known: Mapping[str, Kind], kind: type[Kind], body: Json, key: str) -> Json:
    """Answers a Describe call. Unknown names are left out."""

    def chosen() -> list[Kind]:
        names = dict.fromkeys(region.name_in(reference, kind.kind) for reference in body.get(key) or known)
        return [known[name] for name in names if name in known]

    if not body.get("nextToken"):
        region.sim.pacer.read(resource.change for resource in chosen() if resource.change)
    return page_of(chosen(), body, key, kind.describe)


def page_of(items: Sequence[Item], body: Json, key: str, render: Callable[[Item], object]) -> Json:
    start = paging.position_of(body.get("nextToken")) or 0
    return paged(enumerate(items[start:], start), body, key, render)


def paged(
    items: Iterable[tuple[int, Item]], body: Json, key: str, render: Callable[[Item], object], most: int = _MAX_PAGE
) -> Json:
    size = body.get("maxResults", most)
    require(size >= 1, "maxResults must be at least 1.")
    taken, token = paging.page(items, min(size, most))
    return {key: [render(item) for item in taken], **({"nextToken": token} if token else {})}
