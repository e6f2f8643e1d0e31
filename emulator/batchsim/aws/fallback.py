"""Hands a call that batchsim does not serve to the emulator that `--aws-fallback` names."""

import http.client
import re
from contextlib import closing
from urllib.parse import quote, urlsplit

from batchsim.aws.protocols import refusal
from batchsim.wire.calls import ApiError
from batchsim.wire.http import Request, Response

_TIMEOUT_SECONDS = 120
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "transfer-encoding", "upgrade"}
)
_NOT_SENT = _HOP_BY_HOP | {"host", "expect", "content-length"}
_BUCKET_HOST = re.compile(r"([a-z0-9.-]+)\.localhost(:[0-9]+)?")


def forward(url: str, token: str | None, request: Request, service: str, request_id: str) -> Response:
    """`http.client` reads no proxy variable and follows no redirect, so only `url` is ever contacted."""
    target = urlsplit(url)
    kind = http.client.HTTPSConnection if target.scheme == "https" else http.client.HTTPConnection
    path, headers = target.path.rstrip("/") + _path(request, service), _headers(request, token)
    query = "&".join(part for part in request.query.split("&") if not token or token not in part)
    try:
        with closing(kind(target.hostname or "", target.port, timeout=_TIMEOUT_SECONDS)) as connection:
            connection.request(request.method, f"{path}?{query}" if query else path, request.body or None, headers)
            answer = connection.getresponse()
            kept = [(name.lower(), value) for name, value in answer.getheaders() if name.lower() not in _HOP_BY_HOP]
            return Response(answer.status, kept, answer.read())
    except (OSError, ValueError, http.client.HTTPException) as error:
        message = f"batchsim got no answer from its AWS fallback ({type(error).__name__}). Is it running?"
        return refusal(request, service, ApiError(502, "BadGateway", message), request_id)


def _path(request: Request, service: str) -> str:
    # The Host header is replaced, so a bucket that it names moves into the path.
    bucket = _BUCKET_HOST.fullmatch(request.headers.get("host", "")) if service == "s3" else None
    return (f"/{bucket[1]}/" if bucket else "/") + quote(request.path.removeprefix("/"))


def _headers(request: Request, token: str | None) -> dict[str, str]:
    headers = {name.lower(): value for name, value in request.headers.items() if name.lower() not in _NOT_SENT}
    if token is None:
        return headers
    # Any other form of authorization is a way of showing the token.
    if not headers.get("authorization", "").startswith("AWS"):
        headers.pop("authorization", None)
    return {name: value for name, value in headers.items() if token not in value}
