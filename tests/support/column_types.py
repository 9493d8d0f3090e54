"""Every ordinary column type of each database: its Arrow type in a dataset, and its edge values as SQL."""

TEXTS = ["''", "' padded '", "'NULL'", "'a,\"b\";''c'''", "'line\r\nbreak\ttab'", "'Ünï 日本 🙂'"]

POSTGRES = {
    "boolean": ("bool", ["true", "false"]),
    "smallint": ("int16", ["-32768", "32767"]),
    "integer": ("int32", ["-2147483648", "2147483647"]),
    "bigint": ("int64", ["'-9223372036854775808'", "9223372036854775807", "-1"]),
    "real": ("float", ["'3.4028235e38'", "'1e-45'", "'NaN'", "'-Infinity'", "0.1"]),
    "double precision": ("double", ["'1.7976931348623157e308'", "'5e-324'", "'NaN'", "'Infinity'", "'-0'"]),
    "numeric(15,2)": ("decimal128(15, 2)", ["9999999999999.99", "-0.01", "0", "10000", "1.5"]),
    "numeric(18,1)": ("decimal128(18, 1)", ["99999999999999999.9", "-99999999999999999.9", "0.1"]),
    "numeric(18,18)": ("decimal128(18, 18)", ["0.999999999999999999", "-0.000000000000000001"]),
    "numeric(5,-2)": ("decimal128(7, 0)", ["9999900", "-100"]),
    "numeric(38,10)": ("decimal128(38, 10)", ["-" + "9" * 28 + "." + "9" * 10, "0.0000000001", "0"]),
    "numeric(40,0)": ("string", ["1234567890" * 4]),
    "numeric": ("decimal128(38, 18)", ["9" * 20 + "." + "9" * 18, "-0.000000000000000001"]),
    "money": ("decimal128(22, 3)", ["'-92233720368547758.08'", "'0.01'"]),
    "text": ("string", [*TEXTS, r"'\N'", "'\n\\.\n'"]),
    "varchar(20)": ("string", TEXTS),
    "char(3)": ("string", ["''", "'a'", "'abc'"]),
    "bytea": ("binary", ["''", r"'\x00ff0a2c22f7'"]),
    "date": (
        "date32[day]",
        ["'0001-01-01'", "'1582-10-10'", "'9999-12-31'", "'4713-01-01 BC'", "'20000-01-01'"],
    ),
    "timestamp": (
        "timestamp[us]",
        ["'0001-01-01'", "'9999-12-31 23:59:59.999999'", "'2027-03-28 02:30'", "'0044-03-15 12:00 BC'"],
    ),
    "timestamptz": ("timestamp[us, tz=UTC]", ["'1969-12-31 23:59:59.999999+00'", "'2027-10-31 02:30+05:45'"]),
    "time": ("string", ["'00:00'", "'24:00'", "'23:59:59.999999'"]),
    "timetz": ("string", ["'12:00+05:45'"]),
    "interval": ("string", ["'-1 year 2 mons -3 days 04:05:06.000007'", "'0'"]),
    "uuid": ("string", ["'ffffffff-0000-4000-8000-000000000001'"]),
    "json": ("string", ['\'{"b": 1,  "a": 1e400}\'', "'null'"]),
    "jsonb": ("string", ["'[1.10, \"\\n\"]'", "'\"\"'"]),
    "xml": ("string", ["'<a b=\"c\">d</a>'"]),
    "inet": ("string", ["'10.0.0.1'", "'::1/64'"]),
    "cidr": ("string", ["'10.0.0.0/8'"]),
    "macaddr": ("string", ["'08:00:2b:01:02:03'"]),
    "bit(4)": ("string", ["B'0101'"]),
    "varbit": ("string", ["B''", "B'001'"]),
    "point": ("string", ["'(0.1,-2)'"]),
    "int4range": ("string", ["'[1,5)'", "'empty'"]),
    "tsvector": ("string", ["'a:1 b:2'"]),
    "oid": ("int64", ["4294967295"]),
    "mood": ("string", ["'so so'"]),
    "price": ("decimal128(8, 3)", ["12.345"]),
    "pair": ("string", ["'(1,\"a b\")'", "'(,)'"]),
    "int[]": ("list<element: int32>", ["'{}'", "'{1,NULL,-3}'"]),
    "text[]": ("list<element: string>", [r"""ARRAY['', NULL, 'NULL', 'a"b\c,{}']"""]),
    "numeric(6,2)[]": ("list<element: decimal128(6, 2)>", ["'{1.5,NULL,-9999.99}'"]),
    "timestamptz[]": ("list<element: timestamp[us, tz=UTC]>", ["'{2027-01-01 10:00+01}'"]),
    "bytea[]": ("list<element: binary>", [r"ARRAY['\x00'::bytea, '']"]),
    "uuid[]": ("list<element: string>", ["'{ffffffff-0000-4000-8000-000000000001}'"]),
    "mood[]": ("list<element: string>", ["'{ok,so so}'"]),
}
POSTGRES_SETUP = """
    CREATE TYPE mood AS ENUM ('ok', 'so so'); CREATE DOMAIN price AS numeric(8,3);
    CREATE TYPE pair AS (a int, b text);
"""

MARIADB = {
    "boolean": ("int8", ["0", "1", "127"]),
    "tinyint": ("int8", ["-128", "127"]),
    "tinyint unsigned": ("int16", ["255"]),
    "smallint": ("int16", ["-32768"]),
    "smallint unsigned": ("int32", ["65535"]),
    "mediumint unsigned": ("int32", ["16777215"]),
    "int": ("int32", ["-2147483648"]),
    "int unsigned": ("int64", ["4294967295"]),
    "int(6) zerofill": ("int64", ["42"]),
    "bigint": ("int64", ["-9223372036854775808", "9223372036854775807"]),
    "bigint unsigned": ("decimal128(20, 0)", ["18446744073709551615", "0"]),
    "float": ("float", ["3.402823466e38", "1.2345678", "-1e-38", "16777215"]),
    "double": ("double", ["1.7976931348623157e308", "0.1", "2.2250738585072014e-308"]),
    "decimal(10,2)": ("decimal128(10, 2)", ["-99999999.99", "0"]),
    "decimal(10,0) unsigned": ("decimal128(10, 0)", ["9999999999"]),
    "decimal(38,30)": (
        "decimal128(38, 30)",
        ["0." + "0" * 20 + "1234567891", "-" + "9" * 8 + "." + "9" * 30],
    ),
    "decimal(65,30)": ("string", ["9" * 35 + "." + "9" * 30]),
    "bit(1)": ("int64", ["0", "1"]),
    "bit(64)": ("decimal128(20, 0)", ["18446744073709551615", "5"]),
    "char(3)": ("string", ["''", "'abc'"]),
    "varchar(20)": ("string", [*TEXTS, r"'back\\slash\0'", "'100%s'"]),
    "varchar(5) character set latin1": ("string", ["'é€'"]),
    "varchar(5) collate utf8mb4_bin": ("string", ["'É'"]),
    "longtext": ("string", TEXTS),
    "binary(3)": ("binary", ["x'00ff'"]),
    "varbinary(9)": ("binary", ["''", "x'00ff275c'"]),
    "blob": ("binary", ["''", "x'c328'"]),
    "date": ("date32[day]", ["'0001-01-01'", "'1582-10-10'", "'9999-12-31'"]),
    "datetime(6)": ("timestamp[us]", ["'1000-01-01'", "'9999-12-31 23:59:59.999999'", "'2027-03-28 02:30'"]),
    "timestamp(3) null": ("timestamp[us, tz=UTC]", ["'1970-01-02'", "'2038-01-18 03:14:07.999'"]),
    "time(6)": ("string", ["'-838:59:59'", "'838:59:58.999999'"]),
    "year": ("int16", ["1901", "2155", "0"]),
    "enum('a','','1')": ("string", ["'a'", "''", "'1'"]),
    "set('a','b')": ("string", ["''", "'a,b'"]),
    "json": ("string", ["'{\"a\":  [1, null]}'"]),
    "uuid": ("string", ["'ffffffff-0000-4000-8000-000000000001'"]),
    "inet6": ("string", ["'::1'"]),
    "point": ("binary", ["point(1.5, -2)"]),
}

SQLITE = {
    "integer": ("int64", ["-9223372036854775808", "9223372036854775807"]),
    "real": ("double", ["1.7976931348623157e308", "0.1", "9e999"]),
    "text": ("string", TEXTS),
    "blob": ("binary", ["x''", "x'00ff'"]),
    "boolean": ("bool", ["0", "1"]),
    "decimal(12,2)": ("decimal128(12, 2)", ["9999999999.99", "-0.1", "3"]),
    "numeric": ("double", ["1", "2.5"]),
    "date": ("date32[day]", ["'0001-01-01'", "'9999-12-31'"]),
    "datetime": ("timestamp[us]", ["'2027-03-28 02:30:00'", "'9999-12-31 23:59:59.999999'"]),
    "": ("int64", ["7"]),
}


def fill_script(columns):
    """Makes `every`, with an id and a column for each type, and `copy` like it but empty."""
    declared = ", ".join(f"c{number} {kind}" for number, kind in enumerate(columns))
    script = f"CREATE TABLE every (id int, {declared}); CREATE TABLE copy (id int, {declared});"
    for row in range(1 + max(len(values) for _, values in columns.values())):
        cells = [values[row] if row < len(values) else "NULL" for _, values in columns.values()]
        script += f"INSERT INTO every VALUES ({row}, {', '.join(cells)});"
    return script


def exact_rows(database, table, columns):
    """The rows as the database itself writes them in full."""
    form = {
        "postgresql": lambda kind: {"numeric": "trim_scale({})::text"}.get(kind, "{}::text"),
        "mysql": lambda kind: "{} + 0e0" if kind == "float" else "hex(concat({}))",
        "sqlite": lambda kind: "quote({})",
    }[database.url.partition(":")[0]]
    listed = ", ".join(form(kind).format(f"c{number}") for number, kind in enumerate(columns))
    return [
        dict(zip(columns, row, strict=True))
        for row in database.query(f"SELECT {listed} FROM {table} ORDER BY id")
    ]
