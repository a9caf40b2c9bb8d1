"""A sandbox that has been worked in: worked.py HEAP_MIB FILE_KIB. Nothing in it compresses."""

import http.server
import os
import sys
import zlib

MIB, FILES = 1 << 20, 16384
noise = os.urandom(4 * MIB)
heap = bytearray(noise[:MIB]) * int(sys.argv[1])
paths = [f"/work/{i // 256}/{i}" for i in range(FILES)]
for i, path in enumerate(paths):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(noise[i : i + (int(sys.argv[2]) << 10)])
changes = 0


def change():
    """Changes 1 MiB, half in the heap and half in files, and in new places each time."""
    global changes
    changes += 1
    at = changes * 7919 * 4096 % (len(heap) - MIB)
    heap[at : at + MIB // 2] = os.urandom(MIB // 2)
    for i in range(8):
        with open(paths[(changes * 8 + i) * 31 % FILES], "r+b") as file:
            file.write(os.urandom(64 << 10))


def read():
    zlib.adler32(heap)
    buffer = bytearray(MIB)
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            file.readinto(buffer)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        {"/probe": int, "/change": change, "/read": read}[self.path]()
        self.send_response_only(204)
        self.end_headers()


http.server.HTTPServer.server_bind = (
    http.server.socketserver.TCPServer.server_bind
)  # Its own asks DNS.
http.server.ThreadingHTTPServer(("", 8000), Handler).serve_forever()
