"""Pairs of processes meet at a named pipe, each closing its end at once. An open that hangs ends them.

Half of the pairs also get signals, which must restart an open that has not met the other end, and no other.
"""

import ctypes
import itertools
import multiprocessing
import os
import signal
import time

libc = ctypes.CDLL(None)  # Python's own open would try again after EINTR.


def meet(path, flags):
    for turn in range(6000):
        signal.alarm(30)
        os.close(libc.open(f"{path}-{turn % 2}".encode(), flags))


signal.signal(signal.SIGUSR1, lambda *_: None)
signal.siginterrupt(signal.SIGUSR1, False)
pairs = [f"/tmp/pipe-{i}" for i in range(8)]
for path, turn in itertools.product(pairs, range(2)):
    os.mkfifo(f"{path}-{turn}")
ends = [multiprocessing.Process(target=meet, args=end) for end in itertools.product(pairs, (os.O_RDONLY, os.O_WRONLY))]
for end in ends:
    end.start()
while signalled := [end for end in ends[: len(ends) // 2] if end.is_alive()]:
    for end in signalled:
        os.kill(end.pid, signal.SIGUSR1)
    time.sleep(0.001)
for end in ends:
    end.join()
print(sum(end.exitcode != 0 for end in ends), "hung")
