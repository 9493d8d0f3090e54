"""Takes the service process's place under a real manager, and hands its link to the test."""

import os
import signal
import socket
import sys

from raftline_node.manager.messages import LINK_VARIABLE

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    with socket.socket(socket.AF_UNIX) as test:
        test.connect("test.sock")
        socket.send_fds(test, [str(os.getpid()).encode()], [int(os.environ[LINK_VARIABLE])])
        exit_code = test.recv(16)
    if exit_code:
        sys.exit(int(exit_code))
    signal.pause()
