"""Batch has one code for every mistake, ClientException; clients tell them apart by the text."""

from batchsim.wire.calls import ApiError


class Refused(ApiError):
    """A failed look-up or a conflict of state. Its text goes out as it is."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(status, "ClientException", message)


class Invalid(Refused):
    """A request that fails validation. Its text goes out wrapped, with the request id."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Invalid(message)
