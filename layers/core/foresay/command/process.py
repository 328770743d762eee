"""A bot's process: starting it, keeping the end of its output, and ending all that it started."""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

from foresay.runtime.threads import spawn

MAX_OUTPUT_BYTES = 50_000_000
_KEPT_BYTES = 1_000_000
_LAUNCHER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("launcher.py")))
_running: set["Program"] = set()


@cache
def can_isolate() -> bool:
    """Say whether this system lets a program be given a network of its own."""
    return sys.platform == "linux" and not subprocess.run([*_LAUNCHER, "try"], capture_output=True).returncode


class Program:
    """A process that waits to be told its command. `port` is where the gateway is to listen for it."""

    def __init__(self, folder: Path, stdin: IO[bytes], *, isolated: bool) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*_LAUNCHER, "isolated" if isolated else "shared", str(theirs.fileno())],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env={},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        _running.add(self)
        self.stdout, self.stderr, self.written = bytearray(), bytearray(), 0
        self._readers = [
            spawn(self._keep, self._process.stdout, self.stdout),
            spawn(self._keep, self._process.stderr, self.stderr),
        ]
        self.ended = spawn(self._process.wait)
        self.port = socket.socket(fileno=socket.recv_fds(self._channel, 16, 1)[1][0])

    def begin(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Have the process become this command."""
        with self._channel:
            self._channel.sendall(json.dumps([command, environment]).encode())

    def end(self) -> None:
        """Kill its whole process group, and read what is left of its output."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        _running.discard(self)
        # A child that left the group may hold the pipes open for good.
        wait(self._readers, timeout=1)
        wait([self.ended], timeout=1)

    def _keep(self, pipe: IO[bytes] | None, tail: bytearray) -> None:
        assert pipe
        with pipe:
            while self.written <= MAX_OUTPUT_BYTES and (chunk := os.read(pipe.fileno(), 65_536)):
                self.written += len(chunk)
                tail += chunk
                del tail[:-_KEPT_BYTES]


@atexit.register
def _end_all() -> None:
    for program in list(_running):
        program.end()
