"""Works on two trees of files, of which one is in the writable layer and one in a tmpfs.

tree.py change SEED   makes random changes, and prints the outcome of each
tree.py list          prints every file with its contents, in the order of its directory
tree.py stat          prints what differs between sandboxes too
"""

import errno
import fcntl
import os
import random
import shutil
import stat
import sys
import zlib


def change(rng, top):
    def path():
        return os.path.join(top, *rng.choices("abcd", k=rng.randint(1, 4)))

    def write(name):
        with open(os.open(name, os.O_WRONLY | os.O_CREAT), "wb", buffering=0) as file:
            for _ in range(rng.randint(0, 9)):
                os.pwrite(file.fileno(), rng.randbytes(rng.randint(1, 5000)), rng.randrange(200_000))

    def lock(name):
        with open(name, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)

    steps = {
        write: 20,
        lambda name: os.makedirs(os.path.dirname(name)): 15,
        lambda name: os.symlink("/absent/" + "x" * rng.randint(1, 200), name): 3,
        lambda name: os.link(path(), name, follow_symlinks=False): 3,
        lambda name: os.mknod(name, stat.S_IFSOCK): 1,
        lambda name: os.rename(name, path()): 10,
        lambda name: os.truncate(name, rng.randrange(100_000)): 3,
        lambda name: os.chmod(name, rng.randrange(0o10000)): 3,
        lambda name: os.lchown(name, rng.randrange(1 << 16), rng.randrange(1 << 16)): 3,
        lambda name: os.utime(name, ns=(rng.randrange(1 << 62), rng.randrange(1 << 62))): 3,
        lambda name: os.setxattr(name, "user.note", rng.randbytes(4)): 1,
        lambda name: os.lstat(name).st_nlink: 3,
        lock: 1,
        os.listdir: 3,
        os.unlink: 5,
        os.rmdir: 5,
        shutil.rmtree: 1,
    }
    for step in rng.choices(list(steps), list(steps.values()), k=rng.choice([5, 50, 500])):
        try:
            print(name := path(), step(name))
        except OSError as error:
            print(name, errno.errorcode.get(error.errno))


def walk(directory):
    for entry in os.scandir(directory):
        yield entry.path, os.lstat(entry)
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path)


def contents(name, info):
    if stat.S_ISREG(info.st_mode):
        with open(name, "rb") as file:
            return zlib.crc32(file.read())
    return stat.S_ISLNK(info.st_mode) and os.readlink(name)


for top in "/root/tree", "/dev/shm/tree":
    os.makedirs(top, exist_ok=True)
    if sys.argv[1] == "change":
        change(random.Random(sys.argv[2] + top), top)
        continue
    for name, info in walk(top):
        print(name, info.st_mode, info.st_uid, info.st_gid, info.st_nlink, info.st_size, info.st_blocks, end=" ")
        if sys.argv[1] == "list":
            print(contents(name, info), [os.getxattr(name, key) for key in os.listxattr(name, follow_symlinks=False)])
        else:  # The walk itself reads each directory.
            print(info.st_ino, info.st_mtime_ns, info.st_ctime_ns, stat.S_ISDIR(info.st_mode) or info.st_atime_ns)
