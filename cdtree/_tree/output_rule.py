"""How the values that a row reaches in a model's trees become its prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

Combine = Literal["mean", "sum", "first"]
Link = Literal["identity", "exp", "logistic", "softmax"]


class OutputRule(NamedTuple):
    """The trees' values are combined into *scores*, and the link turns those into probabilities or values.

    - "mean" averages the trees, and has no offset and no link.
    - "sum" adds the trees to `offset`, in their order. Any weight of a tree is already in its values. If a tree has
      one value and there are K scores, tree t feeds score t % K.
    - "first" takes the values of the first tree that fires, as `rule_list` describes. It has no offset and no link.

    "logistic" makes two probabilities of one score, which is the log-odds of the second class.
    """

    combine: Combine = "mean"
    offset: tuple[float, ...] = ()
    link: Link = "identity"

    def n_scores(self, tree_width: int) -> int:
        return len(self.offset) or tree_width

    def scores_fed(self, tree: int, tree_width: int) -> slice:
        """The scores that a tree's values go to."""
        first = tree % (self.n_scores(tree_width) // tree_width)
        return slice(first, first + tree_width)

    def divisor(self, n_trees: int) -> int:
        """What the sum of the trees' values is divided by."""
        return n_trees if self.combine == "mean" else 1

    def start(self, tree_width: int) -> NDArray[np.float64]:
        """The scores before any tree."""
        return np.array(self.offset, np.float64) if self.offset else np.zeros(tree_width)


MEAN = OutputRule()
FIRST = OutputRule("first")
