"""Parameter files: YAML, JSON, or name=value lines."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from raftline.workflow import document
from raftline.workflow.errors import WorkflowError, quoted

_ASSIGNMENT = re.compile(r"\s*(?:export\s+)?(?:\$\$)?(\w+)\s*=\s*(.*?)\s*")
_VALUE = re.compile(r"""(?:"(.*)"|'(.*)'|(.*?))(?:\s+#.*)?""")


def load_params(file: str | PathLike[str]) -> dict[str, Any]:
    """The values as they are written: text, or lists of it. A workflow gives them their types."""
    path = Path(file)
    text = document.read_text(path)
    lines = [
        (number, line)
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1)
        if line.strip() and not line.lstrip().startswith("#")
    ]
    if lines and _ASSIGNMENT.fullmatch(lines[0][1]):
        return _assignments(lines, path)
    params = document.parse(text, path) or {}
    if not isinstance(params, dict):
        raise WorkflowError(
            f"{path}:{lines[0][0]}: a parameter file has lines of `name: value` or name=value"
        )
    for name, value in params.items():
        if any(isinstance(item, dict | list) for item in (value if isinstance(value, list) else [value])):
            line = document.line_of(params, (name,))
            raise WorkflowError(
                f"{path}:{line}: parameter {quoted(name)} must be one value or a list of them"
            )
    # As in a workflow file, a key with nothing after it is as good as absent.
    return {name: value for name, value in params.items() if value is not None}


def _assignments(lines: list[tuple[int, str]], path: Path) -> dict[str, Any]:
    params = {}
    for number, line in lines:
        if not (assignment := _ASSIGNMENT.fullmatch(line)):
            raise WorkflowError(f"{path}:{number}: this line is not name=value, as those above it are")
        name, written = assignment.groups()
        if name in params:
            raise WorkflowError(f"{path}:{number}: duplicate parameter {quoted(name)}")
        value = _VALUE.fullmatch(written)
        params[name] = value[value.lastindex or 0] if value else written
    return params
