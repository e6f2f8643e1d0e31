"""Filters, sort orders and pages, as all list calls have them."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic

from batchsim.oci import guesses
from batchsim.oci.errors import require
from batchsim.oci.operations import Asked, Reply
from batchsim.oci.table import Row, Serials, Table, among
from batchsim.wire import paging
from batchsim.wire.calls import Json

_NOT_FILTERS = ("limit", "page", "sortBy", "sortOrder", "compartmentIdInSubtree")


class Listing(Generic[Row]):
    """Applies each filter of the query through the table's index, except those that the caller handles itself."""

    def __init__(self, asked: Asked, table: Table[Row], *handled: str) -> None:
        self.conditions: list[list[Serials]] = []
        self.tests: list[Callable[[Row], object]] = []
        self.within = range(len(table.rows))
        self._asked = asked
        self._table = table
        for key, value in asked.query.items():
            if key not in _NOT_FILTERS and key not in handled:
                self.narrow(key, value if isinstance(value, list) else [value])

    def narrow(self, key: str, values: Iterable[Hashable]) -> None:
        query, tenancy = self._asked.query, self._asked.region.tenancy
        if key == "compartmentId":
            top = tenancy.compartment(query[key])
            values = [each.id for each in (tenancy.subtree(top) if query.get("compartmentIdInSubtree") else [top])]
        elif key == "displayNameContains":
            part, key = query[key].casefold(), "displayName"
            values = [name for name in self._table.index[key] if part in str(name).casefold()]
        lists = [self._table.serials(key.removesuffix("NotEqualTo"), value) for value in dict.fromkeys(values)]
        if key.endswith("NotEqualTo"):
            self.tests.append(lambda row: not among(lists, row.serial))
        else:
            self.conditions.append(lists)

    def rows(self, descending: bool = False, start: int | None = None, *more: list[Serials]) -> Iterator[Row]:
        """In order of creation, from the serial `start`, under any `more` conditions."""
        low, high = self.within.start, self.within.stop
        if start is not None:
            low, high = (low, min(high, start + 1)) if descending else (max(low, start), high)
        found = self._table.select([*self.conditions, *more], range(low, high), descending)
        return (row for row in found if all(test(row) for test in self.tests))

    def reply(self, view: Callable[[Row], Json]) -> Reply:
        query = self._asked.query
        by_name, start = query.get("sortBy") == "displayName", start_of_page(query, len(self._table.rows))
        descending = query.get("sortOrder", "ASC" if by_name else "DESC") == "DESC"
        found = self._by_name(descending, start) if by_name else self.rows(descending, start)
        return page(query, ((row.serial, row) for row in found), view)

    def _by_name(self, descending: bool, start: int | None) -> Iterator[Row]:
        first = None if start is None else self._table.rows[start].name
        for name in sorted(map(str, self._table.index["displayName"]), reverse=descending):
            if first is None or (name <= first if descending else name >= first):
                namesakes = [self._table.serials("displayName", name)]
                yield from self.rows(descending, start if name == first else None, namesakes)


def start_of_page(query: Json, positions: int) -> int | None:
    """None for a first page."""
    start = paging.position_of(query.get("page"))
    require(start is None or start < positions, guesses.BAD_PAGE)
    return start


def page(query: Json, items: Iterable[tuple[int, paging.Item]], view: Callable[[paging.Item], Json]) -> Reply:
    taken, token = paging.page(items, query.get("limit", guesses.DEFAULT_PAGE))
    return Reply(200, {"items": [view(item) for item in taken]}, {"opc-next-page": token} if token else {})
