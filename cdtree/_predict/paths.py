"""The nodes that rows visit, as the sparse matrix of `decision_path`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from cdtree._core.predict.ensemble import list_ancestors

if TYPE_CHECKING:
    from cdtree._predict.batches import Batch
    from cdtree._tree.tree import Tree


class Paths:
    """Nodes are numbered on from tree to tree."""

    def __init__(self, trees: tuple[Tree, ...]) -> None:
        self.starts = np.cumsum([0, *(len(tree.value) for tree in trees)])
        parents = [tree.parents() + start for tree, start in zip(trees, self.starts, strict=False)]
        self._parents = np.concatenate(parents, dtype=np.int32)
        self._lengths = np.concatenate([tree.depths() + 1 for tree in trees], dtype=np.int32)

    def mark(self, batch: Batch) -> Any:
        may_blend = not batch.is_sparse and any(router.blends for router in batch.ensemble.routers)
        if may_blend:
            parts = [(np.empty(0, np.intp), np.empty(0, np.intp))]
            batch.each(lambda part, _rows, _signal: parts.append(batch.ensemble.visits(part)))
            counts, nodes = map(np.concatenate, zip(*parts, strict=True))
        else:
            ends = batch.ends(1) + self.starts[:-1]
            counts = self._lengths.take(ends).sum(axis=1)
            nodes = np.empty(counts.sum(), np.int32)
            list_ancestors(ends.ravel(), self._parents, self._lengths, nodes)
        matrix = scipy.sparse.csr_matrix(
            (np.ones(len(nodes), np.intp), nodes, np.concatenate([[0], counts.cumsum()])),
            shape=(batch.n_rows, self.starts[-1]),
        )
        if may_blend:
            matrix.sort_indices()
        return matrix
