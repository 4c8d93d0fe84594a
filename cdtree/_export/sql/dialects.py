"""What differs between SQL engines: names, literals, limits, and how a column is read."""

from __future__ import annotations

import datetime as dt
import math
import re
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from cdtree._export.jumps import claim
from cdtree._export.sql.syntax import BREAK, call, case, commas, switch
from cdtree._tables.spelling import exported_spellings

if TYPE_CHECKING:
    from cdtree._tree.schema import Feature

NUMBERS = ("float64", "float32", "integer")
# How a date, time or duration is written when it is a category.
MOMENT = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d{6})?Z?)?")
SPAN = re.compile(r"(?:(-?\d{1,8}) days?, )?(\d\d?):(\d\d):(\d\d)(?:\.(\d{6}))?")


def is_short(number: float) -> bool:
    """Whether it prints in at most 15 digits. Such a decimal is a quotient of two exact doubles, so engines read it
    exactly."""
    return bool(re.fullmatch(r"[\d.]{1,16}", repr(abs(number))))


class Dialect:
    """The spelling that PostgreSQL and DuckDB share."""

    title: str
    max_columns: float = math.inf
    max_length: float = math.inf
    is_recursive = True  # whether a tree is blended by a recursive query, and its probabilities found by a join
    true, false = "TRUE", "FALSE"
    greatest = "GREATEST"
    partial_sum = "{}"  # how a step reads the sum of the trees before its own
    type_of: str
    microseconds: str  # of a date, time or interval
    # How a column of each kind of time is read, and how a literal that is compared with it is written.
    naive = "{}::timestamp", "TIMESTAMP '{}'"
    zoned = "{}::timestamptz", "TIMESTAMPTZ '{}+00:00'"
    clock = "{}::time", "TIME '{}'"

    def checked(self, text: str) -> str:
        if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in text):
            raise ValueError(f"{self.title} cannot hold the text {text!r}: it has a NUL or a lone surrogate.")
        return text

    def quote(self, text: str, mark: str) -> str:
        return mark + self.checked(text).replace(mark, 2 * mark).replace("\n", BREAK) + mark

    def name(self, name: str) -> str:
        if not name:
            raise ValueError(f"A table or column needs a name in {self.title}, and one is empty.")
        return self.quote(name, '"')

    def can_name(self, name: str) -> bool:
        """Whether a column of the result can have this name. Some engines cut a name at 63 bytes."""
        return len(self.checked(name).encode()) <= 63

    def identity(self, name: str) -> bytes:
        """The part of a name by which the engine tells columns apart."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        return self.quote(text, "'")

    def double(self, number: float) -> str:
        """A literal of type double. Without an exponent it would be a decimal."""
        if math.isinf(number):
            return self.infinity(number)
        return repr(number) if "e" in repr(number) else f"{number!r}e0"

    def infinity(self, number: float) -> str:
        return f"'{number!r}'::float8"

    def bound(self, number: float) -> str:
        """A literal that is only compared with a double, and so may be a decimal."""
        return repr(number).removesuffix(".0") if is_short(number) else self.double(number)

    def moment_forms(self, feature: Feature) -> tuple[str, str]:
        return {"datetime_utc": self.zoned, "time": self.clock}.get(feature.kind, self.naive)

    def literal(self, value: Any) -> str:
        if isinstance(value, bool):
            return self.true if value else self.false
        if isinstance(value, int):
            return str(value)
        return self.double(value) if isinstance(value, float) else self.text(value)

    def among(self, cell: str, literals: list[str]) -> str:
        return f"{cell} IN ({commas(literals)})" if literals[1:] else f"{cell} = {literals[0]}"

    def level_literals(self, feature: Feature) -> list[str]:
        """How conditions write each level. The levels of a column that mixes types are all written as text."""
        if feature.kind == "boolean" or are_numbers(feature):
            return [self.literal(level) for level in feature.levels]
        taken = {level for level in feature.levels if isinstance(level, str)}
        return [
            self.text(level)
            if isinstance(level, str) and (feature.kind != "bytes" or "\0" not in level)
            else self.text(claim(str(level).replace("\0", "\\x00"), taken))
            for level in feature.levels
        ]

    def category(self, feature: Feature, column: str, literals: list[str]) -> str:
        """The one of `literals` that the cell spells, or NULL."""
        subject, codes = self.spell_levels(feature, column)
        same = [key for key, code in codes.items() if key == literals[code] and self.passes_on(feature)]
        others = {key: literals[code] for key, code in codes.items() if not same or key != literals[code]}
        forms = [f"CASE WHEN {self.among(subject, same)} THEN {subject} END"] if same else []
        forms += [switch(subject, others)] if others else []
        if all(map(read_time, feature.levels)):
            forms += self.time_categories(feature, column, literals)
        return call("COALESCE", forms or ["NULL"])

    def passes_on(self, feature: Feature) -> bool:
        """Whether a cell that equals a level's literal can stand for it."""
        return feature.kind != "boolean"

    def time_categories(self, feature: Feature, column: str, literals: list[str]) -> list[str]:
        """The schema does not say whether levels that look like times were times or text, so either may arrive."""
        times = [time for level in feature.levels if (time := read_time(level))]
        results = {str(count): literal for (_, count), literal in zip(times, literals, strict=True)}
        return [switch(self.as_time(column, times[0][0]), results)]

    def as_time(self, column: str, sql_type: str) -> str:
        """Microseconds, or NULL if the column holds something else. Any type can be cast by way of text."""
        is_time = f"lower({self.type_of}({column})::text) ~ '^(date|time|interval).*'"
        return self.count_microseconds(
            f"CASE WHEN {is_time} THEN {column}::text::{sql_type} END", sql_type == "interval"
        )

    def count_microseconds(self, value: str, is_interval: bool) -> str:
        return self.microseconds.format(value)

    def number(self, feature: Feature, column: str) -> str:
        """A double, a time, or a duration's microseconds; NULL for a missing value."""
        if feature.kind in NUMBERS:
            return f"NULLIF({self.as_double(column)}, 'NaN')"
        if feature.kind == "duration":
            return f"({self.count_microseconds(column, is_interval=True)})::float8"
        reading = self.moment_forms(feature)[0]
        if feature.kind == "time":
            return reading.format(column)
        has_zone = f"lower({self.type_of}({column})::text) = 'timestamp with time zone'"
        is_wrong, sql_type = (
            (f"NOT {has_zone}", "timestamptz") if feature.kind == "datetime_utc" else (has_zone, "timestamp")
        )
        # Text that is no time stops the query, and is quoted in the error.
        error = f"({self.text(zone_message(feature))} || {column}::text)::{sql_type}"
        return case([(is_wrong, error), ("", reading.format(column))])

    def as_text(self, column: str) -> str:
        """As text, enums, booleans and columns of any collation all compare byte by byte."""
        return f'{column}::text COLLATE "C"'

    def as_double(self, column: str) -> str:
        """The number that the engine's driver would give Python."""
        return f"{column}::float8"

    def blob_text(self, data: bytes) -> str:
        """What a blob becomes when it is cast to text."""
        raise NotImplementedError

    def spell_levels(self, feature: Feature, column: str) -> tuple[str, dict[str, int]]:
        """An expression over the column, and the code for each literal that it can equal."""
        levels = exported_spellings(feature.levels)
        if are_numbers(feature):
            if fit_doubles(feature):
                column = self.as_double(column)
            return column, {self.literal(level): code for level, code in levels.items()}
        texts = {level: code for level, code in levels.items() if isinstance(level, str)}
        codes = {text: code for level, code in levels.items() for text in other_spellings(level)}
        codes |= {text.rstrip(" "): code for text, code in texts.items()} | texts  # a char(n) loses its padding
        if feature.kind == "bytes":
            codes |= {self.blob_text(as_bytes(text)): code for text, code in texts.items()}
            codes = {text: code for text, code in codes.items() if "\0" not in text}
        return self.as_text(column), {self.text(text): code for text, code in codes.items()}


def are_numbers(feature: Feature) -> bool:
    return all(type(level) in (int, float) for level in feature.levels)


def fit_doubles(feature: Feature) -> bool:
    return all(isinstance(level, float) or abs(level) < 2**53 for level in feature.levels)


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

    def double(self, number: float) -> str:
        return f"{number!r}::float8" if math.isfinite(number) else self.infinity(number)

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
    naive = "COALESCE(make_timestamp(epoch_us({0})), {0}::timestamp)", Dialect.naive[1]  # a cast rounds nanoseconds

    def blob_text(self, data: bytes) -> str:
        return "".join(chr(b) if 32 <= b < 127 and chr(b) not in "\\'\"" else f"\\x{b:02X}" for b in data)

    def among(self, cell: str, literals: list[str]) -> str:
        # The planner would turn each long list in parentheses into a join.
        return f"{cell} IN [{commas(literals)}]" if len(literals) > 4 else super().among(cell, literals)


class SQLite(Dialect):
    title = "SQLite"
    max_columns = 2000
    true, false = "1", "0"  # a column may be named TRUE
    greatest = "max"
    naive = zoned = "datetime({}, 'unixepoch')", "'{}'"
    clock = "time({}, 'unixepoch')", "'{}'"

    def double(self, number: float) -> str:
        """SQLite can misread a decimal by one bit, if it is long or lies almost midway between two doubles. Such a
        number is written as a whole number scaled by powers of two, which is exact."""
        if math.isinf(number):
            return "9e999" if number > 0 else "-9e999"
        if is_short(number) and abs(Fraction(repr(number)) - Fraction(number)) <= 0.49 * math.ulp(number):
            return repr(number)
        whole, divisor = number.as_integer_ratio()
        surplus = max(whole.bit_length() - 53, 0)
        operator, bits = ("*", surplus) if surplus else ("/", divisor.bit_length() - 1)
        scales = "".join(f" {operator} {2 ** min(left, 62)}" for left in range(bits, 0, -62))
        return f"/* {number!r} */ 1.0 * {whole >> surplus}{scales}"

    def bound(self, number: float) -> str:
        return self.double(number).removesuffix(".0")

    def number(self, feature: Feature, column: str) -> str:
        if feature.kind in (*NUMBERS, "duration"):
            value, expected = f"CAST({self._numeric(column)} AS REAL)", "numbers"
        else:
            # Text in one form, which sorts as the times do.
            seconds, fraction = self._iso_parts(column, is_clock=feature.kind == "time")
            whole = self.moment_forms(feature)[0].format(seconds)
            value, expected = f"{whole} || replace(printf('.%06d', {fraction}), '.000000', '')", "ISO 8601 text"
        if feature.kind.startswith("date"):
            has_zone = f"substr({column}, 12) GLOB '*[Zz+-]*'"
            value = f"CASE WHEN {'' if feature.kind == 'datetime_utc' else 'NOT '}{has_zone} THEN {value} END"
            expected += " with a zone" if feature.kind == "datetime_utc" else " without a zone"
        # A query has no RAISE, but the error for a bad JSON path quotes the path.
        message = self.text(f"Column {feature.name} should hold {expected}, but it holds ")
        refusal = f"CASE WHEN {column} IS NOT NULL THEN json_extract('0', {message} || quote({column})) END"
        return f"COALESCE({value},\n  {refusal})"

    def level_literals(self, feature: Feature) -> list[str]:
        return super().level_literals(feature) if feature.kind == "bytes" else list(map(self.literal, feature.levels))

    def passes_on(self, feature: Feature) -> bool:
        """A number in a column of text equals the same number written out, but only while it is in that column."""
        return all(isinstance(level, str) and not re.fullmatch(r"[\s\d.eE+-]+", level) for level in feature.levels)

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
        return " * 1000000 + ".join(self._iso_parts(column, is_clock))

    def _iso_parts(self, column: str, is_clock: bool) -> tuple[str, str]:
        """Seconds and microseconds. The date functions round to milliseconds, so the fraction is read apart."""
        text = f"'1970-01-01 ' || {column}" if is_clock else column
        seconds = f"strftime('%s', substr({text}, 1, 19) || ltrim(substr({text}, 20), '.0123456789'))"
        return seconds, f"CAST(('0' || substr({text}, 20, 7)) * 1000000 + 0.5 AS INTEGER)"
