"""Reads the Python standard library's source into memory, then answers questions about it.

    python3 index.py             builds the index and leaves a server in the background
    curl localhost:8000/socket   asks which files mention the word "socket"

Nothing here knows about Paddock, and the index is never written to disk.
"""

import os
import re
import secrets
import sys
import sysconfig
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Index:
    """How often each word occurs in each Python file under a directory."""

    def __init__(self, root: Path) -> None:
        self.id = secrets.token_hex(
            4
        )  # A process that indexed again would have another.
        self.reads = 0
        self.answers = 0
        self.words: defaultdict[bytes, Counter[str]] = defaultdict(Counter)

        sys.addaudithook(self.count_read)
        for path in sorted(root.rglob("*.py")):
            if not path.is_symlink():
                name = str(path.relative_to(root))
                for word, count in Counter(
                    re.findall(rb"\w+", path.read_bytes())
                ).items():
                    self.words[word][name] = count

    def count_read(self, event: str, args: tuple[object, ...]) -> None:
        """Counts every source file that this process opens, now or later."""
        if event == "open" and str(args[0]).endswith(".py"):
            self.reads += 1

    def answer(self, word: str) -> str:
        """Says how many files mention a word, and which does so most."""
        self.answers += 1
        files = self.words.get(word.encode(), Counter())
        top = max(files, key=files.__getitem__, default="-")
        return (
            f"word={word} files={len(files)} top={top} "
            f"index={self.id} reads={self.reads} answers={self.answers}"
        )


def main() -> None:
    """Builds the index, reports it, and serves it from a background process."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"{index.answer(self.path[1:])}\n".encode())

    server = HTTPServer(("127.0.0.1", 8000), Handler)
    root = Path(sysconfig.get_path("stdlib"))
    index = Index(root)
    print(
        f"root={root} words={len(index.words)} index={index.id} reads={index.reads}",
        flush=True,
    )

    if os.fork():
        os._exit(0)
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)
    server.serve_forever()


if __name__ == "__main__":
    main()
