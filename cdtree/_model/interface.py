"""The calls that a fitted estimator and a `Model` have in common, beyond predicting.

Each imports its own machinery, so that a service which only predicts loads none of it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from cdtree._base.caching import importing
from cdtree._model.attribution import Attribution
from cdtree._model.exporting import Exporting
from cdtree._tree.check import DamagedError, check_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from cdtree._explain.rules import Rules

Layout = Literal["outline", "top-down"]


class ModelInterface(Attribution, Exporting):
    def get_n_leaves(self) -> int:
        """The number of leaves that training rows reached; for a rule list, its rules and the default."""
        model = self._data
        return model.n_trees if model.is_rule_list else sum(tree.n_leaves for tree in model.trees)

    def get_depth(self) -> int:
        """The number of tests on the longest path."""
        return max(int(tree.depths().max()) for tree in self._data.trees)

    @property
    def required_columns(self) -> list[str]:
        """The names of the columns that some test reads, in training order. Prediction needs only these."""
        reader = self._predictor.reader
        return [reader.names[j] for j in reader.required]

    def with_costs(self, costs: Any) -> Any:
        """A `Model` with the same probabilities, whose answers have the least expected cost. None removes costs.

        `costs[k][j]` is the cost of answering class j when k is true, in the order of `classes_`. Classes can also be
        named: by `{(true, answer): cost}`, by `{true: {answer: cost}}`, or by a pandas DataFrame with a row per true
        class. A mistake that is not named then costs 1, and a right answer 0.
        """
        with importing:
            from cdtree._model.costs import read_costs

        model = self._data
        if model.classes is None:
            raise TypeError("with_costs() is for classifiers, and this model predicts numbers.")
        if model.n_outputs > 1:
            raise ValueError(f"with_costs() is limited to one output, and this model has {model.n_outputs}.")
        model = model.replace(costs=None if costs is None else read_costs(costs, model.classes.tolist()))
        try:
            check_model(model)
        except DamagedError as error:
            raise ValueError(f"with_costs() would give a model that cannot be saved: {error}.") from None
        return self._model._holding(model)

    def tree(self, index: int) -> Any:
        """One of the trees as a `Model`, to print or draw. A negative index counts from the end.

        A boosted model's tree predicts the amount that it adds to a score, and its text and pictures say to which.
        """
        with importing:
            from cdtree._base.parameters import is_whole, refuse
            from cdtree._explain.members import member

        self._refuse_rule_list("tree")
        model = self._data
        n_trees = len(model.trees)
        if not is_whole(index):
            raise refuse("index", index, "a whole number")
        if not -n_trees <= index < n_trees:
            raise IndexError(f"There is no tree {index}: this model's trees are numbered from 0 to {n_trees - 1}.")
        return self._model._holding(member(model, int(index) % n_trees))

    def to_text(self, *, max_depth: int | None = None, max_leaves: int | None = 200, max_levels: int | None = 8) -> str:
        """The tree, in the names and values of the training table.

        A tree or a list of categories that passes a limit is shortened, and says so. None lifts a limit.
        A rule list is printed with all of its rules.
        """
        with importing:
            from cdtree._explain.rule_list import RuleList
            from cdtree._explain.text import to_text

        model = self._model
        if model._data.is_rule_list:
            return RuleList(model._data, model._predictor.reader).to_text(max_levels)
        return to_text(model._one_tree("to_text"), max_depth, max_leaves, max_levels)

    def rules(self) -> Rules:
        """One if/then rule per leaf, with its support and confidence, and a default rule for the other rows.

        A rule list gives its rules in their order, and its default as a last rule with no conditions.
        """
        with importing:
            from cdtree._explain.rule_list import RuleList
            from cdtree._explain.rules import Rules

        model = self._model
        if model._data.is_rule_list:
            return RuleList(model._data, model._predictor.reader)
        return Rules(model._one_tree("rules"), model._predictor.reader)

    def to_dict(self) -> dict[str, Any]:
        """The whole tree, or all of a boosted model's trees, as plain data that `json` can write."""
        with importing:
            from cdtree._explain.as_dict import to_dict

        return to_dict(self._one_tree("to_dict") if self._data.rule.combine == "mean" else self._data)

    def plot(
        self,
        *,
        max_depth: int | None = None,
        max_leaves: int | None = 50,
        ax: Axes | None = None,
        layout: Layout = "outline",
    ) -> Axes:
        """Draw the tree with matplotlib. A larger tree than the limits allow is shortened, and says so.

        "top-down" is the textbook's layout, with the root on top, and each node's impurity and gain.
        """
        with importing:
            from cdtree._draw.plot import plot

        return plot(self._one_tree("plot"), max_depth, max_leaves, ax, layout)

    def to_dot(self, *, max_depth: int | None = None, max_leaves: int | None = 200, layout: Layout = "outline") -> str:
        """The tree in Graphviz's DOT language."""
        with importing:
            from cdtree._draw.dot import to_dot

        return to_dot(self._one_tree("to_dot"), max_depth, max_leaves, layout)

    def to_html(self, *, max_leaves: int | None = 5000) -> str:
        """One self-contained page, whose nodes open and close. A notebook shows it as the page."""
        with importing:
            from cdtree._draw.html import to_html

        return to_html(self._one_tree("to_html"), max_leaves)
