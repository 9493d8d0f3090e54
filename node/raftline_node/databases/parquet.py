"""Writes a stream of batches as one Parquet file of a dataset, in bounded memory."""

import os
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from raftline_node import storage

_ROW_GROUP_BYTES = 24 << 20
_PROBE_ROWS = 2000


class PartWriter:
    def __init__(self, folder_uri: str, number: int, schema: Any) -> None:
        self._uri = storage.join(folder_uri, f"part-{number:05}.parquet")
        self._schema = schema
        self._batches: list[Any] = []
        self._held_bytes = 0
        self._file: Any = None
        self._writer: Any = None
        # The first part is written even with no rows, since it carries the columns.
        self._required = number == 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure and (self._batches or (self._required and not self._writer)):
            self._flush()
        if self._writer:
            self._writer.close()
            self._file.close()

    def write(self, batch: Any) -> None:
        self._batches.append(batch)
        self._held_bytes += batch.get_total_buffer_size()
        if self._held_bytes >= _ROW_GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        table = pa.Table.from_batches(self._batches, self._schema)
        self._batches, self._held_bytes = [], 0
        if not self._writer:
            filesystem, path = storage.open_uri(self._uri)
            self._file = filesystem.open_output_stream(path, compression=None)
            self._writer = pq.ParquetWriter(self._file, self._schema, **_encodings(table))
        start = self._file.tell()
        self._writer.write_table(table)
        if storage.is_local(self._uri) and hasattr(os, "posix_fadvise"):
            # Starts writing back now, which leaves the sync at the end little to wait for.
            os.posix_fadvise(self._file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)


def _encodings(table: Any) -> dict[str, Any]:
    """Arrow's defaults try a dictionary and keep statistics for every column, which doubles the time."""
    probe = table.slice(0, _PROBE_ROWS)
    repeating, ordered = [], []
    for field, values in zip(table.schema, probe.columns, strict=True):
        if field.type in (pa.string(), pa.binary()):
            if len(values.unique()) * 10 <= len(values):
                repeating.append(field.name)
        elif not pa.types.is_nested(field.type):
            ordered.append(field.name)
    return {
        "use_dictionary": repeating,
        "write_statistics": ordered,
        "store_decimal_as_integer": True,
        "store_schema": False,
    }
