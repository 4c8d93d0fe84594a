"""Expressions that every engine writes alike.

An expression is indented by replacing its line breaks, so those within users' names and text travel as `BREAK` until
the query is whole. No name or text can hold that character.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

BREAK = "\0"
MAX_ARGUMENTS = 100  # SQLite allows a function 127

T = TypeVar("T")


def commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def indent(sql: str) -> str:
    """On a new line, one level in."""
    return ("\n" + sql).replace("\n", "\n  ")


def select(items: Iterable[str]) -> str:
    return "SELECT" + indent(",\n".join(items))


def named(columns: dict[str, str]) -> list[str]:
    return [f"{expression} AS {name}" for name, expression in columns.items()]


def switch(subject: str, results: dict[str, str]) -> str:
    return f"CASE {subject} {' '.join(f'WHEN {key} THEN {result}' for key, result in results.items())} END"


def case(arms: list[tuple[str, str]]) -> str:
    """The result of the first true condition. The last is taken for granted."""
    if len(arms) == 1:
        return arms[0][1]
    lines = [*(f"WHEN {condition} THEN {result}" for condition, result in arms[:-1]), f"ELSE {arms[-1][1]}"]
    return "CASE" + indent("\n".join(lines)) + "\nEND"


def chunks(items: list[T], size: int = MAX_ARGUMENTS) -> list[list[T]]:
    return [items[i : i + size] for i in range(0, len(items), size)]


def call(function: str, arguments: list[str]) -> str:
    """An associative function of any number of arguments."""
    while len(arguments) > 1:
        arguments = [f"{function}({commas(some)})" if some[1:] else some[0] for some in chunks(arguments)]
    return arguments[0]


def total(terms: list[str]) -> str:
    """A sum in no set order. It is grouped, because engines limit an expression's depth."""
    while len(terms) > 1:
        terms = ["(" + "\n+ ".join(some) + ")" for some in chunks(terms, 50)]
    return terms[0]
