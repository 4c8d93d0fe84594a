"""Time batch prediction on one thread: cdtree, scikit-learn, and scikit-learn's tree in ONNX Runtime."""

import argparse
from functools import partial

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn.metrics import accuracy_score
from sklearn.tree import DecisionTreeClassifier

from harness import against_target, best_time, print_header, print_machine, print_row
from learners import fit_estimator
from workloads import Table, classification

# The depth of the tree, and the speed-up to reach over the faster peer.
CASES = {"depth8": (8, 4), "full": (None, 3)}


def onnx_session(tree: DecisionTreeClassifier, X: np.ndarray) -> onnxruntime.InferenceSession:
    """Convert a tree, without the step that would build a dict of probabilities for each row."""
    model = to_onnx(tree, X[:1], options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def run_case(name: str, table: Table, budget: float) -> float:
    """Print a line for each library, and return cdtree's speed-up over the faster peer."""
    max_depth, _ = CASES[name]
    X, y, _ = table.test
    ours = fit_estimator("cdtree", table.train, max_depth=max_depth, n_jobs=1)
    theirs = fit_estimator("sklearn.tree", table.train, max_depth=max_depth)
    session = onnx_session(theirs, X)
    times = {}
    for library, tree, predict in [
        ("cdtree", ours, ours.predict),
        ("sklearn", theirs, theirs.predict),
        ("onnxruntime", theirs, lambda X: session.run(["label"], {"X": X})[0]),
    ]:
        times[library], labels = best_time(partial(predict, X), budget)
        per_row = f"{times[library] / len(X) * 1e9:.1f} ns"
        print_row([name, library, per_row, f"{tree.get_n_leaves():,}", f"{accuracy_score(y, labels):.4f}"])
    return min(times["sklearn"], times["onnxruntime"]) / times["cdtree"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--budget", type=float, default=1.0, help="seconds in which to repeat each batch")
    args = parser.parse_args()

    table = classification()
    print_machine(["scikit-learn", "onnxruntime"])
    print("\nEach batch is {:,} x {} held-out float32 values.".format(*table.test.X.shape))
    print_header("Tree", "Library", "Time a row", "Leaves", "Held-out accuracy")
    speed_ups = {name: run_case(name, table, args.budget) for name in args.rows}
    print_header("Tree", "Over the faster peer", "Target")
    for name, speed_up in speed_ups.items():
        print_row([name, *against_target(speed_up, CASES[name][1])])


if __name__ == "__main__":
    main()
