"""Figures and tables as a report prints them: with no exponents, and with a dash where there is no figure."""

from __future__ import annotations

import math


def score(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def decimals(size: float, digits: int = 4) -> int:
    """The decimal places that show `digits` significant digits of a number of this size."""
    return max(0, digits - 1 - math.floor(math.log10(abs(size)))) if size and math.isfinite(size) else 0


def number(value: float, places: int | None = None) -> str:
    return "-" if math.isnan(value) else f"{value:z,.{decimals(value) if places is None else places}f}"


def amount(weight: float) -> str:
    """A count of rows, or the sum of their weights."""
    text = number(weight)
    return text.rstrip("0").removesuffix(".") if "." in text else text


def percent(share: float) -> str:
    """One decimal, or more near either end, so that a rare class does not round to 0% or the rest to 100%."""
    if math.isnan(share):
        return "-"
    margin = min(share, 1 - share)
    if 1e-12 < margin < 1e-6:
        return "<0.0001%" if share < 0.5 else ">99.9999%"
    return f"{share:z.{max(1, decimals(100 * margin, 2)) if margin > 1e-12 else 1}%}"


def align(rows: list[list[str]], text_columns: tuple[int, ...] = (0,)) -> str:
    """Text is aligned on the left, and figures on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if j in text_columns else str.rjust for j in range(len(widths))]
    lines = ("  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
