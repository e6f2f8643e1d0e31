"""Who is calling, read from the SigV4 credential scope. Signatures are not checked."""

import re
from functools import lru_cache
from typing import NamedTuple

from batchsim.wire.http import Request

DEFAULT_ACCOUNT = "123456789012"
DEFAULT_REGION = "us-east-1"

_SCOPE = re.compile(r"Credential=([^/]*)/\d{8}/([a-z0-9-]{1,40})/([\w-]{1,60})/")


class Caller(NamedTuple):
    account: str
    region: str
    service: str | None
    """None for an unsigned request."""


def caller_of(request: Request) -> Caller:
    return _parse(request.headers.get("authorization", "").partition(",")[0])


@lru_cache(maxsize=256)
def _parse(credential: str) -> Caller:
    found = _SCOPE.search(credential)
    if not found:
        return Caller(DEFAULT_ACCOUNT, DEFAULT_REGION, None)
    key_id, region, service = found.groups()
    return Caller(key_id if re.fullmatch("[0-9]{12}", key_id) else DEFAULT_ACCOUNT, region, service)
