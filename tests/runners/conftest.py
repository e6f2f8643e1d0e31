import pytest

from tests.runners.support import Executing


@pytest.fixture
def real():
    executing = Executing()
    yield executing
    executing.close()
