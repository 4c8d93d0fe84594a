"""Catches numbers and dates that arrived as text, before each of them becomes a category, and misspelt categories.

No format is listed. A text is cut into its runs of digits and what lies around them. It is a number if the runs are
groups of one number, and a date if they fit the calendar or the clock, whichever signs and script it is written with.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from cdtree._base.warn import warn
from cdtree._tables.spelling import fold

_MISSING_MARKS = frozenset(["", "?", "??", "-", "--", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat"]).union(
    ["null", "none", "missing"]
)
_MONTHS = "january february march april may june july august september october november december"
_DIGIT_SEPARATORS = frozenset(" ,.'_\N{RIGHT SINGLE QUOTATION MARK}\N{ARABIC DECIMAL SEPARATOR}\u066c")
_SIGNS = frozenset("+-\N{MINUS SIGN}\N{EN DASH}")
_LONGEST = 64  # characters in a number or a date

# Up to this many distinct values can be meant as categories, whatever they look like.
FEW = 10


class _Parts(NamedTuple):
    text: str
    runs: list[str]  # of digits
    around: list[str]  # the text before each run, and after the last


def check_text(name: str, levels: Sequence[Any], n_rows: int) -> None:
    """Raises a ValueError if a text column's levels look like numbers or dates."""
    marks: list[str] = []
    values: list[str] = []
    for level in levels:
        text = str(level).strip()
        if text.lower() in _MISSING_MARKS:
            marks.append(str(level))  # as `na_values` must be given it
        else:
            values.append(text)
    keep = "If they are categories, name the column in categorical_features or give it a categorical dtype."

    cut = cache(_cut)
    numbers, others = _match_most(lambda text: _unit_of(cut(text)) == "", values)
    # A few whole numbers can be categories, but not beside a mark for missing values.
    fractions = [text for text in numbers if not text.lstrip("".join(_SIGNS)).isdigit()]
    if len(numbers) > FEW or (numbers and marks) or fractions:
        commas = [text for text in fractions if "," in text]
        if marks or others:
            cell = (marks + others)[0]
            cure = f"Make cells such as {cell!r} missing (read_csv's na_values) and convert it to numbers."
        elif commas:
            cure = "Convert it to numbers (read_csv's decimal=',' or thousands=',')."
        else:
            cure = "Convert it to numbers."
        sample = (commas or fractions or numbers)[0]
        raise ValueError(f"Column {name!r} holds numbers as text, such as {sample!r}. {cure} {keep}")

    dates, _ = _match_most(lambda text: _is_date(cut(text)), values)
    is_full_date = bool(dates) and len(_cut(dates[0]).runs) + _names_a_month(dates[0]) > 2
    if len(dates) > FEW or (2 * len(dates) > n_rows and (is_full_date or ":" in dates[0])):
        raise ValueError(
            f"Column {name!r} holds dates or times as text, such as {dates[0]!r}. Parse them, for example "
            f"with pandas.to_datetime or polars' str.to_datetime. {keep}"
        )

    amounts, _ = _match_most(lambda text: _unit_of(cut(text)) is not None, values)
    if len(amounts) > FEW:
        # A word before whole numbers, as in "store 12", makes names.
        is_word_first = any(map(str.isalpha, cut(amounts[0]).around[0]))
        could_be_amounts = not is_word_first or 2 * sum(_is_price(cut(text)) for text in amounts) > len(amounts)
        if could_be_amounts and len({_unit_of(cut(text)) for text in amounts}) == 1:
            raise ValueError(
                f"Column {name!r} holds numbers as text, such as {amounts[0]!r}. Remove the unit and convert it to "
                f"numbers. {keep}"
            )


def warn_of_spellings(name: str, levels: Sequence[Any], n_checked: int = 0) -> None:
    seen = {fold(level): level for level in levels[:n_checked]}
    for level in levels[n_checked:]:
        if (first := seen.setdefault(fold(level), level)) is not level:
            warn(
                f"Column {name!r} holds {first!r} and {level!r}, which count as two categories though they differ "
                "only by case, spaces or type. If that is meant, name the column in categorical_features."
            )
            return


def _match_most(matches: Callable[[str], bool], values: list[str]) -> tuple[list[str], list[str]]:
    """The values that match and those that do not; or nothing, if more than a tenth do not."""
    matching: list[str] = []
    others: list[str] = []
    # An even sample of a long list decides as well, in a fraction of the time.
    values = values[:: len(values) // 1000 + 1]
    for text in values:
        (matching if len(text) <= _LONGEST and matches(text) else others).append(text)
        if 10 * len(others) > len(values):
            return [], []
    return matching, others


def _cut(text: str) -> _Parts:
    text = unicodedata.normalize("NFKC", text.replace("²", "^").replace("³", "^")).lower()
    pieces = re.split(r"(\d+)", text)
    return _Parts(text, pieces[1::2], pieces[::2])


def _unit_of(parts: _Parts) -> str | None:
    """The words around a number, or "" if there are none. None if the text is not one number."""
    text, runs, around = parts
    if not runs:
        return "" if text.lstrip("+-") == "inf" else None
    before, *between, after = around
    if between and between[-1] in ("e", "e+", "e-"):
        runs, between = runs[:-1], between[:-1]
    if not _DIGIT_SEPARATORS.issuperset(between) or len(set(between[:-1])) > 1:
        return None
    if len(runs[0]) > 1 and int(runs[0][0]) == 0 and not before.endswith((".", ",")):
        return None  # a leading zero, as in the postcode 02139, marks a code
    # Digits are grouped in threes or, before the last three, in twos. The last separator may be a decimal mark.
    has_decimals = bool(between) and between[-1] not in " '_" and between[-1] not in between[:-1]
    groups = [len(run) for run in runs[1 : len(runs) - has_decimals]]
    if groups and (len(runs[0]) > 3 or groups[-1] != 3 or not set(groups) <= {2, 3}):
        return None
    if before.startswith("(") and after.endswith(")") and len(text) > 4:  # an accountant's minus
        before, after = before[1:], after[:-1]
    unit = "".join(letter for letter in before if letter not in _SIGNS) + after.removesuffix("-")
    unit = "".join(letter for letter in unit if letter not in " .,%‰" and unicodedata.category(letter) != "Sc")
    return unit if all(letter.isalpha() or letter in "°/^" for letter in unit) else None


def _is_price(parts: _Parts) -> bool:
    """Whether a number has a currency's sign before it, or a word and a space before it and cents after it."""
    has_sign = any(unicodedata.category(letter) == "Sc" for letter in parts.around[0])
    return has_sign or (parts.around[0].endswith(" ") and len(parts.runs) > 1 and len(parts.runs[-1]) > 1)


def _names_a_month(text: str) -> bool:
    return any(f" {word}" in f" {_MONTHS}" for word in re.findall(r"[a-z]{3,}", text.lower()))


def _is_date(parts: _Parts) -> bool:
    text, runs, around = parts
    clock = next((i for i in range(1, len(runs)) if around[i] == ":"), len(runs) + 1) - 1
    if clock < len(runs) and not (len(runs[clock]) <= 2 == len(runs[clock + 1]) and int(runs[clock + 1]) < 60):
        return False
    fields, has_clock = runs[:clock], clock < len(runs)
    others = [run for run in fields if not (len(run) == 4 and 1000 <= int(run) < 2300)]
    n_years = len(fields) - len(others)
    if len(fields) > 3 or n_years > 1 or any(len(run) > 2 for run in others):
        return False
    if has_clock or (fields and _names_a_month(text)):
        return True
    values = sorted(map(int, others))
    if n_years:  # with a month, a week or a quarter; or with a month and a day
        return bool(values) and 1 <= values[0] <= (53 if len(values) == 1 else 12) and values[-1] <= 53
    if any(map(str.isalpha, text)) or len(fields) < 2 or len(fields[-1]) < 2:
        return False
    if len(fields) == 2:  # as on a bank card. With a dash it would be a range
        return around[1] == "/" and len(fields[0]) == 2 and 1 <= int(fields[0]) <= 12
    first, second, third = map(int, fields)
    orders = [(first, second), (second, first), (second, third)]
    return around[1] == around[2] and any(1 <= month <= 12 and 1 <= day <= 31 for month, day in orders)
