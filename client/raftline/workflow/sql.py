"""What can be told of a task's SQL without running it, in any dialect."""

import re

_QUOTED = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|`[^`]*+`?|\$(\w*+)\$.*?(?:\$\1\$|\Z)""",
    re.DOTALL,
)
# A colon after a name or a bracket is a cast, a slice, a label or a path into JSON.
_BOUND = re.compile(r"(?<![\w:\[\])?]):([A-Za-z_]\w*)")
_TYPE_FIELDS = re.compile(r"\bstruct\s*<[^;<>]*+", re.IGNORECASE)
_READS = re.compile(
    r"[\s(]*(select|with|values|table|from|show|describe|desc|explain|use|set|reset|declare|cache|uncache"
    r"|create\s+(or\s+replace\s+)?temp(orary)?\s+(view|function))\b",
    re.IGNORECASE,
)
_WRITES = re.compile(r"\b(insert|update|delete|merge|into|nextval|setval|global|persist)\b", re.IGNORECASE)


def _code(text: str) -> str:
    return _QUOTED.sub(lambda match: " " if match[0][0] in "-/" else "?", text)


def without_comments(text: str) -> str:
    return _QUOTED.sub(lambda match: " " if match[0][0] in "-/" else match[0], text)


def bound_names(text: str) -> list[str]:
    """The names that the SQL surely expects to be bound, as :name."""
    return _BOUND.findall(_TYPE_FIELDS.sub("?", _code(text)))


def is_read_only(text: str) -> bool:
    """False unless every statement plainly only reads."""
    statements = [statement for statement in _code(text).split(";") if statement.strip()]
    return all(_READS.match(statement) and not _WRITES.search(statement) for statement in statements)
