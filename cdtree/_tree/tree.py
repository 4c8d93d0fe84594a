"""A tree as flat arrays: the one form that prediction, text, pictures, exports and files all read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

NO_BRANCH = -1
BLEND = -2


class Tree(NamedTuple):
    """Node 0 is the root. Siblings are adjacent, and come after their parent.

    To route a row, try the node's tests in order, and take the first branch that one of them gives:

    - No test gives a branch for a missing value. An unseen category is encoded as missing.
    - A test without levels compares: branch `otherwise` if value > threshold, else branch `1 - otherwise`.
      On a column of categories, the value is the level's code.
    - A test with levels gives the branch listed for the value's level, or `otherwise` if it is not listed.
      Here `otherwise` may be NO_BRANCH.

    If none gives a branch, `fallback` decides. It is a branch; or NO_BRANCH, and the row stops with this node's
    value; or BLEND, and the result is the sum over the children of (child's weight / node's weight) * result.
    """

    # One item per node.
    first_child: NDArray[np.int32]  # 0 for a leaf
    n_children: NDArray[np.int32]
    fallback: NDArray[np.int32]
    n_rows: NDArray[np.int32]  # training rows, whole or in part
    weight: NDArray[np.float64]  # 0 for a branch that no training row took; its value is its parent's
    impurity: NDArray[np.float64]  # by the criterion, per unit of weight and output; entropy is in bits
    value: NDArray[np.float64]  # a row per node: each output's class probabilities, or its number
    test_start: NDArray[np.int32]  # node i has tests test_start[i] to test_start[i + 1] - 1

    # One item per test. A node's first test is its split; any others are surrogates.
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    otherwise: NDArray[np.int32]
    gain: NDArray[np.float64]  # the column's credit towards its importance
    level_start: NDArray[np.int32]  # test t has levels level_start[t] to level_start[t + 1] - 1

    # One item per listed level, rising within a test.
    levels: NDArray[np.int32]
    branches: NDArray[np.int32]

    # Like `value`: each class's weight among the training rows, without class weights or priors. None if `value`
    # times `weight` says that already.
    observed: NDArray[np.float64] | None = None

    @property
    def n_leaves(self) -> int:
        """Leaves that training rows reached."""
        return int(np.count_nonzero((self.n_children == 0) & (self.weight > 0)))

    def missing_branches(self) -> NDArray[np.int32]:
        """The branch that every missing value takes at each node. Negative if there is no one branch."""
        return np.where(self.test_start[1:] - self.test_start[:-1] > 1, np.int32(NO_BRANCH), self.fallback)

    def listed_levels(self, test: int, n_levels: int) -> tuple[NDArray[Any], NDArray[Any], int]:
        """A test on a column of categories as rising codes, each one's branch, and the branch of any other."""
        start, stop = self.level_start[test : test + 2]
        if start < stop:
            return self.levels[start:stop], self.branches[start:stop], int(self.otherwise[test])
        codes = np.arange(n_levels)
        return codes, self.otherwise[test] ^ (codes <= self.threshold[test]), NO_BRANCH

    def parents(self) -> NDArray[np.intp]:
        """Each node's parent; 0 for the root."""
        inner = np.flatnonzero(self.n_children)
        inner = inner[np.argsort(self.first_child[inner])]
        return np.concatenate([[0], np.repeat(inner, self.n_children[inner])]).astype(np.intp)

    def depths(self) -> NDArray[np.intp]:
        """Each node's depth, by pointer doubling: the passes grow with the logarithm of the depth."""
        ancestor = self.parents()
        depth = np.minimum(np.arange(len(ancestor)), 1)
        while ancestor.any():
            depth += depth[ancestor]
            ancestor = ancestor[ancestor]
        return depth
