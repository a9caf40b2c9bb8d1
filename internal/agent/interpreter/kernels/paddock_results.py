"""Turns Jupyter's messages into the events of E2B's SDK."""

from __future__ import annotations

import json
import re
from typing import Any

from paddock_channel import Channel

TABLE = "application/vnd.paddock.table+json"
MAX_TABLE_CELLS = 100_000

FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    TABLE: "data",
}
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")


def forward(channel: Channel, kind: str, content: dict[str, Any]) -> None:
    """Sends the event that a message stands for, if any."""
    if kind == "stream":
        channel.output(content["name"], content["text"])
    elif kind == "execute_input":
        channel.send("number_of_executions", execution_count=content["execution_count"])
    elif kind in ("execute_result", "display_data", "update_display_data"):
        channel.send("result", is_main_result=kind == "execute_result", **result(content["data"]))
    elif kind == "error":
        traceback = COLOUR.sub("", "\n".join(content["traceback"]))
        channel.send("error", name=content["ename"], value=content["evalue"], traceback=traceback)


def result(bundle: dict[str, Any]) -> dict[str, object]:
    """Names each format as the SDK does. Those that it does not know go under "extra"."""
    fields = {FIELDS[mime]: value for mime, value in bundle.items() if mime in FIELDS}
    if extra := {mime: value for mime, value in bundle.items() if mime not in FIELDS}:
        fields["extra"] = extra
    # The SDK's users expect a string without its quotes.
    if QUOTED.fullmatch(fields.get("text", "")):
        fields["text"] = fields["text"][1:-1]
    return fields


def as_json(value: object) -> object:
    """Returns a list or a dict as JSON would have it, or None if JSON cannot hold it."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        return None


def as_table(frame: Any) -> dict[str, object] | None:
    """Returns the columns of a pandas DataFrame, unless it is large."""
    if frame.size > MAX_TABLE_CELLS:
        return None
    return {
        str(name): json.loads(column.to_json(orient="values", date_format="iso", default_handler=str))
        for name, column in frame.items()
    }
