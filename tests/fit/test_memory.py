"""Running out of memory is a MemoryError, and refitting leaks nothing."""

import json
import platform

import pytest

from processes import linux_only, run_python

pytestmark = [linux_only, pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="steers and asks glibc")]

CASES = """
        import json, numpy as np, cdtree
        from scipy import sparse

        def cases(n_rows):
            rng = np.random.default_rng(0)
            X = np.column_stack([rng.integers(0, 5, n_rows), rng.normal(size=(n_rows, 4))])
            numbers = X.sum(axis=1) + rng.normal(size=n_rows)
            y, mostly_zeros = (numbers > 1) + 1 * (numbers > 3), sparse.csr_array(X * (X > 1))
            X[rng.random(X.shape) < 0.1] = np.nan
            coded = {"categorical_features": [0]}
            return {
                "tree": (cdtree.DecisionTreeClassifier(ccp_alpha=1e-5, **coded), X, y),
                "medians": (cdtree.DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=30), X, numbers),
                "sparse": (cdtree.DecisionTreeRegressor(max_depth=9), mostly_zeros, np.column_stack([y, numbers])),
                "forest": (cdtree.RandomForestClassifier(3, random_state=0, **coded), X, y),
                "ID3": (cdtree.ID3Classifier(pruning="reduced_error", **coded), X, y),
                "C4.5": (cdtree.C45Classifier(**coded), X, y),
                "CART": (cdtree.CARTClassifier(cv=2, **coded), X, y),
                "ID4": (cdtree.ID4Classifier(**coded), X, y),
                "fringe": (cdtree.FringeFeatures(max_iter=1, **coded), X, y),
            }

        def answers(estimator, X):
            return estimator.predict(X) if hasattr(estimator, "predict") else estimator.transform(X)
"""
LIMITED = """
        import contextlib, pathlib, resource, threading

        @contextlib.contextmanager
        def room_for(n_bytes):
            used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            before = resource.getrlimit(resource.RLIMIT_AS)
            resource.setrlimit(resource.RLIMIT_AS, (used + n_bytes, before[1]))
            try:
                yield
            finally:
                resource.setrlimit(resource.RLIMIT_AS, before)
"""
# Large blocks then come from the system and go back to it, so that a limit is felt at once.
NO_RESERVES = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "16384", "OPENBLAS_NUM_THREADS": "1"}


@pytest.mark.parametrize("threaded", [False, True])
def test_a_fit_without_room_raises_memory_error_and_keeps_the_earlier_state(threaded):
    code = f"""
        import cdtree._base.threads
        cdtree._base.threads.MIN_THREADED_CELLS = {1 if threaded else 10**9}
        cdtree._base.threads.ROOM_TO_START = 1 << 20
        threading.stack_size(1 << 18)
        n_failures = {{}}
        for name, (estimator, X, y) in cases(20_000).items():
            estimator.n_jobs = 2
            expected = answers(estimator.fit(X, y), X)
            earlier = answers(estimator.fit(X[:99], y[:99]), X[:99])
            for n_failures[name] in range(200):
                try:
                    with room_for(int(50_000 * 1.15 ** n_failures[name])):
                        estimator.fit(X, y)
                    break
                except MemoryError:
                    np.testing.assert_array_equal(answers(estimator, X[:99]), earlier)
            np.testing.assert_array_equal(answers(estimator, X), expected)
        print(json.dumps([n_failures, threading.active_count()]))
    """
    n_failures, n_threads = json.loads(run_python(CASES + LIMITED + code, **NO_RESERVES))
    assert min(n_failures.values()) > 0, n_failures
    assert n_threads == 1


def test_a_thread_that_cannot_start_is_a_memory_error():
    code = """
        threading.stack_size(1 << 28)
        forest, X, y = cases(20_000)["forest"]
        forest.set_params(n_jobs=2).fit(X[:99], y[:99])
        for n_stacks in (0.5, 1.5):
            try:
                with room_for(int(n_stacks * 2**28)):
                    forest.fit(X, y)
            except MemoryError as error:
                print(error, forest.model_.trees[0].weight[0], threading.active_count())
    """
    lines = run_python(CASES + LIMITED + code, **NO_RESERVES).decode().splitlines()
    assert lines == ["A thread could not be started. Free some memory, or lower n_jobs. 99.0 1"] * 2


def test_a_thousand_refits_leave_memory_flat():
    """Counts the bytes that malloc has handed out, so one lost block a fit, of the least size, is 32,000."""
    code = """
        import ctypes, gc, sys

        class Usage(ctypes.Structure):
            _fields_ = [("counts", ctypes.c_int * 10)]

        mallinfo = ctypes.CDLL(None).mallinfo
        mallinfo.restype = Usage

        def bytes_after(n_fits):
            for _ in range(n_fits):
                answers(estimator.fit(X, y), X)
            gc.collect()
            sys._clear_type_cache()
            counts = mallinfo().counts
            return counts[4] + counts[7]  # mapped, and on the heap

        growth = {}
        for name, (estimator, X, y) in cases(40).items():
            before = bytes_after(100)
            growth[name] = bytes_after(1000) - before
        print(json.dumps(growth))
    """
    growth = json.loads(run_python(CASES + code, PYTHONMALLOC="malloc", GLIBC_TUNABLES="glibc.malloc.tcache_count=0"))
    assert max(growth.values()) < 24_000, growth
