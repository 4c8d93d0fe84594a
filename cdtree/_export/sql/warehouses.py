"""The engines whose names and text sqlglot writes. Each states how it reads a column exactly, which a translation of
another engine's query would not keep: it turns doubles into decimals, and knows nothing of NaN or of collations."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

try:
    from sqlglot import exp
except ImportError as error:
    raise ImportError("This dialect of SQL needs sqlglot: pip install 'cdtree[sql]'") from error

from cdtree._export.sql.dialects import NUMBERS, Dialect, zone_message
from cdtree._export.sql.syntax import BREAK, case, commas, switch

if TYPE_CHECKING:
    from cdtree._tree.schema import Feature


class Warehouse(Dialect):
    key: str  # sqlglot's
    is_recursive = False
    bad_name = "(?!)"  # matches the names that the engine cannot hold

    def name(self, name: str) -> str:
        super().name(name)
        if re.search(self.bad_name, name):
            raise ValueError(f"{self.title} cannot hold the name {name!r}.")
        return exp.to_identifier(name, quoted=True).sql(self.key).replace("\n", BREAK)

    def can_name(self, name: str) -> bool:
        return super().can_name(name) and not re.search(self.bad_name, name)

    def text(self, text: str) -> str:
        return exp.Literal.string(self.checked(text)).sql(self.key).replace("\n", BREAK)

    def infinity(self, number: float) -> str:
        raise ValueError(f"{self.title} has no infinity, and this model has it as a category, a class or a value.")

    def number(self, feature: Feature, column: str) -> str:
        if feature.kind in (*NUMBERS, "duration"):
            return self.without_nan(self.as_double(column))
        return self.moment_forms(feature)[0].format(column)

    def without_nan(self, double: str) -> str:
        return double

    def blob_text(self, data: bytes) -> str:
        raise ValueError(f"Columns of bytes cannot be exported to {self.title}. Decode them before fitting.")

    def time_categories(self, feature: Feature, column: str, literals: list[str]) -> list[str]:
        if any(":" in level for level in feature.levels):
            raise ValueError(
                f"Column {feature.name!r} has times as its categories, which cannot be exported to {self.title}."
            )
        midnights = {
            self.text(f"{level} 00:00:00{fraction}"): literal
            for level, literal in zip(feature.levels, literals, strict=True)
            for fraction in ("", ".000", ".000000", ".0000000")
        }
        return [switch(self.as_text(column), midnights)]


class MySQL(Warehouse):
    title, key = "MySQL", "mysql"
    max_columns = 1000
    max_length = 16_000_000
    bad_name = r"[^\x00-\uffff]|\s\Z|(?s:.{65})"
    true, false = "1", "0"
    naive = "CAST({} AS DATETIME(6))", "TIMESTAMP '{}'"
    zoned = "TIMESTAMP '1970-01-01 00:00:00' + INTERVAL (UNIX_TIMESTAMP({}) * 1000000) MICROSECOND", "TIMESTAMP '{}'"
    clock = "CAST({} AS TIME(6))", "TIME '{}'"

    def text(self, text: str) -> str:
        """What a backslash means depends on `sql_mode`, and a literal's bytes on the connection's character set."""
        if re.search(r"[\\\x00-\x1f]", self.checked(text)):
            return f"CONVERT(X'{text.encode().hex()}' USING utf8mb4)"
        return super().text(text) if text.isascii() else f"CONVERT({super().text(text)} USING utf8mb4)"

    def as_double(self, column: str) -> str:
        return f"CAST(CAST({column} AS CHAR) AS DOUBLE)"  # a FLOAT that prints as 5.1 is 5.1

    def as_text(self, column: str) -> str:
        return f"CAST(CONVERT({column} USING utf8mb4) AS BINARY)"


class Spark(Warehouse):
    title, key = "Spark", "spark"
    bad_name = r"\$\{"  # it substitutes variables before it parses
    partial_sum = "nanvl({0}, {0})"  # a column that is used once would be inlined, until the stack overflows
    naive = "CAST({} AS TIMESTAMP_NTZ)", "TIMESTAMP_NTZ '{}'"
    zoned = "{}", "TIMESTAMP_LTZ '{}Z'"
    clock = "CAST('1970-01-01 ' || CAST({} AS STRING) AS TIMESTAMP_NTZ)", "TIMESTAMP_NTZ '1970-01-01 {}'"

    def text(self, text: str) -> str:
        return super().text(text).replace("${", "\\u0024{")

    def infinity(self, number: float) -> str:
        return f"CAST('{number!r}' AS DOUBLE)"

    def number(self, feature: Feature, column: str) -> str:
        value = super().number(feature, column)
        if not feature.kind.startswith("date"):
            return value
        is_wrong = f"typeof({column}) {'<>' if feature.kind == 'datetime_utc' else '='} 'timestamp'"
        return case([(is_wrong, f"raise_error({self.text(zone_message(feature))} || typeof({column}))"), ("", value)])

    def without_nan(self, double: str) -> str:
        return f"nanvl({double}, NULL)"

    def as_double(self, column: str) -> str:
        return f"CAST({column} AS DOUBLE)"

    def as_text(self, column: str) -> str:
        return f"CAST(CAST(CAST({column} AS STRING) AS BINARY) AS STRING)"  # which drops a collation


class Snowflake(Warehouse):
    title, key = "Snowflake", "snowflake"
    max_length = 1_000_000
    naive = "{}::timestamp_ntz", "'{}'::timestamp_ntz"
    zoned = "{}::timestamp_tz", "'{} +00:00'::timestamp_tz"
    clock = "{}::time", "'{}'::time"

    def double(self, number: float) -> str:
        return f"'{number!r}'::double"  # even with an exponent, a bare literal may be a decimal

    def without_nan(self, double: str) -> str:
        return f"NULLIF({double}, 'NaN'::double)"

    def as_double(self, column: str) -> str:
        return f"{column}::double"

    def as_text(self, column: str) -> str:
        return f"COLLATE({column}::varchar, '')"


class BigQuery(Warehouse):
    title, key = "BigQuery", "bigquery"
    max_columns = 10_000
    max_length = 1_000_000
    bad_name = r"[`\\\x00-\x1f]"
    naive = "CAST({} AS DATETIME)", "DATETIME '{}'"
    zoned = "{}", "TIMESTAMP '{}+00:00'"
    clock = "{}", "TIME '{}'"

    def can_name(self, name: str) -> bool:
        return super().can_name(name) and bool(re.fullmatch(r"\w+", name, re.ASCII))

    def infinity(self, number: float) -> str:
        return f"CAST('{number!r}' AS FLOAT64)"

    def without_nan(self, double: str) -> str:
        return f"IF(IS_NAN({double}), NULL, {double})"

    def as_double(self, column: str) -> str:
        return f"CAST({column} AS FLOAT64)"

    def as_text(self, column: str) -> str:
        return f"COLLATE(CAST({column} AS STRING), '')"


class TSQL(Warehouse):
    title, key = "SQL Server", "tsql"
    max_columns = 4096
    bad_name = r"(?s:.{129})|^#"
    true, false = "1", "0"
    naive = "CAST({} AS datetime2(7))", "CAST('{}' AS datetime2)"
    zoned = "CAST({} AS datetimeoffset(7))", "CAST('{} +00:00' AS datetimeoffset)"
    clock = "CAST({} AS time(7))", "CAST('{}' AS time)"

    def identity(self, name: str) -> bytes:
        return name.lower().rstrip(" ").encode()

    def text(self, text: str) -> str:
        """Within one literal, a backslash and the line break after it would both vanish."""
        parts = ["N" + Warehouse.text(self, part) for part in re.split(r"(?<=\\)(?=[\r\n])", text)]
        return f"CONCAT({commas(parts)})" if parts[1:] else parts[0]

    def level_literals(self, feature: Feature) -> list[str]:
        if len({str(level).rstrip(" ") for level in feature.levels}) < len(feature.levels):
            raise ValueError(f"{self.title} ignores trailing spaces, so it confuses categories of {feature.name!r}.")
        return super().level_literals(feature)

    def as_double(self, column: str) -> str:
        return f"CAST({column} AS float)"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS nvarchar(max)) COLLATE Latin1_General_100_BIN2"


WAREHOUSES = {dialect.key: dialect for dialect in (MySQL(), Spark(), Snowflake(), BigQuery(), TSQL())}
