"""Reads rows, sends them down a model's trees, and applies its output rule."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cdtree._base.caching import cached, importing
from cdtree._core.base.table import Table
from cdtree._core.predict.ensemble import Ensemble
from cdtree._core.predict.one_row import RowRouter
from cdtree._core.predict.router import Router
from cdtree._core.tables.encode import is_plain_matrix
from cdtree._predict.batches import MIN_THREADED_PATHS, Batch
from cdtree._tables.reading import Reader
from cdtree._tree.rule_list import deciding_rules
from cdtree._tree.tree import BLEND

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from cdtree._core.predict.shallow import ByteLines
    from cdtree._predict.paths import Paths
    from cdtree._predict.shallow import Tests
    from cdtree._tree.data import ModelData

Call = Literal["predict", "predict_proba", "decision_function", "apply"]

FEWEST_SHALLOW_TREES = 8
MOST_SHALLOW_NODES = 255  # A line's number is a byte, and larger trees are quicker to walk.
FEWEST_ROWS_FOR_LINES = 40


class Predictor:
    """The forms of a model that prediction needs. Each is made when first used, and threads can share them."""

    def __init__(self, model: ModelData) -> None:
        self.model = model

    @cached
    def reader(self) -> Reader:
        return Reader(self.model.schema, self.model.owner, self.model.is_required)

    @cached
    def routers(self) -> tuple[Router, ...]:
        return self.model.routers

    @cached
    def ensemble(self) -> Ensemble:
        return Ensemble(self.routers, self.model.rule)

    @cached
    def rows(self) -> RowRouter:
        masks = None
        if self._shallow_tests:
            with importing:
                from cdtree._predict.shallow import leaf_masks

            masks = leaf_masks(self._shallow_tests, self.ensemble)
        return RowRouter(self.reader, self.ensemble, self.model.class_lists, self.model.costs, masks)

    @cached
    def _shallow_tests(self) -> Tests | None:
        if self.model.is_rule_list:
            return None
        if len(self.routers) < FEWEST_SHALLOW_TREES or max(r.n_nodes for r in self.routers) > MOST_SHALLOW_NODES:
            return None
        with importing:
            from cdtree._predict.shallow import list_tests

        return list_tests(self.model)

    @cached
    def _byte_lines(self) -> ByteLines | None:
        if not self._shallow_tests:
            return None
        with importing:
            from cdtree._predict.shallow import byte_lines

        return byte_lines(self._shallow_tests, self.ensemble)

    @cached
    def _direct_width(self) -> int:
        """The width of a float array whose rows each take one node's answer; -1 if there is no such array."""
        return self.reader.plain_width if self.model.is_one_tree and not self.routers[0].blends else -1

    @cached
    def _is_blending(self) -> NDArray[np.bool_]:
        return self.model.tree.fallback == BLEND

    @cached
    def _paths(self) -> Paths:
        with importing:
            from cdtree._predict.paths import Paths

        return Paths(self.model.trees)

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask, which sends it to its workers."""
        return Predictor, (self.model,)

    def predict(self, X: Any) -> Any:
        if is_plain_matrix(X, self._direct_width):  # on a few rows, `respond`'s choices would double the time
            return self.model.answers.take(self.routers[0].find(Table(X)), 0)
        return self.respond(X, "predict")

    def respond(self, X: Any, call: Call, n_jobs: int | None = 1) -> Any:
        """What the public call of that name gives. A large batch uses up to `n_jobs` threads."""
        model = self.model
        self._check(call)
        if type(X) is not np.ndarray and hasattr(type(X), "map_partitions"):
            with importing:
                from cdtree._predict.dask import score_partitions

            return score_partitions(self, X, call)
        cells = self.reader.read_batch(X)
        if model.is_one_tree and isinstance(cells, np.ndarray | list):
            table = Table(cells)
            if n_jobs == 1 or table.n_rows < MIN_THREADED_PATHS:
                return self._respond_by_node(table, call)
        batch = Batch(cells, self.reader, self.ensemble)
        if call == "apply" and model.is_rule_list:
            return deciding_rules(model.trees, batch.ends(n_jobs))
        if call == "apply":
            return batch.ends(n_jobs) if model.n_trees > 1 else batch.ends(n_jobs)[:, 0]
        return self._from_scores(self.scores(batch, n_jobs), call)

    def scores(self, batch: Batch, n_jobs: int | None) -> NDArray[np.float64]:
        """Each row's scores, before the link."""
        lines = self._byte_lines if batch.n_rows >= FEWEST_ROWS_FOR_LINES and not batch.is_sparse else None
        return batch.scores(n_jobs, lines)

    def stages(self, X: Any, call: Call, n_jobs: int | None = 1) -> Iterator[Any]:
        """What `respond` would give if a summed model ended after each of its rounds. A round feeds each score once."""
        model, width = self.model, self.model.tree_width
        self._check(call)
        batch = Batch(self.reader.read_batch(X), self.reader, self.ensemble)
        scores = np.tile(model.rule.start(width), (batch.n_rows, 1))
        for tree, values in enumerate(batch.values_by_tree(width, n_jobs)):
            fed = model.rule.scores_fed(tree, width)
            scores[:, fed] += values
            if fed.stop == model.n_scores or tree == model.n_trees - 1:
                yield self._from_scores(scores.copy(), call)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """A CSR matrix of rows by nodes, and the column at which each tree's nodes start."""
        return self._paths.mark(Batch(self.reader.read_batch(X), self.reader, self.ensemble)), self._paths.starts.copy()

    def table(self, X: Any) -> Table:
        """All rows at once, as pruning needs them. Of a sparse matrix, only the required columns are filled."""
        cells = self.reader.read_batch(X)
        return Table(cells if isinstance(cells, np.ndarray | list) else self.reader.read_columns(cells))

    def _check(self, call: Call) -> None:
        model = self.model
        if call == "predict_proba" and model.classes is None:
            raise TypeError("A regression model has no class probabilities.")
        if call == "decision_function" and not model.is_summed:
            instead = "predict" if model.classes is None else "predict_proba"
            raise TypeError(f"Only a boosted model has scores for decision_function(). Use {instead}().")

    def _from_scores(self, scores: NDArray[np.float64], call: Call) -> Any:
        if call == "decision_function":
            return scores[:, 0] if scores.shape[1] == 1 else scores
        return self._present(self.ensemble.apply_link(scores), call)

    def _respond_by_node(self, table: Table, call: Call) -> Any:
        """One tree needs no sums: each node's answer is known, and only blended rows are worked out."""
        model, router = self.model, self.routers[0]
        nodes = router.find(table)
        rows = self._is_blending.take(nodes).nonzero()[0] if router.blends else nodes[:0]
        if len(rows):
            values, nodes[rows] = router.blend(table, rows, nodes[rows])
        if call == "apply":
            return nodes
        found = (model.answers if call == "predict" else model.tree.value).take(nodes, axis=0)
        if len(rows):
            found[rows] = model.decide(values) if call == "predict" else values
        return found if call == "predict" else self._present(found, call)

    def _present(self, values: NDArray[np.float64], call: Call) -> Any:
        if call == "predict":
            return self.model.decide(values)
        return self.model.by_output(values) if self.model.n_outputs > 1 else values
