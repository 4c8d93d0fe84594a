"""Random fits, each checked against a slow reference: `python tests/fuzz/fuzz.py FIRST STOP --processes N`.

A seed decides everything about a fit, so `python tests/fuzz/fuzz.py 17 18` repeats the failure of seed 17.
"""

import argparse
import faulthandler
import subprocess
import sys
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("support", "reference")]

import fuzz_binary
import fuzz_boosting
import fuzz_categories
import fuzz_classic
import fuzz_shapley
import fuzz_small

# Each check, with its share of the seeds. The slowest references get the fewest.
CHECKS = {
    fuzz_binary.decision_tree: 0.32,
    fuzz_binary.forest: 0.14,
    fuzz_boosting.gradient_boosting: 0.12,
    fuzz_boosting.adaboost: 0.02,
    fuzz_classic.c45: 0.09,
    fuzz_classic.id3: 0.07,
    fuzz_classic.cart: 0.10,
    fuzz_classic.id4: 0.04,
    fuzz_shapley.shap_values: 0.04,
    fuzz_categories.best_subset: 0.01,
    fuzz_categories.many_categories: 0.03,
    fuzz_small.small_tree: 0.015,
    fuzz_small.rule_list: 0.005,
}
# The paths of large tables, and values that make a small table take them. Each group is used by half of the seeds.
SHORTCUTS = [
    {
        "cdtree._base.threads.MIN_THREADED_CELLS": 1,
        "cdtree._explain.shapley.MIN_THREADED_VISITS": 0,
        "cdtree._fit.boost.rounds.ROWS_PER_THREAD": 4,
        "cdtree._fit.grow.MIN_SHARED_CELLS": 0,
        "cdtree._predict.batches.MIN_THREADED_PATHS": 0,
    },
    {"cdtree._fit.sort.MAX_COLUMNS_PER_DRAW": 0.001},  # not 0: ID3, C4.5 and CART draw no columns, and need their lists
    {"cdtree._fit.sort.MIN_COUNTED_ROWS": 0, "cdtree._fit.sort.MIN_ROWS_PER_VALUE": 1},
    {"cdtree._fit.sort.MIN_COUNTED_ROWS": 0},
    {
        "cdtree._fit.repeats.MIN_ROWS": 0,
        "cdtree._fit.repeats.MAX_SHARE": 1,
        "cdtree._fit.repeats.MIN_SAMPLED_REPEATS": 0,
    },
    {"cdtree._fit.sort.MIN_SPARSE_CELLS": 0, "cdtree._fit.sort.MAX_DENSITY": 1},
    {"cdtree._fit.sort.LOAD_CELLS": 1, "cdtree._predict.batches.CELLS_PER_PART": 50},
]
SECONDS_PER_SEED = 20  # then it counts as a hang


def check_seed(seed):
    rng = np.random.default_rng(seed)
    check = rng.choice(list(CHECKS), p=list(CHECKS.values()))
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="error"))
        warnings.simplefilter("ignore", UserWarning)  # advice about small samples and useless columns
        for group in SHORTCUTS:
            for name, value in group.items() if rng.random() < 0.5 else ():
                stack.enter_context(patch(name, value))
        check(rng)


def work(seeds):
    """Names each seed before it starts, so that the parent knows which one crashed."""
    threadpool_limits(1)
    for seed in seeds:
        print(seed, "started", flush=True)
        faulthandler.dump_traceback_later(SECONDS_PER_SEED, exit=True)
        try:
            check_seed(seed)
        except Exception:
            print(f"Seed {seed} failed:\n{traceback.format_exc()}", file=sys.stderr)
            print(seed, "failed", flush=True)


def supervise(seeds):
    """Runs the seeds in another process, and in a new one after a crash. Returns each one's outcome."""
    outcomes = {}
    while seeds:
        command = [sys.executable, "-X", "faulthandler", __file__, seeds.start, seeds.stop, "--step", seeds.step]
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        latest = {int(seed): word for seed, word in map(str.split, done.stdout.splitlines())}
        if not latest:
            sys.exit("A worker could not start.")
        outcomes |= {seed: "passed" if word == "started" else word for seed, word in latest.items()}
        if done.returncode:
            outcomes[max(latest)] = "crashed"
            print(f"Seed {max(latest)} crashed with status {done.returncode}.", file=sys.stderr)
        seeds = seeds[len(latest) :]
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int, help="the seed after the last")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--step", type=int, help=argparse.SUPPRESS)  # given to workers
    arguments = parser.parse_args()
    seeds, n, start = range(arguments.first, arguments.stop), arguments.processes, time.perf_counter()
    if arguments.step:
        return work(seeds[:: arguments.step])
    with ThreadPoolExecutor(n) as pool:
        outcomes = dict(item for part in pool.map(supervise, [seeds[i::n] for i in range(n)]) for item in part.items())
    counts = ", ".join(f"{count:,} {word}" for word, count in Counter(outcomes.values()).most_common())
    print(f"{len(seeds):,} seeds in {time.perf_counter() - start:.0f} s: {counts}.")
    bad = sorted(seed for seed, word in outcomes.items() if word != "passed")
    return f"Seeds to look at: {bad}" if bad else None


if __name__ == "__main__":
    sys.exit(main())
