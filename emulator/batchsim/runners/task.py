"""What a runner is given."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from batchsim.scenario.commands import Program

GRACE_SECONDS = 5.0
"""From SIGTERM to SIGKILL."""
LOOK_SECONDS = 0.01
"""How often a runner looks whether it should stop."""


@dataclass(frozen=True, eq=False)
class Task:
    """One piece of real work. A rule's Python function receives this."""

    job_id: str
    name: str
    index: int | None
    """Of an array child, a task or a node."""
    attempt: int
    """From 1."""
    environment: Mapping[str, str]
    """The job's variables, with `AWS_BATCH_*` or `BATCH_*`."""
    region: str
    program: Program
    folder: Path
    """Scratch space, shared by the attempt's runnables and removed after it."""
    write: Callable[[str, bool], None]
    stopped: threading.Event = field(default_factory=threading.Event)
    """Set when the attempt is terminated, times out or loses its host."""
    killed: threading.Event = field(default_factory=threading.Event)
    """Set when the emulator will wait no longer."""

    @property
    def command(self) -> list[str]:
        return list(self.program.argv) if self.program.script is None else [self.program.script]

    def log(self, text: str, stderr: bool = False) -> None:
        """Adds to the attempt's log at once."""
        for line in text.splitlines() or [""]:
            self.write(line, stderr)


Run = Callable[[Task], int]
"""The one interface of a runner: do the work in this thread, heed `stopped` and `killed`, return the exit code."""
