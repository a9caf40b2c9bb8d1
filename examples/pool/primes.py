"""Sieves primes, which stands for any slow start, and then serves GET /N in the background."""

import os
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import compress
from math import isqrt

LIMIT = 2_000_000

sieve = bytearray([0, 0] + [1] * (LIMIT - 2))
for n in range(2, isqrt(LIMIT) + 1):
    sieve[n * n :: n] = bytes(len(sieve[n * n :: n]))
primes = list(compress(range(LIMIT), sieve))
sieved = datetime.now(UTC)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        n = int(self.path[1:])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"prime {n} is {primes[n - 1]}, sieved at {sieved}\n".encode())


server = HTTPServer(("127.0.0.1", 8000), Handler)
if os.fork() == 0:
    server.serve_forever()
print(f"Serving {len(primes)} primes.")
