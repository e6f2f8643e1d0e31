"""The pytest plugin. Merely having it installed loads nothing else."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from batchsim.testing.emulator import Emulator


@pytest.fixture
def batchsim() -> Iterator["Emulator"]:
    from batchsim.testing.emulator import Emulator

    with Emulator() as emulator:
        yield emulator
