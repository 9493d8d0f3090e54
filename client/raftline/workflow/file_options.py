"""The `options` of an ingest of files."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from raftline.v1 import workflow_pb2 as pb
from raftline.values import parse_text
from raftline.workflow.errors import WorkflowError, at, nearest, quoted

FORMATS = ("csv", "jsonl", "parquet")


@dataclass(frozen=True)
class FileOptions:
    encoding: str = "utf-8"
    # Empty takes whichever of , ; tab and | the header has.
    delimiter: str = ""
    quote: str = '"'
    escape: str = ""
    # Unset, these three mean true, 0 and ".", and a file that suggests otherwise is refused.
    header: bool | None = None
    skip_footer: int | None = None
    decimal: str = ""
    skip_rows: int = 0
    comment: str = ""
    null_values: tuple[str, ...] = ()
    trim: bool = True
    thousands: str = ""
    date_format: str = ""
    timestamp_format: str = ""
    timezone: str = ""
    # What to do about columns that the schema does not name: keep, drop or fail.
    extra_columns: str = "keep"

    @classmethod
    def parse(cls, options: Mapping[str, str]) -> "FileOptions":
        known = [field.name for field in fields(cls)]
        parsed = {}
        for key, text in sorted(options.items()):
            if key not in known:
                hint = nearest(key, known) or f"; there are {', '.join(known)}"
                raise WorkflowError(f"unknown option {quoted(key)}{hint}", (key,))
            with at(key):
                parsed[key] = _parse_option(key, text)
        result = cls(**parsed)
        if (result.decimal or ".") == result.thousands:
            raise WorkflowError("`decimal` and `thousands` must differ", ("thousands",))
        return result


def _parse_option(key: str, text: str) -> Any:
    match key:
        case "header" | "trim":
            return parse_text(text, pb.PARAM_TYPE_BOOLEAN)
        case "skip_rows" | "skip_footer":
            if not 0 <= (count := parse_text(text, pb.PARAM_TYPE_INTEGER)) <= 10_000:
                raise WorkflowError("it must be from 0 to 10,000")
            return count
        case "null_values":
            return tuple(map(str, parse_text(text, pb.PARAM_TYPE_LIST)))
        case "delimiter" | "quote" | "escape" | "decimal" | "thousands":
            text = "\t" if text in ("tab", "\\t") else text
            if (
                len(text) > 1
                or not text.isascii()
                or text in ("\r", "\n", "\0")
                or (key, text) == ("decimal", "")
            ):
                raise WorkflowError(f"it must be one ASCII character, not {quoted(text)}")
        case "encoding":
            try:
                "a".encode(text)
            except (LookupError, ValueError):
                raise WorkflowError(f"there is no encoding {quoted(text)}; try cp1252 or utf-16") from None
        case "date_format" | "timestamp_format" if "%" not in text:
            raise WorkflowError(f"write it as for strptime, such as %d/%m/%Y, not {quoted(text)}")
        case "timezone":
            from raftline.workflow.ticks import zone

            zone(text)
        case "extra_columns" if text not in ("keep", "drop", "fail"):
            raise WorkflowError(f"it is keep, drop or fail, not {quoted(text)}")
    return text
