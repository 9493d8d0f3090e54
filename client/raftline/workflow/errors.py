"""The error for every mistake in a workflow, and help with wording it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from raftline.errors import InvalidRequestError

Keys = tuple[str | int, ...]


class WorkflowError(InvalidRequestError, ValueError):
    """A mistake in a workflow, its parameters or its folder.

    `keys` leads to the place in a workflow file. For a task it starts ("tasks", NAME), in whichever
    phase that is.
    """

    def __init__(self, message: str, keys: Keys = ()) -> None:
        super().__init__(message)
        self.keys = keys


@contextmanager
def at(*keys: str | int, label: str = "") -> Iterator[None]:
    """Adds where they happened to the errors raised inside."""
    try:
        yield
    except WorkflowError as error:
        raise WorkflowError(f"{label or keys[-1]}: {error}", keys + error.keys) from None


def quoted(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= 80 else shown[:77] + "...")


def nearest(word: str, known: Iterable[str]) -> str:
    """Gives "; did you mean 'x'?", or nothing if no known word is close."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word[:100].lower(), by_lower, n=1)
    return f"; did you mean {quoted(by_lower[matches[0]])}?" if matches else ""
