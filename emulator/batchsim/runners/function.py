"""Runs a rule's Python function."""

import threading
import traceback

from batchsim.runners.task import LOOK_SECONDS, Task
from batchsim.scenario.rules import Function

_KILLED = 137


def run_function(function: Function, failures: list[BaseException], task: Task) -> int:
    """A thread cannot be killed, so the function gets one of its own that can be left behind."""
    exit_codes: list[int] = []
    thread = threading.Thread(
        target=lambda: exit_codes.append(_call(function, failures, task)), name="batchsim-function", daemon=True
    )
    thread.start()
    while thread.is_alive() and not task.killed.is_set():
        thread.join(LOOK_SECONDS)
    return exit_codes[0] if exit_codes else _KILLED


def _call(function: Function, failures: list[BaseException], task: Task) -> int:
    try:
        exit_code, lines = _unpack(function(task))
    except BaseException as error:  # pytest's own failures are not Exceptions.
        error.add_note(f'Raised by the function of job "{task.name}" ({task.job_id}), attempt {task.attempt}.')
        failures.append(error)
        task.log(traceback.format_exc(), stderr=True)
        return 1
    for line in lines:
        task.log(str(line))
    return exit_code


def _unpack(result: object) -> tuple[int, list[object]]:
    match result:
        case None:
            return 0, []
        case int(exit_code) if 0 <= exit_code <= 255:
            return int(exit_code), []
        case (int() as exit_code, [*lines]):
            return _unpack(exit_code)[0], lines
    raise TypeError(f"a job's function returns an exit code (0 to 255), (exit code, lines) or None, not {result!r:.80}")
