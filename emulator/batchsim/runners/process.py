"""Runs a job's command as a local process."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from batchsim.runners.task import LOOK_SECONDS, Task

MAX_LINE_BYTES = 16 * 1024
CANNOT_START = 127

_INHERITED = ("PATH", "LANG", "LC_ALL", "TZ")


def run_process(endpoints: Mapping[str, str], task: Task) -> int:
    """With a home of its own and next to nothing inherited, the process finds none of the user's credentials."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    variables = {**inherited, "HOME": str(task.folder), "TMPDIR": str(task.folder), **endpoints, **task.environment}
    return supervise(argv_of(task, task.folder), variables, task)


def argv_of(task: Task, folder_as_seen: Path) -> list[str]:
    """The job's words as they are. A script goes to a file, for the interpreter that the job chose."""
    script = task.program.script
    if script is None:
        return list(task.program.argv)
    with tempfile.NamedTemporaryFile("wb", dir=task.folder, prefix=".script-", delete=False) as file:
        file.write(script.encode())
    interpreter = script[2:].partition("\n")[0].strip().split(None, 1) if script.startswith("#!") else []
    return [*(interpreter or ["/bin/sh"]), str(folder_as_seen / Path(file.name).name)]


def supervise(argv: Sequence[str], variables: Mapping[str, str] | None, task: Task) -> int:
    """Runs a process group to its end, passing its output to the log, and leaves none of it behind."""
    if not argv:
        task.log("batchsim: the job has no command, and a local process has no image to take one from.", stderr=True)
        return CANNOT_START
    try:
        process = subprocess.Popen(
            argv,
            cwd=task.folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        task.log(f"batchsim: cannot start the command: {error}", stderr=True)
        return CANNOT_START
    readers = [
        threading.Thread(target=_read, args=(pipe, pipe is process.stderr, task), name="batchsim-output", daemon=True)
        for pipe in (process.stdout, process.stderr)
    ]
    for reader in readers:
        reader.start()
    for asked, number in ((task.stopped, signal.SIGTERM), (task.killed, signal.SIGKILL)):
        while process.poll() is None and not asked.wait(LOOK_SECONDS):
            pass
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
    status = process.wait()
    for reader in readers:
        reader.join(0.2)  # A process that left the group may keep the pipe open.
    return status if status >= 0 else 128 - status


def _read(pipe: IO[bytes], stderr: bool, task: Task) -> None:
    with pipe:
        while line := pipe.readline(MAX_LINE_BYTES):
            task.write(line.decode(errors="replace").rstrip("\r\n"), stderr)
