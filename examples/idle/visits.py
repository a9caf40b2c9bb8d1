"""Counts requests, in the background."""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count

visits = count(1)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"visit {next(visits)}\n".encode())


server = HTTPServer(("127.0.0.1", 8000), Handler)
if os.fork() == 0:
    server.serve_forever()
