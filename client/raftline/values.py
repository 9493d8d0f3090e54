"""Parameters, variables and watermarks: as Python objects, as `Value` messages and as text."""

import json
import math
import re
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from raftline.v1 import workflow_pb2 as pb
from raftline.v1.common_pb2 import Value, ValueList
from raftline.workflow.errors import WorkflowError, quoted

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
TRUTHS |= {"false": False, "no": False, "off": False, "0": False}
_INT64 = range(-(2**63), 2**63)


def to_value(python: object) -> Value:
    """Raises WorkflowError for an object that a Value cannot hold."""
    match python:
        case Value():
            return python
        case None:
            return Value()
        case bool():
            return Value(boolean=python)
        case int():
            return Value(integer=python) if python in _INT64 else Value(decimal=str(python))
        case float():
            return Value(number=python)
        case str() | PurePath():
            return Value(text=str(python))
        case datetime():
            return Value(timestamp=python.isoformat())
        case date():
            return Value(date=python.isoformat())
        case Decimal():
            return Value(decimal=f"{python:f}")
        case list() | tuple():
            return Value(list=ValueList(values=[to_value(item) for item in python]))
    raise WorkflowError(
        f"a value is text, a number, a boolean, a date, a timestamp or a list, not a {type(python).__name__}"
    )


def from_value(value: Value) -> Any:
    """Raises WorkflowError for a date, timestamp or decimal that is not one."""
    match value.WhichOneof("kind"):
        case None:
            return None
        case "date":
            return parse_text(value.date, pb.PARAM_TYPE_DATE)
        case "timestamp":
            return parse_text(value.timestamp, pb.PARAM_TYPE_TIMESTAMP)
        case "decimal":
            return parse_text(value.decimal, pb.PARAM_TYPE_DECIMAL)
        case "list":
            return [from_value(item) for item in value.list.values]
        case kind:
            return getattr(value, kind)


def as_text(python: object) -> str:
    """The form that a value has in an environment variable or a ${...}. A list is JSON."""
    match python:
        case None:
            return ""
        case bool():
            return "true" if python else "false"
        case date():
            return python.isoformat()
        case Decimal():
            return f"{python:f}"
        case list() | tuple():
            return json.dumps(python, default=as_text, ensure_ascii=False)
    return str(python)


def type_of(value: Value) -> pb.ParamType:
    """The type that has this kind of value. Null counts as text."""
    return _TYPES[value.WhichOneof("kind") or "text"]


def convert(value: Value, to: pb.ParamType) -> Value:
    """Gives the value as that type, with nothing lost, or raises WorkflowError. Null stays null."""
    python = from_value(value)
    if python is None or to in (pb.PARAM_TYPE_UNSPECIFIED, type_of(value)):
        return to_value(python)
    if isinstance(python, float) and python.is_integer() and to == pb.PARAM_TYPE_INTEGER:
        python = int(python)
    return to_value(parse_text(as_text(python), to))


def parse_text(text: str, to: pb.ParamType) -> Any:
    if to not in _PARSERS:
        return text
    parser, wanted = _PARSERS[to]
    try:
        return parser(text.strip())
    except (ValueError, KeyError, RecursionError):
        raise WorkflowError(f"{quoted(text)} is not {wanted}") from None


def _decimal(text: str) -> Decimal:
    if not NUMBER.fullmatch(text):
        raise ValueError(text)
    return Decimal(text)


def _integer(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,19}", text) or int(text) not in _INT64:
        raise ValueError(text)
    return int(text)


def _number(text: str) -> float:
    number = float(_decimal(text))
    if not math.isfinite(number):
        raise ValueError(text)
    return number


def _date(text: str) -> date:
    # With the year first there is no doubt which number is the month.
    if parts := re.fullmatch(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})", text):
        return date(*map(int, parts.groups()))
    moment = datetime.fromisoformat(text)
    if moment.time() != time():
        raise ValueError(text)
    return moment.date()


def _list(text: str) -> list[object]:
    if text.startswith("[") and '"' in text:
        items: list[object] = json.loads(text)
        if any(isinstance(item, list | dict) for item in items):
            raise ValueError(text)
        return items
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    return [item.strip() for item in text.split(",") if item.strip()]


_TYPES = {
    "text": pb.PARAM_TYPE_TEXT,
    "integer": pb.PARAM_TYPE_INTEGER,
    "number": pb.PARAM_TYPE_NUMBER,
    "boolean": pb.PARAM_TYPE_BOOLEAN,
    "date": pb.PARAM_TYPE_DATE,
    "timestamp": pb.PARAM_TYPE_TIMESTAMP,
    "decimal": pb.PARAM_TYPE_DECIMAL,
    "list": pb.PARAM_TYPE_LIST,
}
_PARSERS: dict[pb.ParamType, tuple[Callable[[str], object], str]] = {
    pb.PARAM_TYPE_INTEGER: (_integer, "a whole number"),
    pb.PARAM_TYPE_NUMBER: (_number, "a number such as 1234.5"),
    pb.PARAM_TYPE_DECIMAL: (_decimal, "a number such as 1234.50"),
    pb.PARAM_TYPE_BOOLEAN: (lambda text: TRUTHS[text.lower()], "true or false"),
    pb.PARAM_TYPE_DATE: (_date, "a date such as 2027-01-31"),
    pb.PARAM_TYPE_TIMESTAMP: (datetime.fromisoformat, "a timestamp such as 2027-01-31T18:30:00"),
    pb.PARAM_TYPE_LIST: (_list, 'a list such as a,b or ["a", "b"]'),
}
