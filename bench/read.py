"""Text, rules and plain data of a tree of 50,000 leaves, beside scikit-learn's `export_text` of a tree of that size."""

import numpy as np
import sklearn.tree

import cdtree
from harness import against_target, best_time, format_seconds, print_header, print_machine, print_row

N_LEAVES = 50_000
BUDGET = 1.5  # seconds per figure


def grow_both(task: str, dtype: type) -> tuple[cdtree.Model, sklearn.tree.BaseDecisionTree]:
    """Full trees on the same rows. They differ only where splits tie."""
    rng = np.random.default_rng(0)
    if task == "regression":
        X = rng.normal(size=(N_LEAVES, 10)).astype(np.float32)
        y = X.sum(axis=1) + rng.normal(size=len(X))
        ours, theirs = cdtree.DecisionTreeRegressor(), sklearn.tree.DecisionTreeRegressor(random_state=0)
    else:
        X = rng.normal(size=(N_LEAVES * 6, 10)).astype(np.float32)
        y = X.sum(axis=1) + 3 * rng.normal(size=len(X)) > 0
        ours, theirs = cdtree.DecisionTreeClassifier(), sklearn.tree.DecisionTreeClassifier(random_state=0)
    return ours.fit(X.astype(dtype), y).model_, theirs.fit(X, y)


def compare(task: str, dtype: type) -> None:
    ours, theirs = grow_both(task, dtype)
    baseline = best_time(lambda: sklearn.tree.export_text(theirs, max_depth=theirs.get_depth()), BUDGET)[0]
    tree = f"{task}, {dtype.__name__}, {ours.get_n_leaves():,} leaves ({theirs.get_n_leaves():,} in scikit-learn)"
    calls = {
        "to_text(), unshortened": lambda: ours.to_text(max_leaves=None, max_levels=None),
        "rules()": ours.rules,
        "to_dict()": ours.to_dict,
        "str(rules())": lambda: str(ours.rules()),
    }
    for name, call in calls.items():
        seconds = best_time(call, BUDGET)[0]
        ratio, target = against_target(seconds / baseline, 1, at_most=True)
        target = "none" if name == "str(rules())" else target
        print_row([tree, name, format_seconds(seconds), format_seconds(baseline), ratio, target])


def main() -> None:
    print_machine(["scikit-learn"])
    print_header("Tree", "Call", "cdtree", "export_text", "Ratio", "Target")
    compare("classification", np.float32)
    compare("regression", np.float32)
    compare("regression", np.float64)


if __name__ == "__main__":
    main()
