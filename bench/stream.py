"""ID4 on streams: accuracy against batch C4.5, speed against river's Hoeffding tree, recovery and memory.

python bench/stream.py [--data DIR]
"""

import argparse
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river.tree import HoeffdingTreeClassifier

from cdtree import C45Classifier, ID4Classifier
from harness import against_target, print_header, print_machine, print_row
from public_tables import Labelled, read_table

N_ROWS, N_TEST, BATCH = 200_000, 20_000, 10_000
SEGMENTS = [
    "1110111",
    "0010010",
    "1011101",
    "1011011",
    "0111010",
    "1101011",
    "1101111",
    "1010010",
    "1111111",
    "1111011",
]


def categories(codes: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({f"c{j}": pd.Categorical.from_codes(column, list("abcde")) for j, column in enumerate(codes.T)})


def noisy(rng: np.random.Generator, y: np.ndarray) -> pd.Series:
    """A tenth of the labels are drawn anew."""
    return pd.Series(np.where(rng.random(len(y)) < 0.1, rng.integers(0, int(y.max()) + 1, len(y)), y))


def random_tree(rng: np.random.Generator, n: int) -> Labelled:
    """A full tree of depth 4 over 12 columns of 4 categories, with one of 3 classes at each leaf."""
    codes, node = rng.integers(0, 4, (n, 12)), np.zeros(n, int)
    for depth in range(4):
        node = 4 * node + codes[np.arange(n), rng.integers(3 * depth, 3 * depth + 3, 4**depth)[node]]
    return categories(codes), noisy(rng, rng.integers(0, 3, 4**4)[node])


def rules(rng: np.random.Generator, n: int) -> Labelled:
    """Any of 5 rules, each on 3 of 20 two-valued columns."""
    codes = rng.integers(0, 2, (n, 20))
    terms = [(codes[:, rng.choice(20, 3, replace=False)] == rng.integers(0, 2, 3)).all(axis=1) for _ in range(5)]
    return categories(codes), noisy(rng, np.any(terms, axis=0))


def led(rng: np.random.Generator, n: int) -> Labelled:
    """A digit's seven segments, each wrong a tenth of the time, and 17 columns of noise."""
    y = rng.integers(0, 10, n)
    lit = np.array([list(map(int, digit)) for digit in SEGMENTS])[y] ^ (rng.random((n, 7)) < 0.1)
    return categories(np.hstack([lit, rng.integers(0, 2, (n, 17))])), pd.Series(y)


def numbers(rng: np.random.Generator, n: int) -> Labelled:
    """A curved border in 4 of 10 skewed columns."""
    x = rng.normal(size=(n, 10))
    y = x[:, 0] + x[:, 1] * x[:, 2] + np.abs(x[:, 3]) > 0.8
    return pd.DataFrame(np.exp(x)).add_prefix("n"), noisy(rng, y)


def timed(call: Callable[[], Any]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def stream(learner: ID4Classifier, X: pd.DataFrame, y: pd.Series, size: int = BATCH) -> ID4Classifier:
    for start in range(0, len(y), size):
        learner.partial_fit(X[start : start + size], y[start : start + size])
    return learner


def records(X: pd.DataFrame) -> list[dict[str, Any]]:
    """As river takes them: a missing value is an absent key."""
    return [{name: value for name, value in row.items() if value == value} for row in X.to_dict("records")]


def hoeffding_tree(X: pd.DataFrame) -> HoeffdingTreeClassifier:
    """Its defaults, but for naming the categories: otherwise it refuses text."""
    return HoeffdingTreeClassifier(nominal_attributes=list(X.select_dtypes("category")) or None)


def compare(name: str, X: pd.DataFrame, y: pd.Series, n_test: int) -> None:
    """river gets the categories as such, and then as numbers, for which it has a compiled path."""
    train, test = slice(-n_test), slice(-n_test, None)
    ours = ID4Classifier()
    speed = len(y[train]) / timed(lambda: stream(ours, X[train], y[train]))
    scores = [ours.score(X[test], y[test]), C45Classifier().fit(X[train], y[train]).score(X[test], y[test])]
    print_row([name, "C4.5, in one batch", f"{scores[1]:.2%}", "", "", ""])
    print_row(["", f"ID4, {ours.get_n_leaves()} leaves", f"{scores[0]:.2%}", f"{speed:,.0f}", "", ""])
    codes = {column: X[column].cat.codes.astype(float) for column in X.select_dtypes("category")}
    for rival, table in {"river": X, **({"river, on codes": X.assign(**codes)} if codes else {})}.items():
        their_speed, score = run_river(table, y, n_test)
        print_row(["", rival, f"{score:.2%}", f"{their_speed:,.0f}", *against_target(speed / their_speed, 20)])


def run_river(X: pd.DataFrame, y: pd.Series, n_test: int) -> tuple[float, float]:
    """Rows a second, without the time to make its dicts, and accuracy."""
    tree, pairs = hoeffding_tree(X), list(zip(records(X), y.tolist(), strict=True))
    train, test = pairs[:-n_test], pairs[-n_test:]
    seconds = timed(lambda: [tree.learn_one(*pair) for pair in train])
    return len(train) / seconds, float(np.mean([tree.predict_one(row) == label for row, label in test]))


def many_concepts() -> None:
    print_header("Points behind C4.5", "Concepts", "Mean", "Worst", "Over 2")
    for concept, n_seeds in [(random_tree, 20), (rules, 20), (numbers, 5)]:
        shortfalls = []
        for seed in range(200, 200 + n_seeds):
            X, y = concept(np.random.default_rng(seed), N_ROWS + N_TEST)
            trees = [kind().fit(X[:N_ROWS], y[:N_ROWS]) for kind in (C45Classifier, ID4Classifier)]
            batch, ours = (tree.score(X[N_ROWS:], y[N_ROWS:]) for tree in trees)
            shortfalls.append(100 * (batch - ours))
        print_row(
            [
                concept.__name__,
                n_seeds,
                f"{np.mean(shortfalls):.2f}",
                f"{max(shortfalls):.2f}",
                sum(g > 2 for g in shortfalls),
            ]
        )


def one_row_at_a_time() -> None:
    print_header("One row at a time", "ID4, µs", "river, µs")
    X, y = random_tree(np.random.default_rng(1), 40_000)
    dicts, cells, labels = records(X[20_000:]), X[20_000:].to_numpy(), y[20_000:].tolist()
    frames = [X[i : i + 1] for i in range(20_000, 21_000)]
    theirs = hoeffding_tree(X)
    for pair in zip(records(X[:20_000]), y[:20_000].tolist(), strict=True):
        theirs.learn_one(*pair)
    learners = pickle.dumps((ID4Classifier().fit(X[:20_000], y[:20_000]), theirs))

    def cost(side: int, step: Callable[[Any, int], Any], n: int = 20_000) -> str:
        learner = pickle.loads(learners)[side]
        learner.partial_fit([dicts[0]], labels[:1]) if side == 0 else learner.learn_one(dicts[0], labels[0])
        return f"{timed(lambda: [step(learner, i) and None for i in range(n)]) / n * 1e6:.1f}"

    def learn(m: Any, i: int) -> Any:
        return m.partial_fit([dicts[i]], [labels[i]])

    print_row(["learn a dict", cost(0, learn), cost(1, lambda m, i: m.learn_one(dicts[i], labels[i]))])
    print_row(["learn a 1 x n array", cost(0, lambda m, i: m.partial_fit(cells[i : i + 1], [labels[i]])), ""])
    print_row(["learn a one-row frame", cost(0, lambda m, i: m.partial_fit(frames[i], [labels[i]]), 1000), ""])
    both = cost(1, lambda m, i: (m.predict_one(dicts[i]), m.learn_one(dicts[i], labels[i])))
    print_row(["predict_one, then learn", cost(0, lambda m, i: (m.predict_one(dicts[i]), learn(m, i))), both])
    print_row(["predict, then learn", cost(0, lambda m, i: (m.predict([dicts[i]]), learn(m, i)), 1000), ""])


def recovery() -> None:
    print_header("Rows to reach 90% after", "no past", "20,000 rows", "200,000 rows", "1,000,000 rows")
    X, y = rules(np.random.default_rng(1), 1_100_000)
    other = rules(np.random.default_rng(2), 100_000)
    for name, (X_new, y_new) in {"other rules": other, "flipped labels": (X[-100_000:], 1 - y[-100_000:])}.items():
        cells = []
        for past in (0, 20_000, 200_000, 1_000_000):
            learner, needed = stream(ID4Classifier(), X[:past], y[:past], 100_000), "over 90,000"
            for start in range(0, 90_000, 500):
                learner.partial_fit(X_new[start : start + 500], y_new[start : start + 500])
                if learner.score(X_new[-10_000:], y_new[-10_000:]) >= 0.9:
                    needed = f"{start + 500:,}"
                    break
            cells.append(needed)
        print_row([name, *cells])


def memory() -> None:
    print_header("Rows", "Nodes", "Pickled size, MB")
    X, y = random_tree(np.random.default_rng(1), 2_000_000)
    learner = ID4Classifier()
    for start, end in [(0, 20_000), (20_000, 200_000), (200_000, 2_000_000)]:
        size = len(pickle.dumps(learner.partial_fit(X[start:end], y[start:end])))
        print_row([f"{end:,}", len(learner.model_.trees[0].weight), f"{size / 1e6:.2f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="adds public tables; see public_tables.py")
    folder = parser.parse_args().data
    print_machine(["river"])
    print_header("Stream", "Learner", "Accuracy", "Rows a second", "ID4's speed", "Target")
    for concept in (random_tree, rules, led, numbers):
        compare(concept.__name__, *concept(np.random.default_rng(0), N_ROWS + N_TEST), N_TEST)
    for name in ("adult", "mushroom", "splice") if folder else ():
        X, y = read_table(folder, name)
        order = np.random.default_rng(0).permutation(len(y))
        compare(name, X.iloc[order], y.iloc[order], len(y) // 5)
    many_concepts()
    one_row_at_a_time()
    recovery()
    memory()


if __name__ == "__main__":
    main()
