"""What the training rows really were, for a tree whose values have been adjusted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cdtree._core.base.table import Table
from cdtree._core.predict.router import Router
from cdtree._core.prune.flat import sum_upwards
from cdtree._predict.predictor import Predictor
from cdtree._tree.data import ModelData

if TYPE_CHECKING:
    from cdtree._fit.training import Training
    from cdtree._tree.tree import Tree


def with_observed(tree: Tree, training: Training) -> Tree:
    """The tree, with the class counts of the training rows that reach each node. It must not blend."""
    if training.is_sparse:
        nodes = Predictor(ModelData(training.schema, [tree])).respond(training.encoded, "apply")
    else:
        nodes = Router(tree, training.schema.features).find(Table(training.encoded))
    observed = training.count_classes(nodes, len(tree.weight))
    sum_upwards(tree.first_child, tree.n_children, observed)
    return tree._replace(observed=observed)


def class_counts(training: Training) -> tuple[float, ...] | None:
    """`ModelData.class_counts`."""
    has_two = training.n_outputs == 1 and training.classes is not None and len(training.classes) == 2
    return rounded_counts(training.count_classes()[0]) if has_two else None


def rounded_counts(counts: Any) -> tuple[float, ...]:
    """To as many digits as do not depend on the order of a sum. A whole count stays as it is."""
    return tuple(count if count.is_integer() else float(f"{count:.8g}") for count in counts.tolist())
