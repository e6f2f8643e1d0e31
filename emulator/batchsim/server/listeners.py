"""An engine's open ports."""

import socket

from batchsim.server.engine import Engine
from batchsim.server.gateway import LOOPBACK, Gateway
from batchsim.server.http import HttpListener


class Listeners:
    """Serves until `close`. A port of 0 picks a free one; a busy port raises OSError."""

    def __init__(self, engine: Engine, host: str = "127.0.0.1", port: int = 0) -> None:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        address, self.port = listening.getsockname()[:2]
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        self.host = f"[{reachable}]" if ":" in reachable else reachable
        self.url = engine.url = f"http://{self.host}:{self.port}"
        self._http = HttpListener(Gateway(engine, loopback=bool(LOOPBACK.fullmatch(address))), listening)

    def close(self) -> None:
        self._http.close()
