"""A kernel's link to the agent.

Each line of standard input is a cell, as JSON. Each line of standard output is an event, in the
form that E2B's SDK reads. An empty line says that the kernel is ready for a cell.
"""

from __future__ import annotations

import json
import os
import time
from typing import TypedDict


class Cell(TypedDict):
    """Code, and the environment variables that hold while it runs."""

    code: str
    env: dict[str, str]


class Channel:
    """Takes the standard streams for itself, so that no cell can disturb them."""

    def __init__(self) -> None:
        self.cells = os.fdopen(os.dup(0), "rb")
        self._events = os.fdopen(os.dup(1), "wb")
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 0)
        os.dup2(null, 1)
        os.close(null)

    def receive(self) -> Cell:
        """Waits for the next cell."""
        cell: Cell = json.loads(self.cells.readline())
        return cell

    def ready(self) -> None:
        """Ends the current cell's events."""
        self._write("")

    def send(self, kind: str, **fields: object) -> None:
        """Sends one event."""
        self._write(json.dumps({**fields, "type": kind}))

    def output(self, stream: str, text: str) -> None:
        """Sends what a cell wrote to stdout or stderr."""
        if text:
            self.send(stream, text=text, timestamp=time.time_ns())

    def _write(self, line: str) -> None:
        self._events.write(line.encode() + b"\n")
        self._events.flush()
