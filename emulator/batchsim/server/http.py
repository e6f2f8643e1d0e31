"""The HTTP listener. granian calls its embedded mode experimental, so all use of granian stays in this file."""

import asyncio
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from granian.constants import HTTPModes
from granian.net import SocketHolder  # type: ignore[attr-defined]
from granian.rsgi import RSGIProtocolClosed, RSGIReadError
from granian.server.embed.asyncio import Server

from batchsim.server.gateway import Gateway
from batchsim.wire.http import MAX_BODY_BYTES, Request, Response

if TYPE_CHECKING:
    from batchsim.server.app import App

Result = TypeVar("Result")

_MAX_CONNECTIONS = 8192
_LOCK_SECONDS = 0.01
_CLOSING_SECONDS = 0.3
# granian would otherwise replace the logging set-up of the process that embeds it.
_KEEP_LOGGING = {"incremental": True, "handlers": {}, "loggers": {}}


class HttpListener(Server):
    """Serves on a socket of ours, because granian's own would share a busy port instead of failing."""

    def __init__(self, gateway: Gateway, listening: socket.socket) -> None:
        super().__init__(
            self._answer,
            http=HTTPModes.http1,
            websockets=False,
            backlog=_MAX_CONNECTIONS,
            log_enabled=False,
            log_dictconfig=_KEEP_LOGGING,
        )
        self._gateway = gateway
        self._listening = listening
        self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._run, name="batchsim-http", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stops accepting. Connections that are half sent are not waited for."""
        self._loop.call_soon_threadsafe(self.stop)
        self._thread.join(_CLOSING_SECONDS)
        give_up_at = time.perf_counter() + _CLOSING_SECONDS
        # One of granian's threads may still be returning from its last call into Python. Were the interpreter to
        # end meanwhile, the process would abort.
        while _foreign_threads() and time.perf_counter() < give_up_at:
            threading.Event().wait(0.001)  # Not `time.sleep`, which a test may be skipping.

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self.serve())

    def _init_shared_socket(self) -> None:
        holder: Any = SocketHolder  # Its stub lacks the constructor that granian's own pickling uses.
        self._ssp, self._shd = None, holder(self._listening.detach(), False, _MAX_CONNECTIONS)

    @cached_property
    def _app(self) -> "App":
        from batchsim.server.app import App  # Flask takes longer to import than everything else together.

        return App(self._gateway)

    async def _answer(self, scope: Any, protocol: Any) -> None:
        headers = scope.headers
        try:
            small = int(headers.get("content-length", MAX_BODY_BYTES)) < MAX_BODY_BYTES
            body = await (protocol.read() if small else _read_up_to_limit(protocol))
        except (RSGIProtocolClosed, RSGIReadError):
            return
        request = Request(scope.method, scope.path, scope.query_string, headers, body)
        lock = self._gateway.engine.lock
        # During a long move of the clock, waiting here would hold up the health check as well.
        if lock.acquire(timeout=_LOCK_SECONDS):
            try:
                found = self._gateway.answer(request)
            finally:
                lock.release()
        else:
            found = await _in_thread(lambda: self._gateway.answer(request))
        response = found or await _in_thread(lambda: self._app.control(request))
        if response.delay_ms:
            await asyncio.sleep(response.delay_ms / 1000)
        answer: Response = await _in_thread(response.deferred) if response.deferred else response
        with suppress(RSGIProtocolClosed):
            if response.dropped:
                protocol.writer(answer.status, answer.headers).abort()
            else:
                protocol.write_bytes(answer.status, answer.headers, answer.body)


async def _in_thread(call: Callable[[], Result]) -> Result:
    """A thread of its own: in a pool, a few calls that wait would hold up the rest, and the exit of the process."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="batchsim-call", daemon=True).start()
    return await asyncio.wrap_future(future)


def _foreign_threads() -> set[int]:
    """Threads that are running Python code, but that Python did not start."""
    return sys._current_frames().keys() - {thread.ident for thread in threading.enumerate()}


async def _read_up_to_limit(protocol: Any) -> bytes:
    body = bytearray()
    async for chunk in protocol.reader():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            break
    return bytes(body)
