import pytest

from tests.oci.estate import ESTATE, START
from tests.oci.support import Hub
from tests.support import load


@pytest.fixture
def hub(server, engine):
    """Clients of the small estate, under a manual clock."""
    load(engine, oci=ESTATE, clock="manual", start_time=START.isoformat())
    return Hub(server.url)


@pytest.fixture
def advance(control):
    return lambda by: control("advance", by=by)


@pytest.fixture
def settle(control):
    return lambda: control("settle")
