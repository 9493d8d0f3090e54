"""Builds the Typer application, and turns whatever goes wrong into a message and an exit code."""

import inspect
import io
import os
import sys
from importlib import import_module
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperGroup
from typer.models import ArgumentInfo

from raftline.cli import common
from raftline.cli.output import clean_lines, note, paint
from raftline.errors import RaftlineError

# The sections of --help, with each module's commands. Only the module that is asked for is imported.
SECTIONS = {
    "Get started": {"demo": "demo", "hosting": "up down", "authoring": "init validate graph schema"},
    "Run": {"running": "run submit ingest wait", "inspecting": "runs status events show", "logs": "logs"},
    "Stop and recover": {"recovery": "cancel abort recover rollback purge"},
    "Schedule": {"deployments": "deploy undeploy workflows pause resume backfill watermark"},
    "Data": {"data": "connection secret cache"},
    "Operate": {"cluster": "cluster doctor", "hosting": "node", "access": "token login whoami ui"},
}
GROUPS = {
    "cache": "List or clear your ingest cache.",
    "cluster": "Inspect, configure and change the cluster.",
    "connection": "Add, list, test and remove database connections.",
    "node": "Set up and start one node of a real cluster.",
    "secret": "Set, list and remove secrets that tasks get as environment variables.",
    "token": "Create, list and revoke users' tokens.",
    "watermark": "List or move the watermarks of incremental ingests.",
}
_MODULES = {
    name: module for part in SECTIONS.values() for module, names in part.items() for name in names.split()
}
_NEXT_STEPS = {
    "UNAUTHENTICATED": "Sign in with `raftline login`, or set RAFTLINE_TOKEN.",
    "DENIED": "`raftline whoami` shows your role. An admin can make another: `raftline token create`.",
    "DISABLED": "An admin can allow runs again with `raftline cluster enable`.",
    "INTERNAL": "This is a fault in Raftline. The node's log has the details.",
}
_HELP = """Run Spark data pipelines, and keep them running when machines fail.

\b
Examples:
  raftline demo
  raftline up --detach
  raftline init hello && raftline run hello/workflow.yaml

Exit codes: 0 done; 1 the run did not succeed; 2 bad usage or input, or forbidden by the state; 3 no
cluster within the resilience timeout; 4 not allowed.
"""


class _ReaderGone(Exception):
    """Gets a broken pipe past Typer, which would exit with the code of a run that failed."""


class _SectionedGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise _ReaderGone from None

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, modules in SECTIONS.items():
            names = " ".join(modules.values()).split()
            with formatter.section(title):
                formatter.write_dl([(f"{n:10}", self.commands[n].get_short_help_str(90)) for n in names])


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"raftline {version('raftline')}")
        raise typer.Exit


def _root(
    timeout: common.Timeout = None,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    common.root_options["timeout"] = timeout


def build(only: str | None = None) -> typer.Typer:
    """The whole application, or just the part that the command `only` needs."""
    for module in [_MODULES[only]] if only else dict.fromkeys(_MODULES.values()):
        import_module(f"raftline.cli.{module}")
    plain: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}
    app = typer.Typer(
        cls=_SectionedGroup,
        callback=_root,
        help=_HELP,
        add_completion=not only,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        **plain,
    )
    groups = {name: typer.Typer(help=text, **plain) for name, text in GROUPS.items() if only in (None, name)}
    for name, group in groups.items():
        app.add_typer(group, name=name)
    for words, (function, settings) in common.commands.items():
        if only in (None, words[0]):
            groups.get(words[0], app).command(words[-1], **settings)(function)
    return app


def _call_directly(arguments: list[str]) -> bool:
    """Runs a line that has nothing to parse: a command, its required words and perhaps --json.

    Scripts poll with such lines, and Typer's parser, which loads pydantic, would take a third of their time.
    """
    import_module(f"raftline.cli.{_MODULES[arguments[0]]}")
    depth = 2 if arguments[0] in GROUPS else 1
    if (name := tuple(arguments[:depth])) not in common.commands:
        return False
    function = common.commands[name][0]
    words = [word for word in arguments[depth:] if word != "--json"]
    parameters = inspect.signature(function).parameters
    required = [get_args(each.annotation) for each in parameters.values() if each.default is each.empty]
    if "as_json" not in parameters or len(words) != len(required) or any(word[:1] == "-" for word in words):
        return False
    if not all(kind is str and isinstance(role, ArgumentInfo) for kind, role in required):
        return False
    function(*words, as_json="--json" in arguments)
    return True


def run(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    only = arguments[0] if arguments and arguments[0] in _MODULES else None
    try:
        try:
            if not (only and _call_directly(arguments)):
                build(only)(arguments, prog_name="raftline")
        finally:
            sys.stdout.flush()
    except typer.Exit as ended:
        return ended.exit_code
    except RaftlineError as error:
        _complain(str(error), _next_step(error, arguments))
        return error.exit_code
    except (BrokenPipeError, _ReaderGone):
        # The outcome went unheard, and may have been a failure. Python's last flush must not raise again.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return common.READER_GONE
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return 2
    except UnicodeError as error:
        _complain(f"The input is not UTF-8 text: {error}.")
        return 2
    except (KeyboardInterrupt, typer.Abort):
        return common.INTERRUPTED
    except Exception as error:
        if os.environ.get("RAFTLINE_DEBUG"):
            raise
        _complain(
            f"{type(error).__name__}: {error}", "This is a fault in Raftline. RAFTLINE_DEBUG=1 shows where."
        )
        return 2
    return 0


def _next_step(error: RaftlineError, arguments: list[str]) -> str:
    if "`raftline " in str(error):
        return ""
    command = next((word for word in arguments if word in _MODULES), "")
    if error.reason == "NOT_FOUND":
        folders = [word for word in arguments[1:] if os.path.isfile(f"{word}/workflow.yaml")]
        if command == "run" and folders:
            return f"To run the folder of that name, write `raftline run {folders[0]}/`."
        lists = {"running": "workflows", "deployments": "workflows", "cluster": "cluster status"}
        listing = (
            f"{command} list" if command in GROUPS and command != "cluster" else lists.get(_MODULES[command])
        )
        if listing and command != "wait":
            return f"`raftline {listing}` shows what there is."
        return "`raftline runs` lists the runs, and `raftline status RUN` a run's tasks."
    if error.reason == "CONFLICT" and _MODULES.get(command) == "recovery":
        return "`raftline status RUN` shows the run's state."
    return _NEXT_STEPS.get(error.reason, "")


def _complain(message: str, next_step: str = "") -> None:
    note(f"{paint('Error:', 'failed', sys.stderr)} {clean_lines(message)}", trusted=True)
    if next_step:
        note(next_step)
