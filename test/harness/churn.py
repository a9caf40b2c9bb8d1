"""Changes memory and files at random, and checks every byte against a model.

churn.py SEED   runs for ever, in several processes
churn.py check  waits until each has checked everything once more, and fails if one has found a fault
"""

import ctypes
import errno
import mmap
import os
import random
import socket
import sys
import time
import traceback
from pathlib import Path

WORKERS, REGIONS, PAGE = 2, 14, 4096
STATE = Path("/tmp/churn")
READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
MREMAP_MAYMOVE, PUNCH_HOLE, IPC_RMID = 1, 3, 0

libc = ctypes.CDLL(None, use_errno=True)
for function in (libc.mmap, libc.mremap, libc.shmat, libc.read):
    function.restype = ctypes.c_ssize_t


def call(function, *args):
    result = function(*map(ctypes.c_ssize_t, args))
    if result == -1:
        raise OSError(ctypes.get_errno(), function.__name__)
    return result


class Region:
    """Mappings that all show the same bytes, which model has too."""

    def __init__(self, rng, name):
        self.rng, self.fd = rng, -1
        self.kind = rng.choice(
            [
                "private",
                "private",
                "shared",
                "sysv",
                "disk",
                "disk",
                "tmpfs",
                "memfd",
                "copy",
            ]
        )
        size = PAGE * rng.randint(1, 1 << rng.randint(1, 11))
        self.model = bytearray(size)
        if self.kind == "sysv":
            segment = call(libc.shmget, 0, size, 0o600)
            self.views = [call(libc.shmat, segment, 0, 0) for _ in range(2)]
            call(libc.shmctl, segment, IPC_RMID, 0)
        elif self.kind in ("private", "shared"):
            sharing = mmap.MAP_PRIVATE if self.kind == "private" else mmap.MAP_SHARED
            self.views = [
                call(
                    libc.mmap, 0, size, READ_WRITE, sharing | mmap.MAP_ANONYMOUS, -1, 0
                )
            ]
        else:
            self.map_file(name, size)

    def map_file(self, name, size):
        if self.kind == "memfd":
            self.fd = os.memfd_create(name)
        else:
            path = Path("/dev/shm" if self.kind == "tmpfs" else "/root", name)
            path.unlink(missing_ok=True)
            self.fd = os.open(path, os.O_RDWR | os.O_CREAT)
        self.model[:] = self.rng.randbytes(size)
        os.pwrite(self.fd, self.model, 0)
        if self.kind == "copy":
            self.views = [
                call(libc.mmap, 0, size, READ_WRITE, mmap.MAP_PRIVATE, self.fd, 0)
            ]
            os.close(self.fd)
            self.fd = -1
        else:
            self.views = [
                call(libc.mmap, 0, size, READ_WRITE, mmap.MAP_SHARED, self.fd, 0)
                for _ in range(2)
            ]

    def close(self):
        for view in self.views:
            call(libc.munmap, view, len(self.model))
        if self.fd >= 0:
            os.close(self.fd)

    def pick(self, unit=1, most=1 << 21):
        """Returns a random mapping, and a start and an end in it."""
        units = len(self.model) // unit
        start = self.rng.randrange(units)
        count = self.rng.randint(
            1, max(1, min(most, 1 << self.rng.randint(0, 21)) // unit)
        )
        return (
            self.rng.choice(self.views),
            start * unit,
            min(units, start + count) * unit,
        )

    def change_model(self, start, end):
        data = (
            self.rng.randbytes(end - start)
            if self.rng.random() < 0.85
            else bytes(end - start)
        )
        self.model[start:end] = data
        return data

    def expect(self, how, start, got):
        want = self.model[start : start + len(got)]
        if got != want:
            wrong = next(i for i in range(len(got)) if got[i] != want[i])
            raise AssertionError(
                f"byte {start + wrong:#x} of a {self.kind} region is wrong, as seen by {how}"
            )

    def check(self):
        for view in self.views:
            self.expect("a load", 0, ctypes.string_at(view, len(self.model)))
        if self.fd >= 0:
            self.expect("pread", 0, os.pread(self.fd, len(self.model), 0))

    def store(self):
        view, start, end = self.pick()
        ctypes.memmove(view + start, self.change_model(start, end), end - start)

    def load(self):
        view, start, end = self.pick()
        self.expect("a load", start, ctypes.string_at(view + start, end - start))

    def through_the_kernel(self):
        reader, writer = (
            os.pipe()
            if self.rng.random() < 0.5
            else [end.detach() for end in socket.socketpair()]
        )
        view, start, end = self.pick(most=32 << 10)
        call(libc.write, writer, view + start, end - start)
        self.expect("write", start, os.read(reader, end - start))
        os.write(writer, self.change_model(start, end))
        assert call(libc.read, reader, view + start, end - start) == end - start
        os.close(reader)
        os.close(writer)

    def protect(self):
        view, start, end = self.pick(PAGE)
        call(
            libc.mprotect,
            view + start,
            end - start,
            self.rng.choice([0, mmap.PROT_READ]),
        )
        call(libc.mprotect, view + start, end - start, READ_WRITE)

    def discard(self):
        view, start, end = self.pick(PAGE)
        if self.kind != "copy":
            call(libc.madvise, view + start, end - start, mmap.MADV_DONTNEED)
        if self.kind == "private":
            self.model[start:end] = bytes(end - start)

    def remap(self):
        if self.kind == "private":
            old, new = len(self.model), PAGE * self.rng.randint(1, 2048)
            self.views = [call(libc.mremap, self.views[0], old, new, MREMAP_MAYMOVE)]
            self.model = self.model[:new].ljust(new, b"\0")

    def change_file(self):
        if self.fd < 0:
            return
        _, start, end = self.pick()
        choice = self.rng.random()
        if choice < 0.8:
            os.pwrite(self.fd, self.change_model(start, end), start)
        elif choice < 0.9:
            os.ftruncate(self.fd, start)
            os.ftruncate(self.fd, len(self.model))
            self.model[start:] = bytes(len(self.model) - start)
        else:
            try:
                call(libc.fallocate, self.fd, PUNCH_HOLE, start, end - start)
                self.model[start:end] = bytes(end - start)
            except OSError as error:
                if error.errno != errno.EOPNOTSUPP:
                    raise

    def fork(self):
        """The child's store must reach its parent unless the mapping is private."""
        view, start, end = self.pick()
        data = self.rng.randbytes(end - start)
        if (child := os.fork()) == 0:
            self.check()
            ctypes.memmove(view + start, data, end - start)
            self.model[start:end] = data
            self.check()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0, "a child failed"
        if self.kind not in ("private", "copy"):
            self.model[start:end] = data


STEPS = {
    Region.store: 30,
    Region.load: 30,
    Region.through_the_kernel: 15,
    Region.change_file: 20,
    Region.protect: 4,
    Region.discard: 4,
    Region.remap: 2,
    Region.fork: 1,
}


def work(seed, worker):
    rng = random.Random(f"{seed} {worker}")
    regions = [Region(rng, f"churn-{worker}-{i}") for i in range(REGIONS)]
    with open(STATE / str(worker), "ab", buffering=0) as rounds:
        while True:
            for step in rng.choices(list(STEPS), list(STEPS.values()), k=40):
                # The first regions are busy, and the last stay in their layers for long.
                step(regions[int(REGIONS * rng.random() ** 3)])
                time.sleep(0.002)
            if rng.random() < 0.5:
                i = int(REGIONS * rng.random() ** 2)
                regions[i].close()
                regions[i] = Region(rng, f"churn-{worker}-{i}")
            for region in regions:
                region.check()
            rounds.write(b".")


def run(seed):
    STATE.mkdir()
    for worker in range(WORKERS):
        (STATE / str(worker)).touch()
        if os.fork() == 0:
            try:
                work(seed, worker)
            finally:
                with open(STATE / "fault", "a") as fault:
                    traceback.print_exc(file=fault)
                os._exit(1)
    _, status = os.wait()
    with open(STATE / "fault", "a") as fault:
        print("a worker ended with wait status", status, file=fault)


def check():
    counts = [STATE / str(worker) for worker in range(WORKERS)]
    while not counts[-1].exists():
        time.sleep(0.01)
    for path, before in [(path, path.stat().st_size) for path in counts]:
        while path.stat().st_size < before + 2:
            if (STATE / "fault").exists():
                time.sleep(0.2)
                sys.exit((STATE / "fault").read_text())
            time.sleep(0.01)


if sys.argv[1] == "check":
    check()
else:
    run(sys.argv[1])
