"""Runs a command as if batchsim were not in between: its signals, open files and exit code pass through."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Self

_PASSED_ON = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
_TYPED = (signal.SIGINT, signal.SIGQUIT)
_LOOK_SECONDS = 0.05

# A shell's exit codes.
_CANNOT_RUN, _NOT_FOUND, _KILLED_BY = 126, 127, 128


class Supervisor:
    """Inside its `with` block no signal ends batchsim, so the block always cleans up."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []
        self._handlers = ExitStack()

    def __enter__(self) -> Self:
        for number in _PASSED_ON:
            if signal.getsignal(number) != signal.SIG_IGN:  # Under nohup, say, the command must ignore it too.
                self._handlers.callback(signal.signal, number, signal.signal(number, self._pass_on))
        return self

    def __exit__(self, *_: object) -> None:
        self._handlers.close()

    def run(self, command: Sequence[str], environment: Mapping[str, str], say: Callable[[str], None]) -> int:
        if self._early:
            return _KILLED_BY + self._early[0]
        try:
            self._process = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            say(f"cannot run {command[0]}: {error.strerror}")
            return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN
        for number in self._early:
            self._process.send_signal(number)
        # Python runs handlers only in this thread, and a signal that lands on another would not end a plain `wait`.
        while (code := self._process.poll()) is None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_LOOK_SECONDS)
        return code if code >= 0 else _KILLED_BY - code

    def _pass_on(self, number: int, _: object) -> None:
        if self._process is None:
            self._early.append(number)
        # The terminal sends Ctrl-C to the command as well, and many programs take a second one for "quit at once".
        elif not (number in _TYPED and _has_the_terminal()):
            self._process.send_signal(number)


def _has_the_terminal() -> bool:
    for descriptor in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
