"""Holds kernel objects of the named kinds, and checks them for whoever connects to a Unix socket.

    holder.py SOCKET KIND...

A kind is a generator: it sets its objects up, and then checks them each time that it is resumed.
"""

import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import traceback

libc = ctypes.CDLL(None, use_errno=True)
socket.setdefaulttimeout(20)


def sh(script):
    return subprocess.check_output(["sh", "-ec", script], text=True)


def c(result):
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def equal(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def readable(fd):
    assert select.select([fd], [], [], 20)[0], "nothing to read"
    return fd


def exchange(a, b):
    for sender, receiver in (a, b), (b, a):
        sender.sendall(b"hello")
        equal(receiver.recv(100), b"hello")


def unchanged(script):
    before = sh(script)
    while True:
        yield
        equal(sh(script), before)


def together(*kinds):
    for _ in zip(*kinds):
        yield


def tcp(host, port=0, family=socket.AF_INET):
    """A listener, a connection with unread data, and one that has not been accepted."""
    server = socket.create_server((host(), port), family=family, dualstack_ipv6=family == socket.AF_INET6)
    port = server.getsockname()[1]
    client, accepted = socket.create_connection((host(), port)), server.accept()[0]
    while True:
        client.sendall(b"unread")
        waiting = socket.create_connection((host(), port))
        yield
        equal(accepted.recv(100), b"unread")
        exchange(client, accepted)
        equal(client.getpeername()[0], host())
        with waiting, server.accept()[0] as other:
            exchange(waiting, other)
        with socket.create_connection((host(), port)) as new, server.accept()[0] as other:
            exchange(new, other)


def udp(host):
    """A bound socket with an unread datagram from a connected one."""
    server, client = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
    server.bind((host(), 0))
    client.connect(server.getsockname())
    while True:
        client.send(b"unread")
        yield
        data, sender = server.recvfrom(100)
        server.sendto(data, sender)
        equal(client.recv(100), b"unread")
        equal(server.getsockname()[0], host())


def own_address():
    return socket.gethostbyname(socket.gethostname())


def hostname():
    return together(tcp(own_address), udp(own_address), tcp(lambda: "::ffff:" + own_address(), 0, socket.AF_INET6))


def reserved_port():
    """A port stays taken at the sandbox's address until its socket is closed, and no longer."""
    first = socket.socket()
    first.bind((own_address(), 7000))
    while True:
        yield
        second = socket.socket()
        try:
            second.bind((own_address(), 7000))
            raise AssertionError("bound twice")
        except OSError as error:
            equal(error.errno, errno.EADDRINUSE)
        first.close()
        second.bind(("", 7000))
        second.close()
        first = socket.socket()
        first.bind((own_address(), 7000))


def loopback():
    sh("ip link show lo | grep -q UP || ip link set lo up")
    return together(tcp(lambda: "127.0.0.1"), udp(lambda: "127.0.0.1"), tcp(lambda: "::1", 0, socket.AF_INET6))


def loopback_down():
    return unchanged("ip address")


def added_addresses():
    sh("ip address add 192.0.2.1/32 dev lo; ip route add 192.0.2.128/25 dev lo")
    return together(tcp(lambda: "192.0.2.1"), udp(lambda: "192.0.2.1"), unchanged("ip route | grep 192.0.2"))


def address_on_eth0():
    sh("ip address add 203.0.113.1/24 dev eth0")
    return together(tcp(lambda: "203.0.113.1"), unchanged("ip route | grep 203.0.113"))


STREAM = """
import socket, sys
sys.stdin.readline()
server = socket.create_server(("", 9000))
print(flush=True)
while True:
    with server.accept()[0] as client:
        while data := client.recv(1 << 16):
            client.sendall(data)
"""


def bridge():
    """A bridge, and a veth to another namespace with a stream that never rests."""
    peer = subprocess.Popen(
        ["unshare", "-n", "sh", "-c", 'echo; exec python3 -c "$0"', STREAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    peer.stdout.readline()
    inside = f"nsenter --net=/proc/{peer.pid}/ns/net"
    sh(f"""
        ip link add br0 type bridge; ip link add near type veth peer name far
        ip link set far netns /proc/{peer.pid}/ns/net; ip link set near master br0
        ip address add 198.51.100.1/24 dev br0; ip link set br0 up; ip link set near up
        {inside} ip address add 198.51.100.2/24 dev far; {inside} ip link set far up
    """)
    os.write(peer.stdin.fileno(), b"\n")
    peer.stdout.readline()
    client, echoed = socket.create_connection(("198.51.100.2", 9000)), threading.Event()
    client.settimeout(None)

    def stream():
        with client.makefile("rb") as answers:
            while True:
                data = os.urandom(20000)
                client.sendall(data)
                equal(answers.read(len(data)), data)
                echoed.set()
                time.sleep(0.001)

    threading.Thread(target=stream, daemon=True).start()
    for _ in unchanged(
        f"ip address show br0; ip link show near; ip route | grep br0; {inside} ip address; {inside} ip route"
    ):
        yield
        echoed.clear()
        assert echoed.wait(20), "the stream has stopped"


def tun():
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, 0x400454CA, struct.pack("16sH22x", b"tun0", 0x1001))  # TUNSETIFF: IFF_TUN, IFF_NO_PI
    sh("ip address add 198.18.0.1/24 dev tun0; ip link set tun0 up")
    sender = socket.socket(type=socket.SOCK_DGRAM)
    while True:
        yield
        sender.sendto(b"through", ("198.18.0.2", 9))
        while not os.read(readable(device), 2000).endswith(b"through"):
            pass


def sysctls():
    sh("cd /proc/sys/net/ipv4; echo 20000 30000 >ip_local_port_range; echo 0 >tcp_sack; echo 1 >ip_forward")
    return unchanged("cd /proc/sys/net/ipv4; cat ip_local_port_range tcp_sack ip_forward")


def iptables():
    """The policy DROP for forwarded packets, set as iptables-legacy does."""
    control = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)

    def get(option, request):
        buffer = ctypes.create_string_buffer(request, len(request))
        c(libc.getsockopt(control.fileno(), 0, option, buffer, ctypes.byref(ctypes.c_int(len(request)))))
        return buffer.raw

    name, hooks, *offsets, count, size = struct.unpack("32s13I", get(64, b"filter".ljust(84, b"\0")))  # IPT_SO_GET_INFO
    entries = bytearray(get(65, struct.pack(f"32sI{4 + size}x", name, size))[40:])  # IPT_SO_GET_ENTRIES
    verdict = offsets[7] + 144
    struct.pack_into("i", entries, verdict, -1)
    control.setsockopt(
        0, 64, struct.pack("32s14IP", name, hooks, count, size, *offsets, 0, 0) + entries
    )  # IPT_SO_SET_REPLACE
    while True:
        yield
        equal(struct.unpack_from("i", get(65, struct.pack(f"32sI{4 + size}x", name, size)), 40 + verdict), (-1,))


def raw_sockets():
    raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)
    packet = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x0800))
    packet.bind(("lo", 0x0800))
    sender = socket.socket(type=socket.SOCK_DGRAM)
    while True:
        yield
        mark = os.urandom(8)
        sender.sendto(mark, ("127.0.0.1", 9))
        for listener in raw, packet:
            while mark not in listener.recv(1 << 16):
                pass


def lone_fragment():
    """The first half of a datagram, which the kernel reports when it gives up on the second."""
    sender = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
    icmp = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
    icmp.settimeout(120)
    header = struct.pack("!BxHHHBB2x", 0x45, 36, 1, 0x2000, 64, socket.IPPROTO_UDP) + socket.inet_aton("127.0.0.1") * 2
    while True:
        yield
        sender.sendto(header + bytes(16), ("127.0.0.1", 0))
        while icmp.recv(1000)[20] != 11:  # ICMP_TIME_EXCEEDED
            pass


def netlink():
    monitor = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
    monitor.bind((0, 0x10))  # RTMGRP_IPV4_IFADDR
    while True:
        yield
        sh("ip address add 192.0.2.77/32 dev lo; ip address del 192.0.2.77/32 dev lo")
        while socket.inet_aton("192.0.2.77") not in monitor.recv(1 << 16):
            pass


def unix_sockets():
    """An abstract name, and a descriptor that only a message holds."""
    server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    server.bind(f"\0held{os.getpid()}")
    server.listen()
    while True:
        client.connect(server.getsockname())
        with tempfile.TemporaryFile(buffering=0) as file:
            file.write(b"in flight")
            socket.send_fds(client, [b"x"], [file.fileno()])
        yield
        equal(os.pread(socket.recv_fds(server.accept()[0], 1, 1)[1][0], 100, 0), b"in flight")
        client = socket.socket(socket.AF_UNIX)


def files(directory="/tmp"):
    """A locked and mapped file, a deleted one, a watched directory, a deleted FIFO and a socket."""
    directory = tempfile.mkdtemp(dir=directory)
    kept, deleted = (os.open(f"{directory}/{name}", os.O_RDWR | os.O_CREAT) for name in ("kept", "deleted"))
    os.write(kept, b"kept")
    os.write(deleted, b"deleted")
    os.unlink(f"{directory}/deleted")
    fcntl.flock(kept, fcntl.LOCK_EX)
    mapping = mmap.mmap(kept, 4)
    os.mkfifo(f"{directory}/fifo")
    fifo = os.open(f"{directory}/fifo", os.O_RDWR)
    os.unlink(f"{directory}/fifo")
    server = socket.create_server(f"{directory}/socket", family=socket.AF_UNIX)
    inotify = c(libc.inotify_init())
    c(libc.inotify_add_watch(inotify, directory.encode(), 0x100))  # IN_CREATE
    while True:
        mapping[:] = mark = os.urandom(4)
        os.write(fifo, b"unread")
        yield
        equal(os.pread(kept, 100, 0), mark)
        equal(os.pread(deleted, 100, 0), b"deleted")
        equal(os.read(readable(fifo), 100), b"unread")
        equal(sh(f"flock -n {directory}/kept true || echo locked"), "locked\n")
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(f"{directory}/socket")
            exchange(client, server.accept()[0])
        sh(f"touch {directory}/new; rm {directory}/new")
        assert b"new" in os.read(readable(inotify), 1000)


def closed_files(directory):
    """Files that no descriptor holds: a watched one, those of a half-read directory, and a deleted file's directory."""
    while True:
        top = tempfile.mkdtemp(dir=directory)
        sh(f"cd {top}; mkdir -p watched many old/gone; touch watched/file old/gone/file; cd many; touch $(seq 3000)")
        inotify = c(libc.inotify_init())
        c(libc.inotify_add_watch(inotify, f"{top}/watched/file".encode(), 0x4))  # IN_ATTRIB
        names, reader = os.listdir(f"{top}/many"), os.scandir(f"{top}/many")
        first = next(reader)
        deleted = os.open(f"{top}/old/gone/file", os.O_RDONLY)
        sh(f"rm -r {top}/old/gone")
        yield
        sh(f"cd {top}; chmod 600 watched/file; mv old new")
        os.read(readable(inotify), 1000)
        equal([entry.name for entry in (first, *reader)], names)
        equal(os.readlink(f"/proc/self/fd/{deleted}"), f"{top}/new/gone/file (deleted)")


def unused_files():
    return together(closed_files("/root"), closed_files("/dev/shm"))


def files_on_volumes():
    setting = os.open("/config/setting", os.O_RDONLY)
    for _ in together(files("/claim"), files("/scratch")):
        yield
        equal(os.pread(setting, 100, 0), b"value")


def mount(source, target, kind, options="", flags=0):
    c(libc.mount(source.encode(), target.encode(), kind.encode(), flags, options.encode()))


def mounts():
    top = tempfile.mkdtemp()
    sh(f"cd {top}; mkdir memory merged bound")
    mount("none", f"{top}/memory", "tmpfs")
    mount("/usr/share", f"{top}/bound", "", flags=0x1000)  # MS_BIND
    sh(f"cd {top}/memory; mkdir lower upper work; echo lower >lower/file")
    layers = ",".join(f"{layer}dir={top}/memory/{layer}" for layer in ("lower", "upper", "work"))
    mount("none", f"{top}/merged", "overlay", "userxattr," + layers)
    listing = unchanged(f"cd {top}; cat merged/file; ls bound; grep {top} /proc/mounts")
    return together(files(f"{top}/memory"), files(f"{top}/merged"), listing)


def fuse():
    """A filesystem whose server answers statfs, and a call that waits for it."""
    top, device = tempfile.mkdtemp(), os.open("/dev/fuse", os.O_RDWR)
    mount("held", top, "fuse", f"fd={device},rootmode=40000,user_id=0,group_id=0")

    def answer(unique, body):
        os.write(device, struct.pack("IiQ", 16 + len(body), 0, unique) + body)

    def request():
        return struct.unpack_from("4xIQ", os.read(readable(device), 1 << 20))

    answer(request()[1], struct.pack("IIIIHHI40x", 7, 31, 0, 0, 0, 0, 4096))  # To FUSE_INIT.
    while True:
        caller = subprocess.Popen(["stat", "-f", "-c", "%b", top], stdout=subprocess.PIPE)
        opcode, unique = request()
        yield
        while True:  # A capture interrupts the call, which is then made again.
            with contextlib.suppress(FileNotFoundError):
                if opcode == 17:  # FUSE_STATFS
                    answer(unique, struct.pack("Q72x", 42))
                    break
            opcode, unique = request()
        equal(caller.communicate(timeout=20)[0], b"42\n")


def events():
    """An epoll over an eventfd, a timerfd, a signalfd and a pidfd."""
    event, timer = os.eventfd(0), c(libc.timerfd_create(time.CLOCK_MONOTONIC, 0))
    c(libc.timerfd_settime(timer, 0, struct.pack("4q", 0, 10**8, 0, 10**8), None))
    signals = c(libc.signalfd(-1, struct.pack("Q120x", 1 << signal.SIGUSR1 - 1), 0))
    while True:
        child, epoll = subprocess.Popen(["sleep", "1000"]), select.epoll()
        process = os.pidfd_open(child.pid)
        for fd in event, timer, signals, process:
            epoll.register(fd, select.EPOLLIN | select.EPOLLONESHOT)
        os.kill(os.getpid(), signal.SIGUSR1)
        yield
        os.eventfd_write(event, 1)
        child.kill()
        waiting = {event, timer, signals, process}
        while waiting:
            ready = epoll.poll(20)
            assert ready, f"no event for {waiting} of {event, timer, signals, process}"
            waiting -= {fd for fd, _ in ready}
        for fd in event, timer, signals, timer:
            os.read(readable(fd), 128)
        child.wait()


def terminal():
    master, replica = os.openpty()
    while True:
        os.write(master, b"unread\n")
        yield
        equal(os.read(readable(replica), 100), b"unread\n")
        equal(os.read(readable(master), 100), b"unread\r\n")


def ipc():
    """System V's memory, messages and semaphores, a POSIX queue and a sealed memfd."""
    libc.shmat.restype = ctypes.c_void_p
    segment, queue, semaphores = c(libc.shmget(0, 4096, 0o600)), c(libc.msgget(0, 0o600)), c(libc.semget(0, 1, 0o600))
    ctypes.memmove(libc.shmat(segment, None, 0), b"shared", 6)
    c(libc.semctl(semaphores, 0, 16, 7))  # SETVAL
    name = f"/held{os.getpid()}".encode()
    c(libc.mq_open(name, os.O_CREAT | os.O_RDWR, 0o600, None))
    memfd = os.memfd_create("held", os.MFD_ALLOW_SEALING)
    fcntl.fcntl(memfd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW)
    message = ctypes.create_string_buffer(16)
    while True:
        c(libc.msgsnd(queue, struct.pack("q8s", 1, b"message"), 8, 0))
        yield
        equal(ctypes.string_at(libc.shmat(segment, None, 0), 6), b"shared")
        c(libc.msgrcv(queue, message, 8, 0, 0o4000))  # IPC_NOWAIT
        equal(message.raw[8:15], b"message")
        equal(libc.semctl(semaphores, 0, 12), 7)  # GETVAL
        os.close(c(libc.mq_open(name, os.O_RDWR)))
        equal(fcntl.fcntl(memfd, fcntl.F_GET_SEALS), fcntl.F_SEAL_GROW)


def blocked_calls():
    """Processes in system calls that only a signal handler may interrupt. Python's own would try again."""
    fifos, message = tempfile.mkdtemp(), struct.pack("q8192x", 1)
    to_read, to_write, stop = f"{fifos}/read", f"{fifos}/write", mmap.mmap(-1, 1)
    os.mkfifo(to_read)
    os.mkfifo(to_write)
    empty, full = c(libc.msgget(0, 0o600)), c(libc.msgget(0, 0o600))
    while libc.msgsnd(full, message, 8192, 0o4000) == 0:  # IPC_NOWAIT
        pass
    received = ctypes.create_string_buffer(len(message))

    def allocate():
        with tempfile.TemporaryFile(dir="/dev/shm") as file:
            while not stop[0] and libc.fallocate(file.fileno(), 0, 0, 4 << 20) == 0:
                file.truncate(0)
        return stop[0] == 1

    # For each, whether the call gave the right result, and what lets it finish.
    calls = {
        "open to read": (
            lambda: (fd := libc.open(to_read.encode(), os.O_RDONLY)) >= 0 and os.fdopen(fd).read() == "in",
            lambda: sh(f"printf in | timeout 20 tee {to_read}"),
        ),
        "open to write": (
            lambda: libc.write(libc.open(to_write.encode(), os.O_WRONLY), b"out", 3) == 3,
            lambda: equal(sh(f"timeout 20 cat {to_write}"), "out"),
        ),
        "msgrcv": (
            lambda: libc.msgrcv(empty, received, 8192, 0, 0) == 8192,
            lambda: c(libc.msgsnd(empty, message, 8192, 0o4000)),
        ),
        "msgsnd": (
            lambda: libc.msgsnd(full, message, 8192, 0) == 0,
            lambda: c(libc.msgrcv(full, received, 8192, 0, 0o4000)),
        ),
        "fallocate": (allocate, lambda: stop.write(b"\1")),
    }
    while True:
        stop[0], children = 0, {}
        stop.seek(0)
        for name, (call, _) in calls.items():
            children[name] = os.fork()
            if not children[name]:
                os._exit(0 if call() else 1)
        yield
        for name, (_, finish) in calls.items():
            finish()
            equal((name, os.waitpid(children[name], 0)[1]), (name, 0))


def partial_transfers():
    """Processes in blocking calls that have moved some of their bytes, and must move the rest in the same call."""
    data = os.urandom(16 << 20)
    listener = socket.create_server(("127.0.0.1", 0))

    def tcp():
        return socket.create_connection(listener.getsockname()), listener.accept()[0]

    def start(ends, call):
        """Makes the call on the second end in a child. Returns the first end, the child, and a wait for the result."""
        results, report = os.pipe()
        for end in ends:
            if isinstance(end, socket.socket):
                end.settimeout(None)
        if not (child := os.fork()):
            signal.signal(signal.SIGUSR2, lambda *_: None)
            signal.siginterrupt(signal.SIGUSR2, False)
            os.write(report, str(call(ends[1])).encode())
            os._exit(0)
        ends[1].close()
        os.close(report)

        def result():
            os.waitpid(child, 0)
            with os.fdopen(results) as file:
                return file.read()

        return ends[0], child, result

    def pipe():
        return [open(fd, mode, buffering=0) for fd, mode in zip(os.pipe(), ("rb", "wb"), strict=True)]

    def drain(end):
        with end, open(end.fileno(), "rb", closefd=False) as file:
            return file.read()

    def write(end):
        return libc.write(end.fileno(), data, len(data))

    while True:
        writers = {
            "write": start(pipe(), write),
            "writev": start(pipe(), lambda end: os.writev(end.fileno(), [data[:5], data[5:]])),
            "send": start(tcp(), lambda end: end.send(data)),
        }
        with_rights = start(socket.socketpair(), lambda end: socket.send_fds(end, [data], [0]))
        signalled = start(pipe(), write)
        readers = {
            "recv": start(tcp(), lambda end: end.recv(10, socket.MSG_WAITALL)),
            "recvmsg": start(socket.socketpair(), lambda end: end.recvmsg(10, 0, socket.MSG_WAITALL)[0]),
        }
        for end, _, _ in readers.values():
            end.sendall(b"first")
        for end, _, _ in (*writers.values(), with_rights, signalled):
            readable(end)
        yield
        for name, (end, _, result) in writers.items():
            equal((name, drain(end) == data, result()), (name, True, str(len(data))))
        for name, (end, _, result) in readers.items():
            with end:
                end.sendall(b" half")
                equal((name, result()), (name, "b'first half'"))

        end, _, result = with_rights
        pieces = list(iter(lambda end=end: socket.recv_fds(end, 1 << 20, 2)[:2], (b"", [])))
        equal((b"".join(piece for piece, _ in pieces) == data, result()), (True, str(len(data))))
        equal(sum(len(fds) for _, fds in pieces), 1)

        end, child, result = signalled  # A handler does end the call, with the count so far.
        os.kill(child, signal.SIGUSR2)
        equal(data[: int(result())], drain(end))


def traced():
    """A process that its seccomp filter has stopped for its tracer, as under strace --seccomp-bpf."""
    while True:
        if not (child := os.fork()):
            libc.ptrace(0, 0, 0, 0)  # PTRACE_TRACEME
            os.kill(os.getpid(), signal.SIGSTOP)
            program = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FF00000))  # SECCOMP_RET_TRACE
            libc.prctl(38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
            libc.prctl(22, 2, struct.pack("HP", 1, ctypes.addressof(program)))  # PR_SET_SECCOMP
            os._exit(7)
        os.waitpid(child, 0)
        c(libc.ptrace(0x4200, child, 0, 0x80))  # PTRACE_SETOPTIONS: PTRACE_O_TRACESECCOMP
        c(libc.ptrace(7, child, 0, 0))  # PTRACE_CONT
        status = os.waitpid(child, 0)[1]
        equal(status >> 8, signal.SIGTRAP | 7 << 8)  # PTRACE_EVENT_SECCOMP
        yield
        while os.WIFSTOPPED(status):
            c(libc.ptrace(7, child, 0, 0))
            status = os.waitpid(child, 0)[1]
        equal(os.WEXITSTATUS(status), 7)


def main(path, *names):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    held = {}
    for name in names:
        held[name] = globals()[name]()
        next(held[name])
    server = socket.create_server(path, family=socket.AF_UNIX)
    server.settimeout(None)
    while True:
        with server.accept()[0] as client:
            failures = ""
            for name, kind in held.items():
                try:
                    next(kind)
                except (AssertionError, OSError, subprocess.SubprocessError):
                    failures += f"{name}: {traceback.format_exc()}"
            client.sendall(failures.encode() or b"intact")
            client.shutdown(socket.SHUT_WR)  # A child may have inherited it.


main(*sys.argv[1:])
