"""OCI's refusals. None of these codes makes the SDK retry."""

from batchsim.oci import guesses
from batchsim.wire.calls import ApiError


class Invalid(ApiError):
    def __init__(self, message: str, code: str = "InvalidParameter") -> None:
        super().__init__(400, code, message)


class Conflict(ApiError):
    def __init__(self, message: str, code: str = "Conflict") -> None:
        super().__init__(409, code, message)


def unknown(ocid: str, place: str | None = None, hint: str = "") -> ApiError:
    """An OCID that names nothing: in the path or the query, or else at a `place` in the body."""
    if place is None:
        return ApiError(404, "NotAuthorizedOrNotFound", guesses.NOT_FOUND.format(ocid[:255]) + hint)
    return Invalid(guesses.UNKNOWN_RELATED.format(place, ocid[:255]) + hint, "RelatedResourceNotAuthorizedOrNotFound")


def require(condition: object, message: str) -> None:
    if not condition:
        raise Invalid(message)
