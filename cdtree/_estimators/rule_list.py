"""An ordered list of if/then rules."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from cdtree._base import parameters
from cdtree._base.progress import progress_steps
from cdtree._base.public import public
from cdtree._estimators.base import Classifier
from cdtree._fit.boost.preparing import repeat_few_rows
from cdtree._fit.class_weights import weigh_classes
from cdtree._fit.partitions import Partitions
from cdtree._fit.rule_list import fit_rule_list
from cdtree._fit.seeds import fixed_seed
from cdtree._fit.small.lesson import teach
from cdtree._fit.small.search import N_PASSES
from cdtree._tree.output_rule import FIRST

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from cdtree._tables.targets import Labels


@public
class RuleListClassifier(Classifier):
    """A short, ordered list of if/then rules with a default. The first rule that holds decides a row.

    The rules are the leaves of small trees that a forest and a booster have taught, less every condition that the list
    can do without. `apply` gives each row's rule, as a position in `rules()`.

    Parameters
    ----------
    max_conditions : int, default=40
        The most conditions in all the rules together. An interval or a set of categories is one condition.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weight of each class's rows. Printed counts do not include it.
    categorical_features : list or None, default=None
        Columns to treat as categories, beside those whose type says so.
    n_jobs : int or None, default=None
        Threads for the teachers. None uses every core. The rules do not depend on it.
    verbose : int, default=0
        Above 0, report progress.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the teacher and its synthetic rows. None is a fixed seed.
    """

    missing = "learn"
    _missing_policies = ("learn",)

    def __init__(
        self,
        *,
        max_conditions: int = 40,
        class_weight: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _class_factors(self, labels: Labels) -> NDArray[np.float64] | None:
        return None if self.class_weight is None else weigh_classes(self.class_weight, labels)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the rules. If this fails or is interrupted, the estimator stays as it was.

        `groups` has a label for each row, such as its customer. The teachers hold out rows with one label together.
        """
        max_conditions = parameters.whole("max_conditions", self.max_conditions, 1)
        n_jobs, seed = parameters.job_count(self.n_jobs), fixed_seed(self.random_state)
        training = repeat_few_rows(Partitions(self._read(X, y, sample_weight).with_groups(groups))).head
        with progress_steps(bool(self.verbose), N_PASSES + 1) as on_step:
            lesson = teach(training, seed, n_jobs)
            on_step()
            rules = fit_rule_list(lesson, max_conditions, on_step)
        self.model_ = self._new_model(lesson.training, rules, rule=FIRST)
        return self
