"""A node's class counts and percentages, in words."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cdtree._explain.wording import format_class, format_share, format_weight

if TYPE_CHECKING:
    from collections.abc import Sequence

MAX_CLASSES = 3


def format_count(weight: float, share: float) -> str:
    """One class's rows among `weight` rows, with their percentage."""
    return f"{format_weight(weight * share)} ({format_share(share)})"


class ClassFigures(NamedTuple):
    """Lists a node's largest classes, and always the rare one."""

    names: tuple[str, ...]
    smallest: int
    rare: int | None

    @classmethod
    def of(cls, names: tuple[str, ...], overall: Sequence[float]) -> ClassFigures:
        """A class is rare if it alone has under half of an equal share of all the rows."""
        smallest = min(((share, k) for k, share in enumerate(overall) if share > 0), default=(1, 0))[1]
        n_small = sum(0 < share * len(names) < 0.5 for share in overall)
        return cls(names, smallest, smallest if n_small == 1 else None)

    def counts(self, weight: float, shares: Sequence[float]) -> list[str]:
        shown, rest = self._choose(shares)
        return [self.label(k, format_count(weight, shares[k])) for k in shown] + rest

    def probabilities(self, shares: Sequence[float]) -> list[str]:
        shown, rest = self._choose(shares)
        return [self.label(k, format_share(shares[k])) for k in shown] + rest

    def label(self, k: int, figure: str) -> str:
        return format_class(self.names[k], figure)

    def is_plain(self, shares: Sequence[float]) -> bool:
        """Whether "100%" says it all."""
        return self.rare is None and max(shares) >= 1

    def _choose(self, shares: Sequence[float]) -> tuple[list[int], list[str]]:
        present = sorted((k for k, share in enumerate(shares) if share), key=shares.__getitem__, reverse=True)
        shown = present[:MAX_CLASSES]
        if self.rare is not None and self.rare not in shown:
            shown.append(self.rare)
        n_others = len(set(present).difference(shown))
        return shown, [f"... {n_others:,} more"] if n_others else []
