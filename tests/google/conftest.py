import pytest
from google.cloud import batch_v1alpha

from tests.google.support import Rest, batch_client
from tests.support import load

TRANSPORTS = ("grpc", "async", "rest")


@pytest.fixture(params=TRANSPORTS)
def client(request, server):
    yield from batch_client(server, request.param)


@pytest.fixture(params=TRANSPORTS)
def alpha_client(request, server):
    yield from batch_client(server, request.param, batch_v1alpha)


@pytest.fixture
def api(engine):
    """On a manual clock that starts at midnight."""
    load(engine, clock="manual", start_time="2030-01-01T00:00:00Z")
    return Rest(engine)


@pytest.fixture
def alpha(api):
    return Rest(api.engine, "v1alpha")
