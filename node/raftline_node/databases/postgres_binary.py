"""Decodes PostgreSQL's binary COPY format into Arrow, a column at a time.

A row is a 16-bit field count, then for each field a 32-bit length (-1 for NULL) and that many bytes. Read so,
finding a row takes all the rows before it. The query therefore puts a random 8-byte mark first in each row.
One search finds every row's start, and from there NumPy steps through the fields of all rows at once. That
each row ends where the next begins proves that no mark was false.
"""

import random
import struct
from typing import Any

import numpy as np
import pyarrow as pa

from raftline_node.databases.errors import DatabaseError, unreadable
from raftline_node.databases.session import Column, Scan
from raftline_node.databases.types import from_text, misfit

# The widest decimal whose digits fit 64 bits. Wider ones travel as text.
MAX_BINARY_PRECISION = 18

_SIGNATURE = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_TRAILER = b"\xff\xff"
_MARK_LEAD = 0xF7  # Never in UTF-8, and rare in numbers.
_ROW_HEAD_BYTES = 2 + 4 + 8
# A field is fetched at its type's full width, which may reach past the last row.
_PADDING_BYTES = 32
_FIXED = {"bool": "i1", "int2": "i2", "int4": "i4", "int8": "i8", "float4": "f4", "float8": "f8"}
_FIXED |= {"date": "i4", "timestamp": "i8", "timestamptz": "i8"}
# PostgreSQL counts from 2000, and Arrow from 1970.
_EPOCH_DAYS = 10_957
_EPOCHS = {"date": _EPOCH_DAYS} | dict.fromkeys(("timestamp", "timestamptz"), _EPOCH_DAYS * 86_400_000_000)
_NEGATIVE = 0x4000
_POWERS = 10 ** np.arange(19, dtype=np.int64)


class Decoder:
    def __init__(self, scan: Scan) -> None:
        self._schema = scan.schema
        self._mark = bytes([_MARK_LEAD] * 3 + random.SystemRandom().choices(range(_MARK_LEAD), k=5))
        # Columns of fixed width are sent first, so that one fetch takes them all.
        fixed = [c for c in scan.columns if c.wire in _FIXED and not pa.types.is_list(c.type)]
        self._columns = fixed + [column for column in scan.columns if column not in fixed]
        self._head = np.dtype([(f"f{i}", _fixed_layout(column)) for i, column in enumerate(fixed)])
        mark = Column("", pa.int64(), f"'{int.from_bytes(self._mark, signed=True)}'::int8")
        self.sent = Scan(scan.relation, [mark, *self._columns])

    def decode(self, pieces: list[bytes], *, first: bool, last: bool) -> Any:
        """Takes whole rows, with the stream's header if they are the first and its trailer if the last."""
        padding = bytes(_PADDING_BYTES + self._head.itemsize)
        data = b"".join([*pieces, padding])
        begin, end = len(_SIGNATURE) * first, len(data) - len(padding) - len(_TRAILER) * last
        starts = self._find_rows(data, end)
        positions = starts + _ROW_HEAD_BYTES
        arrays = self._decode_head(data, positions)
        for column in self._columns[len(arrays) :]:
            decode = _decode_lists if pa.types.is_list(column.type) else _decode
            arrays[column.name], lengths = decode(data, positions, column)
            positions += lengths
            positions += 4
        if not np.array_equal(np.append(starts, end), np.append(begin, positions)):
            raise DatabaseError("the rows that PostgreSQL sent do not line up")
        return pa.RecordBatch.from_arrays([arrays[name] for name in self._schema.names], schema=self._schema)

    def _find_rows(self, data: bytes, end: int) -> Any:
        # The mark begins with three equal bytes, so two of them are aligned, which halves the search.
        pairs = np.flatnonzero(np.frombuffer(data, np.uint16, end // 2) == _MARK_LEAD * 0x101) * 2
        leads = pairs - (np.frombuffer(data, np.uint8).take(pairs - 1) == _MARK_LEAD)
        return leads[_fetch(data, leads, 8).view(np.int64) == np.frombuffer(self._mark, np.int64)[0]] - 6

    def _decode_head(self, data: bytes, positions: Any) -> dict[str, Any]:
        """The fixed columns up to the first with a NULL, which shifts what follows. Advances `positions`."""
        arrays, offset = {}, 0
        heads = _fetch(data, positions, self._head.itemsize).view(self._head) if self._head.names else {}
        for name, column in zip(self._head.names or (), self._columns, strict=False):
            fields = heads[name]
            # A length is either the width or -1, so its first byte tells.
            if fields["length"].view(np.dtype((np.int8, 4)))[:, 0].any():
                break
            arrays[column.name] = _fixed_array(fields["value"], None, column)
            offset += fields.itemsize
        positions += offset
        return arrays


def _fetch(data: bytes, positions: Any, width: int) -> Any:
    """The `width` bytes at each position."""
    return np.ndarray((len(data) - width + 1,), f"V{width}", data, strides=(1,))[positions]


def _fields(data: bytes, positions: Any, body: list[tuple[str, str]]) -> tuple[Any, Any, Any]:
    """The fields at `positions`, their lengths with 0 for NULL, and which are set, or None if all are."""
    layout = np.dtype([("length", ">i4"), *body])
    fields = _fetch(data, positions, layout.itemsize).view(layout)
    lengths = fields["length"].astype(np.int64)
    if not len(lengths) or lengths.min() >= 0:
        return fields, lengths, None
    return fields, np.maximum(lengths, 0), lengths >= 0


def _array(arrow_type: Any, count: int, valid: Any, *buffers: Any) -> Any:
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(arrow_type, count, [bitmap, *map(pa.py_buffer, buffers)])


def _decode(data: bytes, positions: Any, column: Column) -> tuple[Any, Any]:
    if column.wire in _FIXED:
        fields, lengths, valid = _fields(data, positions, _fixed_layout(column)[1:])
        return _fixed_array(fields["value"], valid, column), lengths
    if column.wire == "numeric":
        return _decode_decimals(data, positions, column)
    _, lengths, valid = _fields(data, positions, [])
    # Seen as an array in which values and the gaps between them alternate, the data needs one copy.
    count = len(positions)
    offsets = np.zeros(2 * count + 1, np.int32)
    offsets[1::2] = positions + 4
    offsets[2::2] = offsets[1::2] + lengths
    spans = _array(pa.binary() if column.wire == "bytea" else pa.string(), 2 * count, None, offsets, data)
    array = spans.take(_array(pa.int32(), count, valid, np.arange(1, 2 * count, 2, dtype=np.int32)))
    return array if array.type == column.type else from_text(column.name, array, column.type), lengths


def _fixed_layout(column: Column) -> list[tuple[str, str]]:
    return [("length", ">i4"), ("value", f">{_FIXED[column.wire]}")]


def _fixed_array(sent: Any, valid: Any, column: Column) -> Any:
    code = _FIXED[column.wire]
    values = sent.astype(code)
    if valid is not None:
        values[~valid] = 0
    if (epoch := _EPOCHS.get(column.wire)) and len(values):
        limits = np.iinfo(code)
        if values.min() == limits.min or values.max() > limits.max - epoch:
            raise unreadable(column.name, "holds infinity, or a time past the last that Spark has")
        values += epoch
    if column.wire == "bool":
        values = np.packbits(values, bitorder="little")
    return _array(column.type, len(sent), valid, values)


def _decode_decimals(data: bytes, positions: Any, column: Column) -> tuple[Any, Any]:
    """A numeric is `count` digits in base 10,000, of which the first stands for 10,000 to the `weight`."""
    scale = column.type.scale
    most = -(-scale // 4) - (scale - column.type.precision) // 4
    names = ["count", "weight", "sign", "scale", *map(str, range(most))]
    fields, lengths, valid = _fields(data, positions, [(name, ">i2") for name in names])
    counts, weights, signs = (fields[name].astype(np.int16) for name in names[:3])
    if valid is not None:
        counts, weights, signs = counts * valid, weights * valid, signs * valid
    signed = signs.any()
    if signed and (signs & ~_NEGATIVE).any():
        raise misfit(column.name, "NaN", column.type)
    # The last digit may reach past the scale, where it has only zeros. Those are cut, to stay in 64 bits.
    shifts = (weights - counts + 1) * 4 + scale
    values = np.zeros(len(positions), np.int64)
    cut = 10 ** (-scale % 4)
    for place in range(counts.max(initial=0)):
        present = counts > place
        digits = fields[str(place)].astype(np.int16) * present
        factors = present * np.int16(9_999) + np.int16(1)
        if cut > 1:
            partial = (weights - place) * 4 + scale < 0
            digits -= (digits - digits // cut) * partial
            factors -= (present & partial) * np.int16(10_000 - 10_000 // cut)
        values *= factors
        values += digits
    values *= _POWERS.take(shifts, mode="clip")
    if signed:
        values *= 1 - (signs >> 13)
    return _array(column.type, len(values), valid, values), lengths


def _decode_lists(data: bytes, positions: Any, column: Column) -> tuple[Any, Any]:
    """An array is its dimensions and then its elements, each laid out as a field is."""
    _, lengths, valid = _fields(data, positions, [])
    elements: list[int] = []
    offsets = [0]
    for position, length in zip(positions.tolist(), lengths.tolist(), strict=True):
        dimensions, _, _, count, lower = struct.unpack_from(">5i", data, position + 4)
        if length and dimensions:
            if (dimensions, lower) != (1, 1):
                raise unreadable(column.name, "holds an array that has several dimensions or starts off 1")
            position += 24
            for _ in range(count):
                elements.append(position)
                position += 4 + max(struct.unpack_from(">i", data, position)[0], 0)
        offsets.append(len(elements))
    element = Column(column.name, column.type.value_type, "", column.wire)
    values, _ = _decode(data, np.array(elements, np.int64), element)
    mask = None if valid is None else pa.array(~valid)
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values, column.type, mask=mask), lengths
