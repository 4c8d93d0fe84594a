"""Catches numbers and dates that arrived as text, before each of them becomes a category, and misspelt categories."""

import re
from collections.abc import Sequence
from typing import Any

from cdtree._warn import warn

# A leading zero, as in the postcode 02139, marks a code. `re` compiles these on first use and keeps them.
_NUMBER = r"(?i)[-+]?[$€£]?(?!0\d)(?:(?:\d+(?:[,. ']\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|inf) ?[%€]?"
_AMOUNT = r"[-+]?(?!0\d)\d[\d.,]* ?(?:[^\W\d]|[°/])+"  # a number and a unit
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[-+]\d\d(?::?\d\d)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = rf"(?i)(?:{_DAY})(?:[t ]{_CLOCK})?|{_CLOCK}"
_GAP_MARKS = frozenset(
    [
        "",
        "?",
        "??",
        "-",
        "--",
        ".",
        "na",
        "n/a",
        "n.a.",
        "#n/a",
        "<na>",
        "nan",
        "nat",
        "null",
        "none",
        "missing",
    ]
)
# Up to this many distinct values can be meant as categories, whatever they look like.
FEW = 10


def check_text(name: str, levels: Sequence[Any], n_rows: int) -> None:
    """Raises a ValueError if a text column's levels look like numbers or dates."""
    marks: list[str] = []
    values: list[str] = []
    for level in levels:
        text = str(level).strip()
        if text.lower() in _GAP_MARKS:
            marks.append(str(level))  # as `na_values` must be given it
        else:
            values.append(text)
    keep = "If they are categories, name the column in categorical_features or give it a categorical dtype."

    dates, _ = _match_most(_DATE, values)
    if len(dates) > FEW or 2 * len(dates) > n_rows:
        raise ValueError(
            f"Column {name!r} holds dates or times as text, such as {dates[0]!r}. Parse them, for example "
            f"with pandas.to_datetime or polars' str.to_datetime. {keep}"
        )

    amounts, _ = _match_most(_AMOUNT, values)
    if len(amounts) > FEW and len({text.lstrip("+-0123456789., ") for text in amounts}) == 1:
        raise ValueError(
            f"Column {name!r} holds numbers as text, such as {amounts[0]!r}. Remove the unit and convert it to "
            f"numbers. {keep}"
        )

    numbers, others = _match_most(_NUMBER, values)
    fractions = [text for text in numbers if not text.lstrip("+-").isdigit()]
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


def fold(level: Any) -> str:
    return "".join(str(level).casefold().split())


def warn_of_spellings(name: str, levels: Sequence[Any]) -> None:
    seen: dict[str, Any] = {}
    for level in levels:
        if (first := seen.setdefault(fold(level), level)) is not level:
            warn(
                f"Column {name!r} holds {first!r} and {level!r}, which count as two categories though they differ "
                "only by case, spaces or type. If that is meant, name the column in categorical_features."
            )
            return


def _match_most(pattern: str, values: list[str]) -> tuple[list[str], list[str]]:
    """The values that match and those that do not; or nothing, if more than a tenth do not."""
    fullmatch = re.compile(pattern).fullmatch
    matches: list[str] = []
    others: list[str] = []
    for text in values:
        # The length limit also bounds the patterns' backtracking.
        (matches if len(text) <= 64 and fullmatch(text) else others).append(text)
        if 10 * len(others) > len(values):
            return [], []
    return matches, others
