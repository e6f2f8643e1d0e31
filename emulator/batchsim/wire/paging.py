"""Page tokens that hold a position, so that a page costs the same however many came before it."""

import base64
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")

_PREFIX = b"page:"


class BadToken(ValueError):
    pass


def token_for(position: int) -> str:
    return base64.urlsafe_b64encode(_PREFIX + position.to_bytes(7)).decode()


def position_of(token: str | None) -> int | None:
    """None for a first page."""
    if not token:
        return None
    try:
        raw = base64.urlsafe_b64decode(token)
    except ValueError:
        raise BadToken(token) from None
    position = int.from_bytes(raw[-7:])
    if token != token_for(position):
        raise BadToken(token)
    return position


def page(items: Iterable[tuple[int, Item]], size: int) -> tuple[list[Item], str | None]:
    """Takes one page of (position, item) pairs. The token holds the position of the first item left over."""
    taken = list(islice(items, size + 1))
    return [item for _, item in taken[:size]], token_for(taken[size][0]) if len(taken) > size else None
