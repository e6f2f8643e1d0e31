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

    def rows(self, descending: bool = False) -> Iterator[Row]:
        found = self._table.select(self.conditions, self.within, descending)
        return (row for row in found if all(test(row) for test in self.tests))

    def reply(self, view: Callable[[Row], Json]) -> Reply:
        query, rows = self._asked.query, self._table.rows
        by_name, start = query.get("sortBy") == "displayName", start_of_page(query, len(rows))
        descending = query.get("sortOrder", "ASC" if by_name else "DESC") == "DESC"
        found: Iterable[Row]
        if by_name:
            found = sorted(self.rows(), key=_by_name, reverse=descending)
            if start is not None:
                first = _by_name(rows[start])
                found = (row for row in found if (_by_name(row) <= first if descending else _by_name(row) >= first))
        else:
            if start is not None:
                low, high = self.within.start, self.within.stop
                self.within = range(low, min(high, start + 1)) if descending else range(max(low, start), high)
            found = self.rows(descending)
        return page(query, ((row.serial, row) for row in found), view)


def start_of_page(query: Json, positions: int) -> int | None:
    """None for a first page."""
    start = paging.position_of(query.get("page"))
    require(start is None or start < positions, guesses.BAD_PAGE)
    return start


def page(query: Json, items: Iterable[tuple[int, paging.Item]], view: Callable[[paging.Item], Json]) -> Reply:
    taken, token = paging.page(items, query.get("limit", guesses.DEFAULT_PAGE))
    return Reply(200, {"items": [view(item) for item in taken]}, {"opc-next-page": token} if token else {})


def _by_name(row: Row) -> tuple[str, int]:
    return row.name, row.serial
