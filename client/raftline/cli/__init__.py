"""The `raftline` command."""

import os
import sys


def main() -> None:
    # gRPC's own log lines say nothing that the client's errors do not.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    from raftline.cli.app import run

    sys.exit(run(sys.argv[1:]))
