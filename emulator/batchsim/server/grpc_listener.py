"""The gRPC port. It is open from the start, but grpcio is loaded only when a client connects.

grpcio cannot adopt a socket. So ours holds the port until then and is exchanged for grpcio's, and the connections
that arrived before the exchange are relayed to it.
"""

import selectors
import socket
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from batchsim.server.engine import Engine
from batchsim.wire.calls import Answer

if TYPE_CHECKING:
    import grpc

    from batchsim.google.cloud import Google

_RELAY_BYTES = 256 * 1024


def answer(engine: Engine, method: str, payload: bytes) -> Answer[bytes]:
    """One call, such as `/google.cloud.batch.v1.BatchService/GetJob`. An error's code is the name of a gRPC status."""
    return engine.perform("google", lambda cloud: cast("Google", cloud).route_rpc(method, payload))


class GrpcListener:
    def __init__(self, engine: Engine, listening: socket.socket, host: str) -> None:
        self.port: int = listening.getsockname()[1]
        self.address = f"{host}:{self.port}"
        """What to give `grpc.insecure_channel`."""
        self._engine = engine
        self._listening = listening
        self._host = host.strip("[]")
        self._server: grpc.Server | None = None
        self._closed = False
        self._bell, bell_rope = socket.socketpair()
        self._thread = threading.Thread(target=self._wait, args=(bell_rope,), name="batchsim-grpc", daemon=True)
        self._thread.start()

    def start(self) -> None:
        """Loads grpcio now, which spares the first client the relay."""
        self._bell.close()
        self._thread.join()

    def close(self) -> None:
        self._closed = True
        self.start()
        if self._server:
            self._server.stop(grace=None).wait()

    def _wait(self, bell_rope: socket.socket) -> None:
        with self._listening, bell_rope, selectors.DefaultSelector() as selector:
            selector.register(self._listening, selectors.EVENT_READ)
            selector.register(bell_rope, selectors.EVENT_READ)
            selector.select()
            if not self._closed:
                self._hand_over()

    def _hand_over(self) -> None:
        from batchsim.server.grpc_service import new_server

        server, listening, early = new_server(self._engine), self._listening, []
        bound = listening.getsockname()[0]
        listening.setblocking(False)
        with listening, suppress(BlockingIOError):
            while True:
                early.append(listening.accept()[0])
        server.add_insecure_port(f"[{bound}]:{self.port}" if ":" in bound else f"{bound}:{self.port}")
        server.start()
        self._server = server
        for client in early:
            upstream = socket.create_connection((self._host, self.port))
            for ends in ((client, upstream), (upstream, client)):
                threading.Thread(target=_relay, args=ends, name="batchsim-grpc-relay", daemon=True).start()


def _relay(source: socket.socket, sink: socket.socket) -> None:
    with source:
        with suppress(OSError):
            source.setblocking(True)
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(_RELAY_BYTES):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
