"""Pairs of processes meet at a named pipe, each closing its end at once. An open that hangs ends them."""

import itertools
import multiprocessing
import os
import signal


def meet(path, flags):
    for turn in range(6000):
        signal.alarm(30)
        os.close(os.open(f"{path}-{turn % 2}", flags))


pairs = [f"/tmp/pipe-{i}" for i in range(8)]
for path, turn in itertools.product(pairs, range(2)):
    os.mkfifo(f"{path}-{turn}")
ends = [multiprocessing.Process(target=meet, args=end) for end in itertools.product(pairs, (os.O_RDONLY, os.O_WRONLY))]
for end in ends:
    end.start()
for end in ends:
    end.join()
print(sum(end.exitcode != 0 for end in ends), "hung")
