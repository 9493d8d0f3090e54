"""Commands that work on workflow files, with no cluster."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from raftline import examples, workflow
from raftline._api.sources import to_params, workflow_file
from raftline.cli.common import Json, ParamFile, Params, command, read_params
from raftline.cli.output import clean, note, print_json, print_list
from raftline.v1 import workflow_pb2
from raftline.wording import count

File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A workflow file, or a folder with a workflow.yaml.")
]


def load_checked(file: str | Path, params: Mapping[str, Any], *, partial: bool) -> workflow_pb2.Workflow:
    """With `partial`, a required parameter may still be missing."""
    loaded = workflow.load(workflow_file(file))
    workflow.resolve_params(loaded, to_params(params), partial=partial)
    return loaded


@command("init", "hello", "--list", "partner --example partner-file")
def init(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write it.")] = Path(),
    example: Annotated[str, typer.Option(metavar="NAME", help="Which example.")] = examples.DEFAULT,
    only_list: Annotated[bool, typer.Option("--list", help="List the examples.")] = False,
    as_json: Json = False,
) -> None:
    """Write an example project. Nothing is overwritten."""
    if only_list:
        listed = [{"name": name, "description": text} for name, text in examples.EXAMPLES.items()]
        print_list(listed, as_json, ["EXAMPLE", "DESCRIPTION"], lambda each: list(each.values()), "")
        return
    files = [str(file) for file in examples.write(example, folder)]
    if as_json:
        print_json({"files": files})
        return
    print(*map(clean, files), sep="\n")
    if example == examples.DEFAULT:
        note(f"Try it:  raftline run {shlex.quote(files[0])} --local")
    else:
        note(f"The comment at the top of {files[0]} says how to run it.")


@command("validate", "workflow.yaml", "workflow.yaml -p day=2027-01-02")
def validate(file: File, param: Params = None, param_file: ParamFile = None, as_json: Json = False) -> None:
    """Check a workflow, and any parameters given, with no cluster."""
    from raftline.workflow import folder

    loaded = load_checked(file, read_params(param, param_file), partial=True)
    folder.pack(workflow_file(file).parent)  # Refuses a folder that is too large to travel.
    tasks = list(workflow.check(loaded))
    if as_json:
        print_json({"valid": True, "workflow": loaded.name, "tasks": tasks})
    else:
        print(clean(f"{file} is valid: {loaded.name}, with {count(len(tasks), 'task')}."))


@command("graph", "workflow.yaml > workflow.mmd")
def graph(file: File, as_json: Json = False) -> None:
    """Print a workflow's phases and tasks as a Mermaid flowchart."""
    chart = workflow.mermaid(workflow.load(workflow_file(file)))
    print(json.dumps({"mermaid": chart}) if as_json else chart.rstrip("\n"))


@command("schema", "> raftline.schema.json")
def schema(as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False) -> None:
    """Print the JSON Schema of workflow files, for editors."""
    print(json.dumps(workflow.json_schema(), indent=2))
