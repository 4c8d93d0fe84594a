"""A quick slice of the fuzzer, and proof that its audit can fail."""

import numpy as np
import pytest

import fuzz
from cdtree._estimators import gradient_boosting
from cdtree._fit.tree_options import TreeOptions


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_random_fits_agree_with_the_slow_references(first):
    for seed in range(first, first + 100):
        try:
            fuzz.check_seed(seed)
        except Exception as error:
            error.add_note(f"Repeat it with: python tests/fuzz/fuzz.py {seed} {seed + 1}")
            raise


@pytest.mark.parametrize(
    "fault",
    [
        {"min_leaf": 2},
        {"min_leaf_weight": 0},
        {"needs_gain": True},
        {"max_features": 1},
        {"random_cuts": True},
        {"shuffles": True},
        {"directions": None},
        {"entropy": False},
    ],
    ids=str,
)
def test_a_tree_grown_by_the_wrong_rule_is_caught(fault, monkeypatch):
    settings = TreeOptions.settings
    monkeypatch.setattr(TreeOptions, "settings", lambda *arguments: settings(*arguments)._replace(**fault))
    with pytest.raises(AssertionError, match="node"):
        for seed in range(2000):
            fuzz.fuzz_binary.decision_tree(np.random.default_rng(seed))


@pytest.mark.parametrize(
    "fault",
    [{"min_leaf": 3}, {"l2": 0.5}, {"rate": 0.45}, {"max_features": 0.5}, {"max_leaves": 4}, {"max_bins": 8}],
    ids=str,
)
def test_a_booster_grown_by_the_wrong_rule_is_caught(fault, monkeypatch):
    read = gradient_boosting.read_settings
    monkeypatch.setattr(gradient_boosting, "read_settings", lambda *arguments: read(*arguments)._replace(**fault))
    with pytest.raises(AssertionError, match="node"):
        for seed in range(200):
            fuzz.fuzz_boosting.gradient_boosting(np.random.default_rng(seed))
