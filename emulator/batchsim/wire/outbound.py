"""The only way out of the process: to an address that the person who started the emulator named."""

from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from batchsim.wire.http import Response

TIMEOUT_SECONDS = 60


def check_url(url: str, option: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.username:
        raise ValueError(f"{option} must be a URL such as http://127.0.0.1:5000, with no user name.")
    if not all("!" <= letter <= "~" for letter in url):
        raise ValueError(f"{option} must have its spaces and non-ASCII characters percent-encoded.")


def send(url: str, method: str, headers: Mapping[str, str], body: bytes | None, target: str | None = None) -> Response:
    """Ignores proxy variables, follows no redirect, and raises OSError. `target` replaces the URL's path and query."""
    parts = urlsplit(url)
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    try:
        with closing(kind(parts.netloc, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request(method, target or parts._replace(scheme="", netloc="").geturl() or "/", body, headers)
            answer = connection.getresponse()
            return Response(answer.status, answer.getheaders(), answer.read())
    except HTTPException as error:
        raise OSError(f"{type(error).__name__} from {parts.netloc}") from error


def aws_authorization(key_id: str, region: str, service: str) -> str:
    """A header that says who is calling what, with no real signature. Emulators read only that much of it."""
    scope = f"{key_id}/20000101/{region}/{service}/aws4_request"
    return f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"
