"""MySQL and MariaDB, through asyncmy. Values travel as text, which Arrow parses a column at a time."""

import asyncio
import ssl
from collections.abc import Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import asyncmy
import pyarrow as pa
import pyarrow.compute as pc
import uvloop
from asyncmy.constants import CLIENT, FIELD_TYPE
from asyncmy.cursors import SSCursor

from raftline_node.databases import fitting, types
from raftline_node.databases.dialect import name_parts
from raftline_node.databases.dialects import MysqlDialect
from raftline_node.databases.errors import DatabaseError, ReadOnlyError, UnreachableError, column_error
from raftline_node.databases.session import (
    IDLE_TIMEOUT_S,
    LOCK_TIMEOUT_S,
    Column,
    Scan,
    Sink,
    StreamingSession,
    Target,
    fetch_batches,
)
from raftline_node.databases.urls import Address

_STATEMENT_BYTES = 1 << 20
_UNSIGNED, _BINARY_CHARSET = 32, 63
# Signed and unsigned.
_INTEGERS = {
    FIELD_TYPE.TINY: (pa.int8(), pa.int16()),
    FIELD_TYPE.SHORT: (pa.int16(), pa.int32()),
    FIELD_TYPE.INT24: (pa.int32(), pa.int32()),
    FIELD_TYPE.LONG: (pa.int32(), pa.int64()),
    FIELD_TYPE.LONGLONG: (pa.int64(), pa.decimal128(20, 0)),
    FIELD_TYPE.YEAR: (pa.int16(), pa.int16()),
}
_TYPES = {
    FIELD_TYPE.FLOAT: pa.float32(),
    FIELD_TYPE.DOUBLE: pa.float64(),
    FIELD_TYPE.DATE: pa.date32(),
    FIELD_TYPE.DATETIME: types.LOCAL_TIME,
    FIELD_TYPE.TIMESTAMP: types.INSTANT,
    **dict.fromkeys((FIELD_TYPE.TIME, FIELD_TYPE.JSON, FIELD_TYPE.NULL), pa.string()),
}
_CREATED = {
    pa.bool_(): "BOOLEAN",
    pa.int8(): "TINYINT",
    pa.int16(): "SMALLINT",
    pa.int32(): "INT",
    pa.int64(): "BIGINT",
    pa.float32(): "FLOAT",
    pa.float64(): "DOUBLE",
    pa.date32(): "DATE",
    **dict.fromkeys((types.LOCAL_TIME, types.INSTANT), "DATETIME(6)"),
}
# Too many connections, a shutdown, and a server that is away.
_PASSING = {1040, 1053, 1203, 1226, 2002, 2003, 2006, 2013}
_READ_ONLY = 1792
_TLS_MODES = {
    **dict.fromkeys(("disabled", "disable", "false"), "off"),
    **dict.fromkeys(("preferred", "prefer"), "preferred"),
    **dict.fromkeys(("required", "require", "trust", "true"), "required"),
    "verifyca": "authority",
    **dict.fromkeys(("verifyidentity", "verifyfull"), "identity"),
}
_DROPPED_MODES = {"NO_BACKSLASH_ESCAPES", "EMPTY_STRING_IS_NULL", ""}


def connect(address: Address, timeout_s: float, create: bool) -> "Mysql":
    options = {_squeeze(name): value for name, value in address.options.items()}
    mode = _TLS_MODES.get(
        _squeeze(options.get("sslmode", options.get("usessl", options.get("ssl", "prefer"))))
    )
    if not mode:
        raise DatabaseError("ssl-mode is one of disabled, preferred, required, verify_ca and verify_identity")
    if len(address.hosts) > 1:
        raise DatabaseError("a MySQL URL takes one host")
    host, _, port = address.hosts[0].rpartition(":")

    async def open_connection(tls: ssl.SSLContext | None) -> Any:
        return await asyncmy.connect(
            host=unquote(host).strip("[]"),
            port=int(port),
            user=address.user,
            password=address.password.encode(),
            database=address.database or None,
            charset="utf8mb4",
            conv={},
            autocommit=True,
            client_flag=CLIENT.FOUND_ROWS,
            ssl=tls,
            program_name="raftline",
            allow_public_key_retrieval=options.get("allowpublickeyretrieval", "").lower() == "true",
        )

    async def negotiate() -> Any:
        try:
            return await open_connection(_tls(mode, options))
        except (asyncmy.errors.OperationalError, OSError) as error:
            # The driver tries TLS whether or not the server offers it. The server's own errors are below 2000.
            if mode != "preferred" or (not isinstance(error, OSError) and error.args[0] < 2000):
                raise
        return await open_connection(None)

    loop = uvloop.new_event_loop()
    try:
        connection = loop.run_until_complete(asyncio.wait_for(negotiate(), timeout_s))
    except (asyncmy.errors.MySQLError, OSError) as error:
        loop.close()
        passing = isinstance(error, TimeoutError | ConnectionError) or error.args[0] in _PASSING
        raise (UnreachableError if passing else DatabaseError)(_message(error) or "no answer") from None
    return Mysql(
        loop, connection, null_zero_dates=_squeeze(options.get("zerodatetimebehavior", "")) == "converttonull"
    )


def _squeeze(word: str) -> str:
    """Clients spell one option as ssl-mode, ssl_mode and sslMode."""
    return word.lower().replace("-", "").replace("_", "")


def _tls(mode: str, options: dict[str, str]) -> ssl.SSLContext | None:
    if mode == "off":
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = mode == "identity"
    if mode in ("preferred", "required"):
        context.verify_mode = ssl.CERT_NONE
    elif "sslca" in options:
        context.load_verify_locations(options["sslca"])
    else:
        context.load_default_certs()
    if "sslcert" in options:
        context.load_cert_chain(options["sslcert"], options.get("sslkey"))
    return context


def _message(error: Exception) -> str:
    return str(error.args[-1] if error.args else error)


class Mysql(StreamingSession):
    dialect = MysqlDialect()
    schema_changes_commit = True

    def __init__(self, loop: asyncio.AbstractEventLoop, connection: Any, null_zero_dates: bool) -> None:
        self._loop, self._connection, self._null_zero_dates = loop, connection, null_zero_dates
        # Without the strict mode, the server cuts a value that does not fit and only warns.
        modes = set(self.fetch("SELECT @@sql_mode")[0][0].split(",")) - _DROPPED_MODES
        self.execute(
            f"""SET time_zone = '+00:00', sql_mode = '{",".join(modes | {"STRICT_ALL_TABLES"})}',
            wait_timeout = {IDLE_TIMEOUT_S}, net_write_timeout = 600, sql_select_limit = 18446744073709551615,
            innodb_lock_wait_timeout = {LOCK_TIMEOUT_S}, lock_wait_timeout = {LOCK_TIMEOUT_S}"""
        )
        self.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def _wait(self, call: Coroutine[Any, Any, Any]) -> Any:
        try:
            return self._loop.run_until_complete(call)
        except (asyncmy.errors.MySQLError, ConnectionError) as error:
            kind = ReadOnlyError if error.args[:1] == (_READ_ONLY,) else DatabaseError
            raise kind(f"MySQL: {_message(error)}") from None

    def _query(self, statement: str | bytes, *kind: type) -> Any:
        cursor = self._connection.cursor(*kind)
        self._wait(cursor.execute(statement))
        return cursor

    def close(self) -> None:
        self._connection.close()
        self._loop.run_until_complete(asyncio.sleep(0))
        self._loop.close()

    def version(self) -> str:
        version = self.fetch("SELECT version()")[0][0]
        return f"{'MariaDB' if 'MariaDB' in version else 'MySQL'} {version}"

    def execute(self, statement: str) -> int:
        cursor = self._query(statement)
        count = max(int(cursor.rowcount), 0)
        self._wait(cursor.close())  # A procedure's later results may hold its error.
        return count

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        return list(self._wait(self._query(query).fetchall()))

    def run(self, statement: str) -> Any:
        cursor = self._query(statement)
        result = max(int(cursor.rowcount), 0)
        if cursor.description:
            scan = Scan("", self._columns(cursor, {}))
            result = pa.Table.from_batches([self._batch(scan, self._wait(cursor.fetchall()))])
        self._wait(cursor.close())
        return result

    def table_name(self, name: str) -> str:
        return ".".join(self.dialect.quote(part) for part, _ in name_parts(name))

    def _about(self, table: str) -> str:
        """The condition that finds a table in information_schema."""
        *schema, name = [self.dialect.literal(part) for part, _ in name_parts(table)]
        return f"table_schema = {schema[0] if schema else 'database()'} AND table_name = {name}"

    def is_unique(self, table: str, column: str) -> bool:
        query = f"""SELECT max(column_name) FROM information_schema.statistics
            WHERE {self._about(table)} AND non_unique = 0 GROUP BY index_name HAVING count(*) = 1"""
        return (column,) in self.fetch(query)

    def begin_read(self, table: str | None = None, *, shared: bool = False) -> None:
        self.execute("START TRANSACTION READ ONLY")

    def describe(self, relation: str, table: str | None, wanted: Mapping[str, str]) -> Scan:
        scan = Scan(relation, self._columns(self._query(f"SELECT * FROM {relation} LIMIT 0"), wanted))
        if table:
            query = f"SELECT table_rows FROM information_schema.tables WHERE {self._about(table)}"
            scan.estimated_rows = sum(int(rows or 0) for (rows,) in self.fetch(query))
        return scan

    def _columns(self, cursor: Any, wanted: Mapping[str, str]) -> list[Column]:
        # The DB-API description leaves out the sign and the character set.
        fields = cursor._result.fields
        chosen = types.parse_types(wanted, [field.name for field in fields])
        columns = []
        for field in fields:
            natural, expression = _natural_type(field), self.dialect.quote(field.name)
            if field.type_code == FIELD_TYPE.FLOAT:
                expression += (
                    " + 0e0"  # The server writes a FLOAT with only six digits, and a DOUBLE with all.
                )
            elif field.type_code == FIELD_TYPE.BIT:
                expression = f"CAST({expression} AS UNSIGNED)"
            wire = "time" if pa.types.is_temporal(natural) else "bytes" if natural == pa.binary() else ""
            columns.append(Column(field.name, chosen.get(field.name, natural), expression, wire))
        return columns

    def read(self, scan: Scan, where: str, sink: Sink) -> None:
        cursor = self._query(scan.select(where), SSCursor)
        for batch in fetch_batches(
            lambda count: self._wait(cursor.fetchmany(count)), lambda rows: self._batch(scan, rows)
        ):
            sink(batch)

    def _batch(self, scan: Scan, rows: list[Any]) -> Any:
        # One flat list, sliced for each column, is much cheaper than zip(*rows).
        values: list[Any] = []
        for row in rows:
            values += row
        arrays = []
        for index, column in enumerate(scan.columns):
            kind = pa.binary() if column.wire == "bytes" else pa.string()
            array = pa.array(values[index :: len(scan.columns)], kind)
            if column.wire == "time" and self._null_zero_dates:
                array = pc.if_else(pc.starts_with(array, "0000-00-00"), None, array)
            arrays.append(types.from_text(column.name, array, column.type))
        return pa.RecordBatch.from_arrays(arrays, schema=scan.schema)

    def targets(self, table: str) -> list[Target]:
        rows = self.fetch(
            f"""SELECT column_name, concat(data_type), numeric_scale, datetime_precision
            FROM information_schema.columns WHERE {self._about(table)} ORDER BY ordinal_position"""
        )
        return [
            Target(
                name,
                kind,
                int(scale) if scale is not None else None,
                -1 if kind == "date" else int(digits) if digits is not None else None,
            )
            for name, kind, scale, digits in rows
        ]

    def column_type(self, arrow_type: Any, is_key: bool) -> str:
        if pa.types.is_decimal(arrow_type):
            return f"DECIMAL({arrow_type.precision}, {arrow_type.scale})"
        if pa.types.is_nested(arrow_type):
            return "JSON"
        if pa.types.is_binary(arrow_type):
            return "VARBINARY(255)" if is_key else "LONGBLOB"
        # Keys that differ in case or accents are different keys in the dataset.
        text = (
            "VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
            if is_key
            else "LONGTEXT CHARACTER SET utf8mb4"
        )
        return _CREATED.get(arrow_type, text)

    def announce(self, key: str, attempt: int) -> None:
        self.fetch(f"SELECT GET_LOCK('raftline {key} {attempt}', 0)")

    def evict(self, key: str, before_attempt: int) -> None:
        for attempt in range(1, before_attempt):
            [(holder,)] = self.fetch(
                f"SELECT NULLIF(IS_USED_LOCK('raftline {key} {attempt}'), connection_id())"
            )
            if holder:
                with suppress(DatabaseError):  # It may have ended just now.
                    self.execute(f"KILL {int(holder)}")

    def reserve(self, table: str) -> None:
        for (engine,) in self.fetch(
            f"""SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)
            WHERE {self._about(table)} AND transactions <> 'YES'"""
        ):
            raise DatabaseError(
                f"{table} is a {engine} table, which cannot roll back half a load; use InnoDB"
            )

    def update_from(self, table: str, staged: str, names: list[str], match: str) -> str:
        changes = ", ".join(f"t.{name} = s.{name}" for name in names)
        return f"UPDATE {table} t JOIN {staged} s ON {match} SET {changes}"

    def insert(self, table: str, targets: list[Target], batches: Iterable[Any]) -> None:
        # LOAD DATA LOCAL would turn errors into warnings, and most servers have it off.
        head = f"INSERT INTO {table} ({', '.join(self.dialect.quote(t.name) for t in targets)}) VALUES ("
        for batch in batches:
            literals = [
                _literals(array, target) for array, target in zip(batch.columns, targets, strict=True)
            ]
            rows = pc.binary_join_element_wise(
                *literals, ",", null_handling="replace", null_replacement="NULL"
            )
            self._insert_rows(head, rows)

    def _insert_rows(self, head: str, rows: Any) -> None:
        if len(rows) > 1 and rows.nbytes > _STATEMENT_BYTES:
            self._insert_rows(head, rows[: len(rows) // 2])
            self._insert_rows(head, rows[len(rows) // 2 :])
        elif len(rows):
            self.execute(head + "),(".join(rows.to_pylist()) + ")")


def _natural_type(field: Any) -> Any:
    unsigned = bool(field.flags & _UNSIGNED)
    if field.type_code in _INTEGERS:
        return _INTEGERS[field.type_code][unsigned]
    if field.type_code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        # The length counts the sign and the point.
        return types.decimal_type(field.length - (not unsigned) - (field.scale > 0), field.scale)
    if field.type_code == FIELD_TYPE.BIT:
        return pa.int64() if field.length < 64 else pa.decimal128(20, 0)
    return _TYPES.get(field.type_code, pa.binary() if field.charsetnr == _BINARY_CHARSET else pa.string())


def _literals(array: Any, target: Target) -> Any:
    kind = array.type
    if pa.types.is_binary(kind):
        return fitting.each(array, lambda value: f"x'{value.hex()}'")
    if pa.types.is_floating(kind):
        if pc.is_finite(array).false_count:
            raise column_error(target.name, "holds NaN or infinity, which MySQL cannot keep")
        # The shortest text of the largest FLOAT is, read as a DOUBLE, out of a FLOAT's range.
        return array.cast(pa.float64() if target.type_name == "float" else kind).cast(pa.string())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return array.cast(pa.string())
    if pa.types.is_decimal(kind):
        texts = array.cast(pa.string())
        # With an exponent, which Arrow gives the smallest, it would be read as a DOUBLE.
        return fitting.each(array, "{:f}".format) if pc.match_substring(texts, "E").true_count else texts
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        texts = fitting.time_texts(array, target)
    else:
        texts = fitting.as_json(array) if pa.types.is_nested(kind) else array.cast(pa.string())
        texts = pc.replace_substring(pc.replace_substring(texts, "\\", "\\\\"), "'", "''")
    return pc.binary_join_element_wise("'", texts, "'", "")
