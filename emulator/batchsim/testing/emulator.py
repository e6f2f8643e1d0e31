"""An emulator for the length of a `with` block."""

from typing import Self

from batchsim.scenario.files import Source
from batchsim.scenario.model import Scenario
from batchsim.server.controls import Controls
from batchsim.server.engine import Engine
from batchsim.server.listeners import Listeners


class Emulator:
    def __init__(self, scenario: Source | None = None) -> None:
        self._engine = Engine(Scenario.read(scenario))
        self.control = Controls(self._engine)

    def __enter__(self) -> Self:
        self._listeners = Listeners(self._engine)
        self.url = self._listeners.url
        return self

    def __exit__(self, *_: object) -> None:
        self._listeners.close()
        self._engine.close()
