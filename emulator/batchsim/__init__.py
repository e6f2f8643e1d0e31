"""An emulator of AWS Batch, Google Batch and Oracle Autonomous Linux jobs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from batchsim.scenario.errors import ScenarioError
    from batchsim.server.routes import ControlError
    from batchsim.testing.emulator import Emulator

__all__ = ["ControlError", "Emulator", "ScenarioError"]

# Imported on first use, so that the command line and the pytest plugin load only what they need.
_HOMES = {
    "ControlError": "server.routes",
    "Emulator": "testing.emulator",
    "ScenarioError": "scenario.errors",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'batchsim' has no attribute '{name}'")
    return getattr(import_module(f"batchsim.{_HOMES[name]}"), name)
