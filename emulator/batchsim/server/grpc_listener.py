"""The gRPC port. grpcio is loaded when one is opened, and protobuf only by the first call."""

from typing import TYPE_CHECKING, cast

from batchsim.server.engine import Engine
from batchsim.wire.calls import Answer

if TYPE_CHECKING:
    from batchsim.google.cloud import Google


def answer(engine: Engine, method: str, payload: bytes) -> Answer[bytes]:
    """One call, such as `/google.cloud.batch.v1.BatchService/GetJob`. An error's code is the name of a gRPC status."""
    return engine.perform("google", lambda cloud: cast("Google", cloud).route_rpc(method, payload))


class GrpcListener:
    """Listens on `bound`, which a client on this machine reaches as `host`. Both are written as in a URL."""

    def __init__(self, engine: Engine, bound: str, host: str, port: int) -> None:
        from batchsim.server.grpc_service import new_server

        self._server = new_server(engine)
        self.port = self._server.add_insecure_port(f"{bound}:{port}")
        self.address = f"{host}:{self.port}"
        """What to give `grpc.insecure_channel`."""
        self._server.start()

    def close(self) -> None:
        self._server.stop(grace=None).wait()
