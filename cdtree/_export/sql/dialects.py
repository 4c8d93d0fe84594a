"""What differs between SQL engines: names, literals, limits, and how a cell becomes the number that a tree tests."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from cdtree._tables.spelling import exported_spellings

if TYPE_CHECKING:
    from cdtree._tree.schema import Feature

NUMBERS = ("float64", "float32", "integer")
# How a date, time or duration is written when it is a category.
MOMENT = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d{6})?Z?)?")
SPAN = re.compile(r"(?:(-?\d{1,8}) days?, )?(\d\d?):(\d\d):(\d\d)(?:\.(\d{6}))?")


def commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def switch(subject: str, results: dict[str, Any]) -> str:
    return f"CASE {subject} {' '.join(f'WHEN {key} THEN {result}' for key, result in results.items())} END"


class Dialect:
    """The spelling that PostgreSQL and DuckDB share."""

    title: str
    max_columns: float = math.inf
    true, false = "TRUE", "FALSE"
    greatest = "GREATEST"
    type_of: str
    microseconds: str  # of a date, time or interval

    def quote(self, text: str, mark: str) -> str:
        if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in text):
            raise ValueError(f"{self.title} cannot hold the text {text!r}: it has a NUL or a lone surrogate.")
        return mark + text.replace(mark, 2 * mark) + mark

    def name(self, name: str) -> str:
        if not name:
            raise ValueError(f"A table or column needs a name in {self.title}, and one is empty.")
        return self.quote(name, '"')

    def identity(self, name: str) -> bytes:
        """The part of a name by which the engine tells columns apart."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        return self.quote(text, "'")

    def double(self, number: float) -> str:
        # A bare literal would be a decimal.
        return f"'{number!r}'::float8"

    def literal(self, value: Any) -> str:
        if isinstance(value, bool):
            return self.true if value else self.false
        if isinstance(value, int):
            return str(value)
        return self.double(value) if isinstance(value, float) else self.text(value)

    def among(self, cell: str, codes: list[int]) -> str:
        return f"{cell} IN ({commas(codes)})"

    def encode(self, feature: Feature, column: str) -> str:
        """The cell as `cdtree._tree.schema` encodes it, with NULL for a missing value."""
        if not feature.is_categorical:
            return self.number(feature, column)
        code = switch(*self.spell_levels(feature, column))
        times = {level: time for level, text in enumerate(feature.levels) if (time := read_time(text))}
        if len(times) < len(feature.levels):
            return code
        # The schema does not say whether such levels were times or text, so either may arrive.
        by_time = switch(self.as_time(column, times[0][0]), {str(count): level for level, (_, count) in times.items()})
        return f"COALESCE({code}, {by_time})"

    def as_time(self, column: str, sql_type: str) -> str:
        """Microseconds, or NULL if the column holds something else. Any type can be cast by way of text."""
        is_time = f"lower({self.type_of}({column})::text) ~ '^(date|time|interval).*'"
        return self.count_microseconds(
            f"CASE WHEN {is_time} THEN {column}::text::{sql_type} END", sql_type == "interval"
        )

    def count_microseconds(self, value: str, is_interval: bool) -> str:
        return self.microseconds.format(value)

    def number(self, feature: Feature, column: str) -> str:
        if feature.kind in NUMBERS:
            return f"NULLIF({self.as_double(column)}, 'NaN')"
        value = f"({self.count_microseconds(column, feature.kind == 'duration')})::float8"
        if not feature.kind.startswith("date"):
            return value
        has_zone = f"lower({self.type_of}({column})::text) = 'timestamp with time zone'"
        is_wrong = f"NOT {has_zone}" if feature.kind == "datetime_utc" else has_zone
        # Text that is no number stops the query, and is quoted in the error.
        return (
            f"CASE WHEN {is_wrong} THEN ({self.text(zone_message(feature))} || {column}::text)::float8 ELSE {value} END"
        )

    def as_double(self, column: str) -> str:
        """The number that the engine's driver would give Python."""
        return f"{column}::float8"

    def blob_text(self, data: bytes) -> str:
        """What a blob becomes when it is cast to text."""
        raise NotImplementedError

    def spell_levels(self, feature: Feature, column: str) -> tuple[str, dict[str, int]]:
        """An expression over the column, and the code for each literal that it can equal."""
        levels = exported_spellings(feature.levels)
        if all(type(level) in (int, float) for level in levels):
            if all(isinstance(level, float) or abs(level) < 2**53 for level in levels):
                column = self.as_double(column)
            return column, {self.literal(level): code for level, code in levels.items()}
        # As text, enums, booleans and columns of any collation all compare byte by byte. A char(n) loses its padding.
        texts = {level: code for level, code in levels.items() if isinstance(level, str)}
        codes = {text: code for level, code in levels.items() for text in other_spellings(level)}
        codes |= {text.rstrip(" "): code for text, code in texts.items()} | texts
        if feature.kind == "bytes":
            codes |= {self.blob_text(as_bytes(text)): code for text, code in texts.items()}
            codes = {text: code for text, code in codes.items() if "\0" not in text}
        return f'{column}::text COLLATE "C"', {self.text(text): code for text, code in codes.items()}


def zone_message(feature: Feature) -> str:
    return f"Column {feature.name} should hold times with{'out' * (feature.kind != 'datetime_utc')} a zone, not "


def as_bytes(level: str) -> bytes:
    """The bytes that a level was decoded from. Those that are not UTF-8 were written as escapes."""
    return re.sub(rb"\\x([89a-f][0-9a-f])", lambda match: bytes.fromhex(match[1].decode()), level.encode())


def read_time(level: Any) -> tuple[str, int] | None:
    """If a level is written like a date, time or duration: a SQL type that holds it, and its microseconds."""
    if span := SPAN.fullmatch(str(level)):
        days, hours, minutes, seconds, fraction = map(int, span.groups("0"))
        return "interval", (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 10**6 + fraction
    if not MOMENT.fullmatch(str(level)):
        return None
    try:
        since = dt.datetime.fromisoformat(level.removesuffix("Z")) - dt.datetime(1970, 1, 1)
    except ValueError:  # such as 0000-00-00
        return None
    return "timestamptz" if level.endswith("Z") else "timestamp", since // dt.timedelta(microseconds=1)


def other_spellings(level: Any) -> list[str]:
    """How an engine may print a level that is not text."""
    if isinstance(level, bool):
        return [str(level).lower(), str(int(level)), str(float(level))]
    return [] if isinstance(level, str) else [str(level)]


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    max_columns = 1664
    type_of = "pg_typeof"
    microseconds = "EXTRACT(EPOCH FROM {}) * 1000000"

    def count_microseconds(self, value: str, is_interval: bool) -> str:
        if is_interval:  # drivers count a year as 365 days, and EPOCH as a quarter of a day more
            return f"(EXTRACT(EPOCH FROM {value}) - EXTRACT(YEAR FROM {value}) * 21600) * 1000000"
        return super().count_microseconds(value, is_interval)

    def as_double(self, column: str) -> str:
        return f"{column}::text::float8"  # a real that prints as 5.1 is 5.1

    def blob_text(self, data: bytes) -> str:
        return "\\x" + data.hex()

    def identity(self, name: str) -> bytes:
        return name.encode()[:63].decode(errors="ignore").encode()

    def text(self, text: str) -> str:
        # Only in an E'' string does a backslash mean the same under every setting.
        return "E" + self.quote(text, "'").replace("\\", "\\\\") if "\\" in text else self.quote(text, "'")


class DuckDB(Dialect):
    title = "DuckDB"
    type_of = "typeof"
    microseconds = "COALESCE(epoch_us({0}), TRY_CAST(({0})::text AS float8))"  # the second is for infinity

    def blob_text(self, data: bytes) -> str:
        return "".join(chr(b) if 32 <= b < 127 and chr(b) not in "\\'\"" else f"\\x{b:02X}" for b in data)

    def among(self, cell: str, codes: list[int]) -> str:
        # The planner would turn each long IN list into a join.
        return f"list_contains([{commas(codes)}], {cell})" if len(codes) > 4 else super().among(cell, codes)


class SQLite(Dialect):
    title = "SQLite"
    max_columns = 2000
    true, false = "1", "0"  # a column may be named TRUE
    greatest = "max"

    def double(self, number: float) -> str:
        """A whole number scaled by powers of two, which is exact. SQLite can misread a decimal by one bit."""
        if math.isinf(number):
            return "9e999" if number > 0 else "-9e999"
        whole, divisor = number.as_integer_ratio()
        if abs(whole) < 10**9 and divisor <= 16:
            return repr(number)
        surplus = max(whole.bit_length() - 53, 0)
        operator, bits = ("*", surplus) if surplus else ("/", divisor.bit_length() - 1)
        scales = "".join(f" {operator} {2 ** min(left, 62)}" for left in range(bits, 0, -62))
        return f"1.0 * {whole >> surplus}{scales}"

    def number(self, feature: Feature, column: str) -> str:
        if feature.kind in (*NUMBERS, "duration"):
            value, expected = self._numeric(column), "numbers"
        else:
            value, expected = self._iso(column, is_clock=feature.kind == "time"), "ISO 8601 text"
        if feature.kind.startswith("date"):
            has_zone = f"substr({column}, 12) GLOB '*[Zz+-]*'"
            value = f"CASE WHEN {'' if feature.kind == 'datetime_utc' else 'NOT '}{has_zone} THEN {value} END"
            expected += " with a zone" if feature.kind == "datetime_utc" else " without a zone"
        # A query has no RAISE, but the error for a bad JSON path quotes the path.
        message = self.text(f"Column {feature.name} should hold {expected}, but it holds ")
        refusal = f"CASE WHEN {column} IS NOT NULL THEN json_extract('0', {message} || quote({column})) END"
        return f"CAST(COALESCE({value}, {refusal}) AS REAL)"

    def spell_levels(self, feature: Feature, column: str) -> tuple[str, dict[str, int]]:
        levels = exported_spellings(feature.levels)
        codes = {self.literal(x): code for x, code in levels.items() if feature.kind != "bytes" or "\0" not in str(x)}
        if feature.kind == "bytes":
            codes |= {f"X'{as_bytes(str(level)).hex()}'": code for level, code in levels.items()}
        return f"{column} COLLATE BINARY", codes

    def as_time(self, column: str, sql_type: str) -> str:
        if sql_type == "interval":
            return f"COALESCE({self._numeric(column)}, {self._iso(column, is_clock=True)})"
        return self._iso(column, is_clock=False)

    def _numeric(self, column: str) -> str:
        """A cast alone would read any text as 0."""
        return f"CASE WHEN CAST({column} AS NUMERIC) = {column} THEN {column} END"

    def _iso(self, column: str, is_clock: bool) -> str:
        """The date functions round to milliseconds, so the fraction of a second is read apart."""
        text = f"'1970-01-01 ' || {column}" if is_clock else column
        seconds = f"strftime('%s', substr({text}, 1, 19) || ltrim(substr({text}, 20), '.0123456789'))"
        return f"{seconds} * 1000000 + CAST(('0' || substr({text}, 20, 7)) * 1000000 + 0.5 AS INTEGER)"


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}
