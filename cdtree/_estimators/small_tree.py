"""The most accurate tree that fits on a page."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from cdtree._base import parameters
from cdtree._base.caching import importing
from cdtree._base.progress import progress_steps
from cdtree._base.public import public
from cdtree._estimators.adapters.tree_view import TreeView
from cdtree._estimators.base import Classifier, Estimator, Regressor
from cdtree._fit.boost.preparing import repeat_few_rows
from cdtree._fit.class_weights import weigh_classes
from cdtree._fit.monotonic import order_booleans, read_directions
from cdtree._fit.partitions import Partitions
from cdtree._fit.seeds import fixed_seed
from cdtree._fit.small.lesson import teach
from cdtree._fit.small.search import N_PASSES, Limits
from cdtree._fit.small.trees import auto_min_leaf, grow_small_trees, training_score
from cdtree._model.model import as_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from cdtree._model.model import Model
    from cdtree._tables.targets import Labels

MAX_LEAVES = 256


class SmallTree(Estimator):
    missing = "learn"
    _missing_policies = ("learn",)
    _models: tuple[Model, ...]  # by rising size
    max_leaf_nodes: int
    max_depth: int | None
    min_samples_leaf: float | Literal["auto"]
    monotonic_cst: Any
    random_state: Any
    sizes_: dict[str, NDArray[Any]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the best tree of each size, and keep the one after which more leaves do not help.

        `groups` has a label for each row, such as its customer. The teachers hold out rows with one label together.
        """
        n_jobs, seed = parameters.job_count(self.n_jobs), fixed_seed(self.random_state)
        if parameters.whole("max_leaf_nodes", self.max_leaf_nodes, 2) > MAX_LEAVES:
            raise parameters.refuse("max_leaf_nodes", self.max_leaf_nodes, f"a whole number from 2 to {MAX_LEAVES}")
        training = order_booleans(self.monotonic_cst, self._read(X, y, sample_weight).with_groups(groups))
        training = repeat_few_rows(Partitions(training)).head
        directions = read_directions(self.monotonic_cst, training)
        is_auto = self.min_samples_leaf == "auto"
        limits = Limits(
            int(self.max_leaf_nodes) if training.n_classes != 1 else 1,
            parameters.depth_limit(self.max_depth),
            1 if is_auto else parameters.row_count("min_samples_leaf", self.min_samples_leaf, 1, training.n_rows),
            np.zeros(len(training.schema.features), np.int8) if directions is None else directions,
        )
        with progress_steps(bool(self.verbose), N_PASSES + 1) as on_step:
            lesson = teach(training, seed, n_jobs, directions)
            on_step()
            limits = limits._replace(min_leaf=auto_min_leaf(lesson)) if is_auto else limits
            trees, chosen = grow_small_trees(lesson, limits, on_step)
        training = lesson.training
        model = self._new_model(training, (training.in_user_units(trees[chosen]),))
        by_size = {tree.n_leaves: tree for tree in [*trees, trees[chosen]]}
        trees = [by_size[size] for size in sorted(by_size)]
        models = tuple(as_model(model._data.replace(trees=[training.in_user_units(tree)])) for tree in trees)
        sizes = {"n_leaves": np.array(sorted(by_size)), "train_score": np.array(list(map(training_score, trees)))}
        self._keep({"model_": model, "_models": models, "sizes_": sizes})
        return self

    def with_leaves(self, max_leaf_nodes: int) -> Self:
        """A new estimator, with the largest tree of this fit that has at most so many leaves. Nothing is refitted."""
        self._model  # noqa: B018 (raises unless fitted)
        most, resized = parameters.whole("max_leaf_nodes", max_leaf_nodes, 1), copy.copy(self)
        resized.model_ = self._models[self.sizes_["n_leaves"].searchsorted(most, "right") - 1]
        return resized

    def plot_sizes(self, X: Any = None, y: Any = None, sample_weight: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw each size's accuracy or R² on the training rows, and on `X` and `y` if they are given."""
        with importing:
            from cdtree._draw.charts import plot_sizes

        n_leaves, leaves = self.get_n_leaves(), self.sizes_["n_leaves"].tolist()
        scores = {"training rows": self.sizes_["train_score"].tolist()}
        if X is not None:
            scores["given rows"] = [self.with_leaves(size).score(X, y, sample_weight) for size in leaves]
        return plot_sizes(leaves, scores, "Accuracy" if isinstance(self, Classifier) else "R²", n_leaves, ax)

    @property
    def tree_(self) -> TreeView:
        """The tree as scikit-learn's arrays, read-only."""
        return TreeView(self._model)


@public
class SmallTreeClassifier(Classifier, SmallTree):
    """The most accurate classification tree within a budget of leaves, taught by a forest and a booster.

    Its probabilities are calibrated, and never 0 or 1.

    Parameters
    ----------
    max_leaf_nodes : int
        The most leaves, from 2 to 256. The tree has fewer if more do not help.
    max_depth : int or None
        The most tests on any path.
    min_samples_leaf : int, float or "auto"
        The fewest real rows in a leaf, or their share. "auto" is 1 for a table of under 2,000 rows. For a larger one
        it rises to 10 with the noise in the target.
    monotonic_cst : dict, sequence or None
        For each column, 1 if the prediction may only rise with it, -1 if it may only fall, and otherwise 0.
    class_weight : dict, "balanced" or None
        A multiplier for each class's weights.
    categorical_features : names, positions, a mask or None
        Numeric columns to treat as categories. Text and categorical dtypes always are.
    n_jobs : int or None
        Threads for the teachers. None uses every core. The tree does not depend on it.
    verbose : int
        Show a progress bar.
    random_state : int, Generator, RandomState or None
        The seed of the teachers and of the synthetic rows. None is a fixed seed.

    Attributes
    ----------
    sizes_ : dict of arrays
        `n_leaves` and `train_score` of each tree that the fit found. `with_leaves` gives any of them.
    """

    class_weight: Any

    def __init__(
        self,
        *,
        max_leaf_nodes: int = 16,
        max_depth: int | None = None,
        min_samples_leaf: float | Literal["auto"] = "auto",
        monotonic_cst: Any = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _class_factors(self, labels: Labels) -> NDArray[np.float64] | None:
        return None if self.class_weight is None else weigh_classes(self.class_weight, labels)


@public
class SmallTreeRegressor(Regressor, SmallTree):
    """The most accurate regression tree within a budget of leaves, taught by a forest and a booster.

    The parameters and attributes are those of `SmallTreeClassifier`, without `class_weight`.
    """

    def __init__(
        self,
        *,
        max_leaf_nodes: int = 16,
        max_depth: int | None = None,
        min_samples_leaf: float | Literal["auto"] = "auto",
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())
