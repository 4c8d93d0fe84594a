"""The words for names, categories and tests, which the text, the rules and the pictures share."""

from __future__ import annotations

import math
import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from cdtree._explain.arrivals import Arrivals
from cdtree._explain.thresholds import format_bound
from cdtree._tree.tree import BLEND, NO_BRANCH

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from numpy.typing import NDArray

    from cdtree._tree.conditions import Condition
    from cdtree._tree.data import ModelData
    from cdtree._tree.schema import Feature

    # The lists of categories that one text has cut short, by the categories that it showed and the whole number.
    CutLists = dict[tuple[tuple[Any, ...], int], frozenset[Any]]

AnyCondition = TypeVar("AnyCondition", bound="Condition")

LONG_LIST = 8  # a list of more categories is worth naming by those that it leaves out

# Text that would read as punctuation, as an operator, or as one of the words that join conditions.
_AMBIGUOUS = re.compile(r"""^$|^[ '"|]| $|[,{}]|: | [<>=!]=? |^\.\.\.|^missing$| or (missing|any other)| (AND|THEN) """)

# The rules under a test all repeat its threshold, and they come one after another.
_format_bound = lru_cache(maxsize=256)(format_bound)


def quote(value: Any) -> str:
    """A name, category or class: bare if it is ordinary, and otherwise as a Python literal."""
    return _quote_text(str(value))


@lru_cache(maxsize=4096)  # a large tree names the same few columns and categories over and over
def _quote_text(text: str) -> str:
    return text if text.isprintable() and not _AMBIGUOUS.search(text) else repr(text)


def shorten(items: Sequence[Any], limit: int | None, word: Callable[[Any], str] = str) -> str:
    if limit is None or len(items) <= limit:
        return ", ".join(map(word, items))
    return f"{', '.join(map(word, items[:limit]))}, ... {len(items) - limit:,} more"


def one_of(levels: Sequence[Any], limit: int | None, *, negated: bool = False, cut: CutLists | None = None) -> str:
    """A list that would look like a different one in `cut` also shows a category that the other lacks."""
    if len(levels) == 1:
        return f"{'!=' if negated else '='} {quote(levels[0])}"
    if cut is not None and limit is not None and len(levels) > limit:
        shown, whole = tuple(levels[:limit]), frozenset(levels)
        while (other := cut.setdefault((shown, len(levels)), whole)) != whole:
            shown += (next(level for level in levels if level not in other),)
        levels, limit = [*shown, *(level for level in levels if level not in shown)], len(shown)
    return f"{'not in' if negated else 'in'} {{{shorten(levels, limit, quote)}}}"


def _level_range(condition: Condition) -> str:
    """The condition as bounds, if it is a run of several ordered categories."""
    every, levels = condition.feature.levels, condition.levels or ()
    if condition.feature.kind != "ordered" or condition.negated or len(levels) < 2:
        return ""
    name, start = quote(condition.feature.name), every.index(levels[0])
    if every[start : start + len(levels)] != levels:
        return ""
    if start + len(levels) == len(every):
        return f"{name} > {quote(every[start - 1])}" if start else f"{name} is not missing"
    return f"{quote(every[start - 1]) + ' < ' if start else ''}{name} <= {quote(levels[-1])}"


def by_exclusion(condition: AnyCondition) -> AnyCondition:
    """The same condition, naming the categories that fail it if a long list would hold most of the column's."""
    feature, levels = condition.feature, condition.levels or ()
    if condition.negated or feature.kind == "ordered" or len(levels) <= max(LONG_LIST, len(feature.levels) / 2):
        return condition
    passing = set(levels)
    return condition._replace(levels=tuple(level for level in feature.levels if level not in passing), negated=True)


def describe(condition: Condition, max_levels: int | None, cut: CutLists | None = None) -> str:
    name, levels = quote(condition.feature.name), condition.levels
    if levels is not None:
        if not levels and condition.negated != condition.missing:
            return f"{name} is missing" if condition.missing else f"{name} is not missing"
        text = _level_range(condition) or f"{name} {one_of(levels, max_levels, negated=condition.negated, cut=cut)}"
    else:
        low = None if condition.low is None else _format_bound(condition.feature, condition.low)
        if condition.high is None or condition.high == math.inf:
            if not low:
                return f"{name} is anything" if condition.missing else f"{name} is not missing"
            text = f"{name} {'>=' if low.strict else '>'} {low.text}"
        else:
            high = _format_bound(condition.feature, condition.high)
            text = f"{name} {'<' if high.strict else '<='} {high.text}"
            text = f"{low.text} {'<=' if low.strict else '<'} {text}" if low else text
    return f"({text} or missing)" if condition.missing else text


def count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def format_weight(weight: float) -> str:
    """Whole counts in full; fractions of rows to one decimal, or to three digits if they are small."""
    return f"{weight:.1f}".removesuffix(".0") if 1 <= weight < 1e15 else format_number(weight, 3)


def format_number(number: float, digits: int = 4) -> str:
    """To `digits` significant digits, or all those before the point. Only an extreme number has an exponent."""
    if not 1e-7 <= abs(number) < 1e15:
        return f"{number:.{digits}g}"
    text = f"{number:.{max(0, digits - 1 - math.floor(math.log10(abs(number))))}f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def format_share(share: float) -> str:
    """Near 0% or 100%, with two digits of the distance from there. Only all or none of the rows are 100% or 0%."""
    distance = min(share, 1 - share)
    if share <= 0 or share >= 1 - 1e-12 or distance >= 0.1:
        return f"{share:.0%}"
    if distance < 1e-6:
        return "<0.0001%" if share < 0.5 else ">99.9999%"
    return f"{100 * share:.{-1 - math.floor(math.log10(distance))}f}".rstrip("0").removesuffix(".") + "%"


def format_class(name: str, figure: str) -> str:
    """A colon keeps a class such as 0 or "grade 2" apart from its figure."""
    return f"{name}{':' * name[-1].isdigit()} {figure}"


def format_shares(shares: Sequence[float], classes: Sequence[str], *, names_only_class: bool = False) -> str:
    """The largest first. A pure node's class goes without saying."""
    present = sorted((k for k, share in enumerate(shares) if share), key=shares.__getitem__, reverse=True)
    if len(present) < 2 and not names_only_class:
        return "100%"
    return shorten([format_class(classes[k], format_share(shares[k])) for k in present], 3)


def unmentioned_columns(model: ModelData) -> NDArray[np.bool_]:
    """Whether each column is known to have had no missing values in training, so that its tests say nothing of them."""
    is_complete = np.full(len(model.schema.features), model.had_missing is not None)
    is_complete[list(model.had_missing or ())] = False
    return is_complete


def tests_by_mention(model: ModelData) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The nodes with a test that says where missing values go, and those with one that does not."""
    tree = model.tree
    nodes = np.flatnonzero(tree.n_children)
    is_silent = unmentioned_columns(model)[tree.feature[tree.test_start[nodes]]]
    return nodes[~is_silent], nodes[is_silent]


_BLENDS = "takes every branch, in proportion to their training rows"


def missing_sentences(model: ModelData, last_resort: str) -> list[str]:
    """What becomes of the missing values that no branch names, in the columns that had some in training.

    `last_resort` is where they go when the surrogates fail.
    """
    tree, nodes = model.tree, tests_by_mention(model)[0]
    fallback = tree.fallback[nodes]
    sentences = {
        f"A missing value follows a surrogate test on another column, or else {last_resort}.": (
            np.diff(tree.test_start)[nodes] > 1
        ).any(),
        f"A missing value {_BLENDS}.": (fallback == BLEND).any(),
        "A missing value with no branch to take gets the answer of the node it is at.": (fallback == NO_BRANCH).any(),
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def unmentioned_sentences(model: ModelData) -> list[str]:
    """The one line, if any is needed, for all the tests of columns that had no missing values in training."""
    tree, (others, nodes) = model.tree, tests_by_mention(model)
    if not len(nodes):
        return []
    weights, fallback = observed_figures(model)[0], tree.fallback[nodes]
    heaviest = np.zeros(len(weights))
    np.maximum.at(heaviest, tree.parents()[1:], weights[1:])
    fixed = nodes[fallback >= 0]
    is_heaviest = (weights[tree.first_child[fixed] + tree.fallback[fixed]] >= heaviest[fixed]).all()
    ways = {
        "follows a surrogate test on another column": (np.diff(tree.test_start)[nodes] > 1).any(),
        "takes the branch with the most rows" if is_heaviest else "takes the branch that explain() shows": len(fixed),
        _BLENDS: (fallback == BLEND).any(),
        "gets the answer of the node it is at": (fallback == NO_BRANCH).any(),
    }
    subject = "In a column that had none in training, a missing value" if len(others) else "A missing value"
    return [f"{subject} {', or else '.join(way for way, applies in ways.items() if applies)}."]


def observed_figures(model: ModelData) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each node's weight and class shares among the training rows, before any adjustment."""
    tree = model.tree
    if tree.observed is None:
        return tree.weight, tree.value
    weights = tree.observed.sum(axis=1) / model.n_outputs
    return weights, tree.observed / (weights + (weights == 0))[:, None]


def figure_sentences(model: ModelData) -> list[str]:
    """Says so if the printed counts are not numbers of rows, or the answers are not the commonest classes.

    For a boosted tree, says what its values are added to.
    """
    tree, weights = model.tree, observed_figures(model)[0]
    whole = slice(1 if (tree.fallback == BLEND).any() else None)  # below a blend, rows count in part
    is_weighted = tree.n_rows[0] < 2**31 - 1 and (abs(weights[whole] - tree.n_rows[whole]) > 0.5).any()
    if model.is_summed:
        return [f"The values are those of {model.owner}.", *["Counts are of weights, not of rows."] * int(is_weighted)]
    sentences = {
        "Counts and shares are of weights (sample_weight, or a forest's sample), not of rows.": is_weighted,
        "Counts are estimates, since a stream's nodes are of different ages.": model.owner == "ID4Classifier",
        "Shares are those observed in training. Answers follow the adjusted probabilities, which allow for class "
        "weights, priors, constraints or smoothing.": tree.observed is not None,
        "Each answer has the least expected cost, and need not be the likeliest class.": model.costs is not None,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def format_answers(model: ModelData, answers: NDArray[Any]) -> list[str]:
    """With several outputs, each row of answers is one text, in brackets."""
    if model.n_outputs == 1:
        return format_output(model, 0, answers)
    columns = [format_output(model, output, column) for output, column in enumerate(answers.T)]
    return [f"[{', '.join(texts)}]" for texts in zip(*columns, strict=True)]


def format_output(model: ModelData, output: int, answers: NDArray[Any]) -> list[str]:
    if model.classes is not None:
        return list(map(cache(quote), answers.tolist()))
    typical = model.trees[0].value[:, output % model.tree_width]
    if model.is_summed:
        typical = typical + model.rule.offset[output]
    return list(map(f"%.{_digits(typical)}g".__mod__, answers.tolist()))


def _digits(means: NDArray[np.float64]) -> int:
    """Six, or enough to show how the means differ if they sit on a large offset."""
    low, high = float(means.min()), float(means.max())
    size = max(-low, high)
    needed = 4 + math.ceil(math.log10(size / (high - low))) if 0 < high - low < size else 0
    return min(17, max(6, needed, len(f"{size:.0f}") if size < 1e15 else 0))


class _Names(dict[int, str]):
    """Each column's quoted name, made when first asked for: a tree tests few of a wide table's columns."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features

    def __missing__(self, column: int) -> str:
        return self.setdefault(column, quote(self._features[column].name))


class Wording:
    """Words the tests of a model of one tree. It holds views of the arrays, which Python indexes faster."""

    def __init__(self, model: ModelData, max_levels: int | None) -> None:
        self.tree = tree = model.tree
        self.features = model.schema.features
        self.names = _Names(self.features)
        self.max_levels = max_levels
        self.first_child = tree.first_child.data
        self.n_children = tree.n_children.data
        self.fallback = tree.fallback.data
        self.test_start = tree.test_start.data
        self.feature = tree.feature.data
        self.threshold: Sequence[float] = tree.threshold.data
        self.otherwise = tree.otherwise.data
        self.missing_branch = tree.missing_branches().data
        self._is_unmentioned = unmentioned_columns(model).data
        self._cut: CutLists = {}
        self._arrivals = Arrivals(tree)

    def mentions_missing(self, node: int) -> bool:
        is_unmentioned = self._is_unmentioned[self.feature[self.test_start[node]]]
        return not is_unmentioned and self._arrivals.may_be_missing(node)

    def one_of(self, levels: Sequence[Any], *, negated: bool = False) -> str:
        return one_of(levels, self.max_levels, negated=negated, cut=self._cut)

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    def listed(self, test: int, n_branches: int) -> list[list[int]]:
        """The codes of the levels that a test lists, by branch."""
        levels, branches, _ = self.tree.listed_levels(test, len(self.features[self.feature[test]].levels))
        codes: list[list[int]] = [[] for _ in range(n_branches)]
        for code, branch in zip(levels.tolist(), branches.tolist(), strict=True):
            codes[branch].append(code)
        return codes

    def _is_bound(self, test: int) -> bool:
        """Whether a test on categories reads as a comparison."""
        feature, threshold = self.features[self.feature[test]], self.threshold[test]
        if self.tree.level_start[test] < self.tree.level_start[test + 1]:
            return False
        return threshold == math.inf or (feature.kind == "ordered" and 0 <= threshold < len(feature.levels))

    def outcomes(self, test: int, n_branches: int, node: int | None = None) -> list[str]:
        """For each branch, the values that the test sends there; "" if there are none.

        Given the `node` whose split this is, it leaves out the categories that earlier splits have sent elsewhere.
        """
        column, otherwise = self.feature[test], self.otherwise[test]
        levels = self.features[column].levels
        if not levels or self._is_bound(test):
            if self.threshold[test] == math.inf:
                texts = ["is not missing", ""]
            elif levels:
                highest = quote(levels[int(self.threshold[test])])
                texts = ["<= " + highest, "> " + highest]
            else:
                bound, strict = format_bound(self.features[column], self.threshold[test])
                texts = ["< " + bound, ">= " + bound] if strict else ["<= " + bound, "> " + bound]
            return texts if otherwise else texts[::-1]
        by_branch = self.listed(test, n_branches)
        barred = frozenset() if node is None else self._arrivals.barred_levels(node, len(levels))
        listed = [[levels[code] for code in codes if code not in barred] for codes in by_branch]
        texts = [self.one_of(values) if values else "" for values in listed]
        if sum(map(len, by_branch)) == len(levels):
            if n_branches == 2 and self.max_levels is not None:
                for branch, (own, rest) in enumerate([listed, listed[::-1]]):
                    if 0 < len(rest) <= self.max_levels < len(own):  # the short list says all that the long one would
                        texts[branch] = self.one_of(rest, negated=True)
        elif otherwise >= 0:
            if not listed[otherwise]:
                texts[otherwise] = "is any other"
            elif n_branches > 2:
                texts[otherwise] += " or any other"
            elif rest := listed[1 - otherwise]:
                texts[otherwise] = self.one_of(rest, negated=True)
            else:
                texts[otherwise] = "is not missing"
        return texts

    def branches(self, node: int) -> list[str]:
        """The condition that leads to each child, without the column's name."""
        texts = self.outcomes(self.test_start[node], self.n_children[node], node)
        if (branch := self.missing_branch[node]) >= 0 and (self.mentions_missing(node) or not texts[branch]):
            text = texts[branch]
            if text == "is any other":
                texts[branch] = "is missing or any other"
            elif text == "is not missing":
                texts[branch] = "is anything"
            else:
                texts[branch] = text + " or missing" if text else "is missing"
        return texts if all(texts) else [text or "is any other" for text in texts]

    def missing_note(self, node: int, branches: list[str]) -> str:
        """Where the node sends a missing value, unless one of its `branches` says so."""
        if self.missing_branch[node] >= 0 or not self.mentions_missing(node):
            return ""
        fallback = self.fallback[node]
        last = (
            "blend the branches" if fallback == BLEND else "stop here" if fallback < 0 else f"take {branches[fallback]}"
        )
        surrogates = [self.names[j] for j in self.feature[self.test_start[node] + 1 : self.test_start[node + 1]]]
        return f"if missing: by {shorten(surrogates, 2)}; else {last}" if surrogates else f"if missing: {last}"
