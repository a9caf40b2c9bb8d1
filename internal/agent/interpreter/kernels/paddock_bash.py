"""Runs cells in one bash, which keeps its variables, functions and directory between them."""

from __future__ import annotations

import codecs
import fcntl
import itertools
import os
import re
import select
import shlex
import signal
import subprocess
import sys

from paddock_channel import Cell, Channel

# The most that a pipe holds, so that one read takes all that a finished cell has left.
PIPE_BYTES = 1 << 20

# A cell is sourced, so that an interrupt can leave it and spare the shell. Each interrupt leaves
# one function, and the agent repeats them.
LOOP = """
trap 'return 130 2>/dev/null' INT
while :; do
  IFS= builtin read -r -d '' -u {cells} _paddock_cell || {{ (($? > 128)) && continue; exit; }}
  builtin eval "$_paddock_cell" {cells}<&- {statuses}>&-
  builtin echo $? >&{statuses}
done
"""


def command(cell: Cell) -> bytes:
    """Returns what the shell evaluates for a cell."""
    if "\0" in cell["code"]:
        raise ValueError("bash cannot run code that holds NUL")
    for name in cell["env"]:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"bash cannot have a variable named {name!r}")
    env = "".join(f"{name}={shlex.quote(value)} " for name, value in cell["env"].items())
    return f"{env}source /dev/fd/63 63<<<{shlex.quote(cell['code'])}\0".encode()


def high_pipe() -> tuple[int, int]:
    """Returns a pipe whose numbers are clear of those that scripts pick for themselves."""
    low = os.pipe()
    read, write = (fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 240) for fd in low)
    for fd in low:
        os.close(fd)
    return read, write


class Shell:
    """A bash, and the pipes to it."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        cells, our_cells = high_pipe()
        self.statuses, statuses = high_pipe()
        (stdout, its_stdout), (stderr, its_stderr) = os.pipe(), os.pipe()
        self.process = subprocess.Popen(
            ["bash", "-c", LOOP.format(cells=cells, statuses=statuses), "bash"],
            stdout=its_stdout,
            stderr=its_stderr,
            pass_fds=(cells, statuses),
        )
        for fd in (cells, statuses, its_stdout, its_stderr):
            os.close(fd)
        self.cells = os.fdopen(our_cells, "wb")
        decoder = codecs.getincrementaldecoder("utf-8")
        self.streams = {stdout: ("stdout", decoder("replace")), stderr: ("stderr", decoder("replace"))}

    def next_cell(self) -> Cell:
        """Waits for a cell. Until then it drops what background jobs print."""
        cells = self.channel.cells.fileno()
        while cells not in (ready := select.select([cells, *self.streams], [], [])[0]):
            for fd in ready:
                self.read(fd)
        return self.channel.receive()

    def run(self, cell: Cell) -> int:
        """Returns a cell's exit status. If the shell ends, so does this process."""
        self.cells.write(command(cell))
        self.cells.flush()
        while self.statuses not in self.forward(None, self.statuses):
            pass
        status = os.read(self.statuses, 16)
        self.forward(0)
        if not status:
            sys.exit(self.process.wait())
        return int(status)

    def forward(self, timeout: float | None, *others: int) -> list[int]:
        """Sends on the output that there is, and returns whatever was ready to be read."""
        ready = select.select([*self.streams, *others], [], [], timeout)[0]
        for fd in ready:
            if fd in self.streams:
                self.channel.output(*self.read(fd))
        return ready

    def read(self, fd: int) -> tuple[str, str]:
        """Returns a stream's name and its next text."""
        name, decoder = self.streams[fd]
        if not (chunk := os.read(fd, PIPE_BYTES)):
            del self.streams[fd]
        return name, decoder.decode(chunk)


def main() -> None:
    """Serves until a cell ends the shell."""
    # Interrupts go to the whole group. Unlike an ignored signal, a handled one is not inherited.
    signal.signal(signal.SIGINT, lambda *_: None)
    channel = Channel()
    shell = Shell(channel)
    for count in itertools.count(1):
        channel.ready()
        cell = shell.next_cell()
        channel.send("number_of_executions", execution_count=count)
        try:
            if status := shell.run(cell):
                channel.send("error", name="ExitStatus", value=str(status), traceback=f"exit status {status}")
        except ValueError as error:
            channel.send("error", name="ValueError", value=str(error), traceback="")
