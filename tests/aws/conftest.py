from functools import cache

import pytest

from tests.aws.support import Client, check_answer
from tests.support import aws_client


@cache
def _checked_client(url):
    client = aws_client.__wrapped__("batch", url)
    client.meta.events.register("after-call.batch", check_answer)
    return client


@pytest.fixture
def batch(server):
    """A boto3 client whose every answer is checked against botocore's output shape."""
    return _checked_client(server.url)


@pytest.fixture
def aws(engine, batch, control):
    return Client(engine, batch, control)
