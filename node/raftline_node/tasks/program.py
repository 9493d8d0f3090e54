"""The frame of a task that is written in Python and runs in a process of its own.

    def main(arguments: Json, progress: ProgressFile) -> Json: ...

    if __name__ == "__main__":
        run_program(main)

Its arguments come on standard input, so they may hold secrets. Its progress and result go to files,
where a restarted service process finds them too. `engines.base.launch_program` starts it.
"""

import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

Json = dict[str, Any]

_PROGRESS_EVERY_S = 0.25


class TaskFailed(Exception):
    """Fails the attempt, with a reason for the user. `effect` is an Effect, if a marker was read."""

    def __init__(self, reason: str, *, effect: int = 0) -> None:
        super().__init__(reason)
        self.effect = effect


class ProgressFile:
    def __init__(self, path: str) -> None:
        self._path = path
        self._started_s = time.monotonic()
        self._due_s = 0.0

    def report(self, rows: int, size_bytes: int = 0, total_rows: int = 0) -> None:
        """Takes the totals so far. Cheap enough to call for every batch."""
        now_s = time.monotonic()
        if now_s < self._due_s:
            return
        self._due_s = now_s + _PROGRESS_EVERY_S
        rate = rows / max(now_s - self._started_s, 0.001)
        _write(
            self._path, {"rows": rows, "bytes": size_bytes, "total_rows": total_rows, "rows_per_second": rate}
        )


def run_program(main: Callable[[Json, ProgressFile], Json]) -> NoReturn:
    request = json.load(sys.stdin)
    try:
        _write(request["result"], {"result": main(request["arguments"], ProgressFile(request["progress"]))})
    except TaskFailed as failure:
        print(failure, file=sys.stderr)
        reason, effect = str(failure), failure.effect
    except Exception as error:
        traceback.print_exc()
        reason, effect = f"{type(error).__name__}: {error}", 0
    else:
        sys.exit(0)
    for secret in request["masks"]:
        reason = reason.replace(secret, "***")
    _write(request["result"], {"failure": reason, "effect": effect})
    sys.exit(1)


def _write(path: str, content: Json) -> None:
    with open(f"{path}.new", "w") as file:
        json.dump(content, file)
    os.replace(file.name, path)
