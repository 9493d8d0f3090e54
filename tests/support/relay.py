"""relay.py FD HOST PORT: passes the connections of an inherited listener on, until standard input ends.

A socket stays in the network namespace where it was made, so this lets a test reach into another.
"""

import contextlib
import socket
import sys
import threading


def in_thread(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


def pump(source, sink):
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def serve(caller, target):
    with caller, contextlib.suppress(OSError), socket.create_connection(target, timeout=2) as node:
        node.settimeout(None)
        in_thread(pump, caller, node)
        pump(node, caller)


def accept(listener, target):
    while True:
        in_thread(serve, listener.accept()[0], target)


if __name__ == "__main__":
    in_thread(accept, socket.socket(fileno=int(sys.argv[1])), (sys.argv[2], int(sys.argv[3])))
    sys.stdin.read()
