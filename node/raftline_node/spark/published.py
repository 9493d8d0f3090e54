"""Lets SQL read what was published to S3 by its plain name, as in parquet.`s3://lake/sales`."""

import contextlib
import datetime
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote

from raftline_node import storage
from raftline_node.spark.sql_driver import Failure, tokens
from raftline_node.storage.publish.reading import Part, published_parts

_PATH = re.compile(r"`(s3a?://[^`*?{\[]+)`")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Views = dict[str, dict[str, Any]]


def follow_manifests(text: str, spell: Callable[[str], str]) -> tuple[str, Views]:
    """Puts a view's name in the place of each such table. Returns the text, and the views for the driver."""
    try:
        found = list(tokens(text)) if _PATH.search(text) else []
    except Failure:  # The driver reports it.
        return text, {}
    views: Views = {}
    for before, form, dot, table in reversed(list(zip(found, found[1:], found[2:], found[3:], strict=False))):
        path = _PATH.fullmatch(table[0])
        is_read = before[0].upper() in ("FROM", "JOIN", ",")
        if path and dot[0] == "." and is_read and (parts := _parts(path[1])):
            name = f"raftline_published_{len(views)}"
            views[name] = {"format": form[0], "parts": _with_columns(parts, spell)}
            line_breaks = "\n" * text.count("\n", form.start(), table.end())
            text = f"{text[: form.start()]}{name}{line_breaks} {text[table.end() :]}"
    return text, views


def _parts(path: str) -> list[Part]:
    try:
        return published_parts(storage.normalize(path))
    except storage.StorageError:
        raise
    except OSError:  # Spark may have keys that the node lacks. If it is a publish, Spark fails to find data.
        return []


def _with_columns(parts: Sequence[Part], spell: Callable[[str], str]) -> list[dict[str, Any]]:
    """Folders named `column=value` above a destination are columns, as they would be to Spark."""
    rows = [dict(name.split("=", 1) for name in part.folder.split("/") if "=" in name) for part in parts]
    kinds = {name: _kind([row.get(name, _NULL_PARTITION) for row in rows]) for name in set().union(*rows)}
    return [
        {
            "uri": spell(part.location),
            "columns": {
                name: {} if text == _NULL_PARTITION else {kinds[name]: unquote(text)}
                for name, text in row.items()
            },
        }
        for part, row in zip(parts, rows, strict=True)
    ]


def _kind(texts: list[str]) -> str:
    known = [text for text in texts if text != _NULL_PARTITION]
    if all(re.fullmatch(r"-?[0-9]{1,18}", text) for text in known):
        return "integer"
    with contextlib.suppress(ValueError):
        if all(datetime.date.fromisoformat(text).isoformat() == text for text in known):
            return "date"
    return "text"
