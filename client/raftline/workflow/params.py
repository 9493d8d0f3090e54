"""A workflow's parameters: their declarations, and the values that a run gets."""

import keyword
import math
import re
from collections.abc import Mapping

from raftline.v1 import workflow_pb2 as pb
from raftline.v1.common_pb2 import Value
from raftline.values import convert, type_of
from raftline.workflow import limits
from raftline.workflow.errors import WorkflowError, at, nearest, quoted
from raftline.workflow.expressions import CONSTANTS

ENV_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
_RESERVED = {"item", "tasks", "run", "scheduled", *CONSTANTS}
PROXY = re.compile(r"(https?|all|no)_proxy|(HTTPS?|ALL|NO)_PROXY")
# These decide which code runs, or where it connects to.
_PROTECTED = re.compile(
    r"(RAFTLINE|LD|DYLD|BASH|PYSPARK|KRB5|GIT_CONFIG|GIT_SSH)_\w*|PYTHON[A-Z]*|PATH|CDPATH|CLASSPATH|HOME|TMPDIR"
    r"|IFS|PS4|SHELL|SHELLOPTS|BASHOPTS|GCONV_PATH|PERL5(LIB|OPT)|RUBY(LIB|OPT)|NODE_(PATH|OPTIONS)|VIRTUAL_ENV"
    r"|JAVA_(HOME|OPTS|TOOL_OPTIONS)|(_|JDK_)JAVA_OPTIONS|(SPARK|HADOOP|YARN)_(HOME|CONF_DIR|\w*OPTS|\w*CLASSPATH)"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|" + PROXY.pattern
)


def is_protected(name: str) -> bool:
    return _PROTECTED.fullmatch(name) is not None


def check_name(name: str) -> None:
    """Refuses what cannot be the name of a parameter or variable."""
    if not ENV_NAME.fullmatch(name):
        raise WorkflowError(
            f"{quoted(name)} cannot be an environment variable; use letters, digits and _, and no digit first"
        )
    if name in _RESERVED or name.startswith("RAFTLINE_") or name in keyword.kwlist[:3]:
        raise WorkflowError(f"{quoted(name)} is a name that Raftline uses itself; pick another")


def declared_type(param: pb.Param) -> pb.ParamType:
    return param.type or type_of(param.default_value)


def check_declarations(workflow: pb.Workflow) -> None:
    if len(workflow.params) > limits.PARAMS:
        raise WorkflowError(f"a workflow may have at most {limits.PARAMS:,} parameters", ("params",))
    for name, param in sorted(workflow.params.items()):
        with at("params", name, label=f"parameter {quoted(name)}"):
            check_name(name)
            if param.type not in pb.ParamType.values():
                raise WorkflowError(f"there is no type {param.type}")
            _typed(param.default_value, param)


def resolve_params(
    workflow: pb.Workflow, given: Mapping[str, Value], *, partial: bool = False
) -> dict[str, Value]:
    """Every parameter's value, of its type. With `partial`, just the given ones."""
    declared = workflow.params
    for name in sorted(given):
        if name not in declared:
            hint = nearest(name, declared) or f"; it has {', '.join(sorted(declared)[:20]) or 'none'}"
            raise WorkflowError(f"workflow {quoted(workflow.name)} has no parameter {quoted(name)}{hint}")
    resolved = {}
    for name in sorted(given if partial else declared):
        param = declared[name]
        with at("params", name, label=f"parameter {quoted(name)}"):
            resolved[name] = value = _typed(given.get(name, param.default_value), param)
        if param.required and not value.WhichOneof("kind"):
            raise WorkflowError(f"parameter {quoted(name)} is required; give it with -p {name}=VALUE")
    if sum(value.ByteSize() for value in resolved.values()) > limits.PARAMS_BYTES:
        raise WorkflowError(f"the parameters are over the limit of {limits.PARAMS_BYTES // 1024} KiB")
    return resolved


def _typed(value: Value, param: pb.Param) -> Value:
    typed = convert(value, declared_type(param))
    for item in typed.list.values or [typed]:
        if "\0" in item.text or not math.isfinite(item.number):
            raise WorkflowError("a value cannot hold a NUL character, an infinity or a NaN")
        if item is not typed and item.WhichOneof("kind") in ("list", None):
            raise WorkflowError("a list cannot hold lists or empty items")
    return typed
