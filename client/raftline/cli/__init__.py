"""The `raftline` command."""

import gc
import os
import sys


def main() -> None:
    # gRPC's own log lines say nothing that the client's errors do not.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Most of a short command's objects are made by imports and live to the end: collecting them is wasted.
    gc.set_threshold(50_000)
    from raftline.cli.app import run

    try:
        sys.exit(run(sys.argv[1:]))
    finally:
        gc.freeze()
