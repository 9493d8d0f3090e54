"""What the commands share: their registry, common options, and the client."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from raftline.cli.output import note
from raftline.errors import InvalidRequestError

if TYPE_CHECKING:
    from raftline.client import Client

F = TypeVar("F", bound=Callable[..., None])

INTERRUPTED = 130
READER_GONE = 141  # As for a program that SIGPIPE ends.
COUNT: dict[str, Any] = {"min": 1, "max": 10**9}

commands: dict[tuple[str, ...], tuple[Callable[..., None], dict[str, Any]]] = {}
root_options: dict[str, str | None] = {}

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Timeout = Annotated[
    str | None,
    typer.Option(
        "--resilience-timeout",
        metavar="SECONDS",
        help="How long to keep trying the cluster; 0 tries once.",
        show_default=False,
    ),
]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a unique prefix of it.")]
Detach = Annotated[bool, typer.Option("--detach", "-d", help="Print the run's id and return at once.")]
Key = Annotated[str, typer.Option("--key", metavar="KEY", help="The same key gives the same run.")]
Priority = Annotated[int, typer.Option(metavar="N", help="Higher goes first.", min=-1_000_000, max=1_000_000)]
Params = Annotated[list[str] | None, typer.Option("--param", "-p", metavar="K=V", help="Set a parameter.")]
ParamFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A file of parameters; -p overrides it.")
]


def command(words: str, *examples: str, **settings: Any) -> Callable[[F], F]:
    """Registers a command. Each example is what follows `raftline WORDS`."""

    def register(function: F) -> F:
        lines = "".join(f"\n  raftline {words} {example}".rstrip() for example in examples)
        commands[tuple(words.split())] = function, {"epilog": f"\b\nExamples:{lines}", **settings}
        return function

    return register


def client_options(timeout: str | None) -> dict[str, Any]:
    return {
        "resilience_timeout": root_options.get("timeout") if timeout is None else timeout,
        "on_retry": note,
    }


def connect(timeout: str | None, **options: Any) -> "Client":
    from raftline.client import Client

    return Client(**client_options(timeout), **options)


def read_params(pairs: list[str] | None, file: Path | None) -> dict[str, Any]:
    params: dict[str, Any] = {}
    if file:
        from raftline.workflow import load_params

        params |= load_params(file)
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise InvalidRequestError(f"-p takes NAME=VALUE, not {pair!r}.")
        params[name] = value
    return params


def read_secret(prompt: str) -> str:
    """From a hidden prompt at a terminal, and else all of standard input less its last line end."""
    if sys.stdin.isatty():
        return str(typer.prompt(prompt, hide_input=True, default="", show_default=False, err=True))
    return sys.stdin.buffer.read().decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
