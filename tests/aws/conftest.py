import pytest

from tests.aws.support import Client, checked_client


@pytest.fixture
def batch(server):
    return checked_client("batch", server.url)


@pytest.fixture
def aws(engine, batch, control):
    return Client(engine, batch, control)
