"""Carries out one call of the volume content API, in a sandbox that mounts the volume.

Arguments: the mount's path, the call, and its options as JSON. Output: an HTTP status on a line of
its own, and then the reply's body.
"""

import errno
import json
import os
import shutil
import stat
import sys
import time

STATUSES = {
    errno.ENOENT: 404,
    errno.ENOTDIR: 404,
    errno.EEXIST: 409,
    errno.ENOSPC: 507,
}
TYPES = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "symlink"}
USER = 1000

root, call, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
os.chroot(root)  # So that no path and no link leads out of the volume.
os.chdir("/")
target = os.path.normpath("/" + options["path"].lstrip("/"))
force = options.get("force", False)


def describe(path):
    info = os.lstat(path)
    entry = {
        "name": os.path.basename(path),
        "path": path,
        "type": TYPES.get(stat.S_IFMT(info.st_mode), "unknown"),
        "size": info.st_size,
        "mode": stat.S_IMODE(info.st_mode),
        "uid": info.st_uid,
        "gid": info.st_gid,
    }
    for field in ("atime", "mtime", "ctime"):
        moment = time.gmtime(getattr(info, "st_" + field))
        entry[field] = time.strftime("%Y-%m-%dT%H:%M:%SZ", moment)
    if entry["type"] == "symlink":
        entry["target"] = os.readlink(path)
    return entry


def walk(path, depth):
    for name in sorted(os.listdir(path)):
        entry = describe(os.path.join(path, name))
        yield entry
        if depth > 1 and entry["type"] == "directory":
            yield from walk(entry["path"], depth - 1)


def set_metadata(path, owner, mode):
    os.chown(path, options.get("uid", owner), options.get("gid", owner))
    os.chmod(path, options.get("mode", mode))


def make_parents(path):
    parent = os.path.dirname(path)
    if force and not os.path.lexists(parent):
        make_parents(parent)
        os.mkdir(parent, 0o755)
        os.chown(parent, options.get("uid", USER), options.get("gid", USER))


def make_dir():
    make_parents(target)
    if not (force and os.path.isdir(target)):
        os.mkdir(target)
        set_metadata(target, USER, 0o755)
    return 201, describe(target)


def write():
    if os.path.lexists(target) and not force:
        raise FileExistsError(errno.EEXIST, "it exists, and force is not set")
    make_parents(target)
    # An upload that is cut short leaves the old content.
    draft = options["draft"]
    handle = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(handle, "wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file, 1 << 20)
        set_metadata(draft, USER, 0o644)
        os.replace(draft, target)
    except OSError:
        os.unlink(draft)
        raise
    return 201, describe(target)


def read():
    if not stat.S_ISREG(os.stat(target).st_mode):
        raise OSError(errno.EINVAL, "it is not a file")
    with open(target, "rb") as file:
        sys.stdout.buffer.write(b"200\n")
        shutil.copyfileobj(file, sys.stdout.buffer, 1 << 20)
    sys.exit()


def update():
    set_metadata(target, -1, stat.S_IMODE(os.stat(target).st_mode))
    return 200, describe(target)


def remove():
    if target == "/":
        raise OSError(errno.EINVAL, "the root cannot be removed")
    is_dir = describe(target)["type"] == "directory"
    (shutil.rmtree if is_dir else os.unlink)(target)
    return 204, None


CALLS = {
    "GET dir": lambda: (200, list(walk(target, options.get("depth", 1)))),
    "POST dir": make_dir,
    "GET file": read,
    "PUT file": write,
    "GET path": lambda: (200, describe(target)),
    "PATCH path": update,
    "DELETE path": remove,
}

try:
    status, body = CALLS[call]()
except OSError as error:
    status = STATUSES.get(error.errno, 400)
    body = {"code": status, "message": f"{target}: {error.strerror}"}
print(status)
if body is not None:
    print(json.dumps(body))
