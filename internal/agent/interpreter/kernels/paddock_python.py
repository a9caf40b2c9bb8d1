"""Runs an IPython kernel, and its one client on a thread beside it, which saves a process."""

from __future__ import annotations

import contextlib
import os
import random
import secrets
import socket
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any

import zmq
from ipykernel.kernelapp import IPKernelApp
from IPython.core.formatters import JSONFormatter
from jupyter_client.session import Session

from paddock_channel import Cell, Channel
from paddock_results import TABLE, as_json, as_table, forward


class App(IPKernelApp):  # type: ignore[misc]
    """A kernel that needs no writable directory."""

    def write_connection_file(self, **_: object) -> None:
        """Does nothing, since the client is in this process."""


class Client:
    """Passes cells to the kernel, and their output back."""

    def __init__(self, app: App, channel: Channel) -> None:
        self.channel = channel
        self.hostname = socket.gethostname()
        self.session = Session(key=app.session.key)
        context = zmq.Context()
        self.shell = context.socket(zmq.DEALER)
        self.shell.connect(f"ipc://{app.ip}-{app.shell_port}")
        self.iopub = context.socket(zmq.SUB)
        self.iopub.rcvhwm = 0  # With a limit, a slow caller would lose output.
        self.iopub.subscribe(b"")
        self.iopub.connect(f"ipc://{app.ip}-{app.iopub_port}")

    def serve(self) -> None:
        """Runs cells for as long as the process lives."""
        try:
            # What the kernel publishes before it knows of the subscription is lost.
            while not self.iopub.poll(20):
                self.session.send(self.shell, "kernel_info_request")
            while True:
                self.channel.ready()
                self.run(self.next_cell())
        except Exception:  # noqa: BLE001 - without its client, the kernel would hang every caller.
            traceback.print_exc(file=sys.__stderr__)
            os._exit(1)

    def next_cell(self) -> Cell:
        """Waits for a cell. Until then it drops replies, and what other threads print."""
        cells = self.channel.cells.fileno()
        while cells not in (ready := zmq.select([cells, self.iopub, self.shell], [], [])[0]):
            for source in ready:
                source.recv_multipart()
        return self.channel.receive()

    def run(self, cell: Cell) -> None:
        """Runs a cell to its end."""
        if (hostname := socket.gethostname()) != self.hostname:
            self.hostname = hostname
            random.seed()  # This is a fork, and os.fork does the same for its child.
        content = {"code": cell["code"], "silent": False, "allow_stdin": False, "stop_on_error": False}
        with environment(cell["env"]):
            request = self.session.send(self.shell, "execute_request", content)["header"]["msg_id"]
            while True:
                _, message = self.session.recv(self.iopub, mode=0)
                if message["parent_header"].get("msg_id") != request:
                    continue
                if message["content"].get("execution_state") == "idle":
                    return
                forward(self.channel, message["msg_type"], message["content"])


@contextlib.contextmanager
def environment(env: dict[str, str]) -> Iterator[None]:
    """Sets variables, and puts back what was there."""
    before = {name: os.environ[name] for name in env if name in os.environ}
    os.environ.update(env)
    yield
    for name in env:
        os.environ.pop(name, None)
    os.environ.update(before)


def add_formats(display: Any) -> None:
    """Gives lists, dicts and DataFrames the structured forms that the SDK offers."""
    for kind in (list, dict):
        display.formatters["application/json"].for_type(kind, as_json)
    tables = display.formatters[TABLE] = JSONFormatter(parent=display, print_method="_repr_paddock_table_")
    for module in ("pandas", "pandas.core.frame"):  # Which one depends on the version.
        tables.for_type_by_name(module, "DataFrame", as_table)
    display.active_types = [*display.active_types, TABLE]


def main() -> None:
    """Serves until a cell ends the process."""
    channel = Channel()
    app = App.instance(transport="ipc", ip="@paddock-" + secrets.token_hex(16))
    app.shell_port, app.iopub_port, app.stdin_port, app.control_port, app.hb_port = range(1, 6)
    app.initialize(["--HistoryManager.hist_file=:memory:", "--IPCompleter.use_jedi=False"])
    app.shell.ask_exit = sys.exit  # Or exit() would end the kernel a moment later, in the next cell.
    add_formats(app.shell.display_formatter)
    threading.Thread(target=Client(app, channel).serve, name="paddock", daemon=True).start()
    app.start()
