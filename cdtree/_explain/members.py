"""One tree of an ensemble, as a model of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cdtree._explain.wording import quote, shorten
from cdtree._tree.output_rule import OutputRule

if TYPE_CHECKING:
    from cdtree._tree.data import ModelData

MAX_NAMED_CLASSES = 8


def member(model: ModelData, number: int) -> ModelData:
    """A boosted tree predicts the amount that it adds. Its owner, which a file keeps, says to which score."""
    tree = model.trees[number]
    if not model.is_summed or is_term(model):
        return model.replace(trees=[tree])
    return model.replace(
        trees=[tree],
        classes=None,
        costs=None,
        class_counts=None,
        owner=f"tree {number} of {model.owner} (which adds to {_scores_fed(model, number)})",
        rule=OutputRule("sum", (0.0,) * model.tree_width),
    )


def is_term(model: ModelData) -> bool:
    """Whether the model is one term of a sum, with no offset or link, so that a node's value is its prediction."""
    return len(model.trees) == 1 and model.rule == ("sum", (0.0,) * model.tree_width, "identity")


def _scores_fed(model: ModelData, number: int) -> str:
    if model.classes is None:
        return "the logarithm of the prediction" if model.rule.link == "exp" else "the prediction"
    classes = model.classes.tolist()
    if model.rule.link == "logistic":
        return f"the log-odds of {quote(classes[1])}"
    fed = classes[model.rule.scores_fed(number, model.tree_width)]
    return (
        f"the score of {quote(fed[0])}"
        if len(fed) == 1
        else f"the scores of [{shorten(fed, MAX_NAMED_CLASSES, quote)}]"
    )
