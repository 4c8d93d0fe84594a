"""Threads share a model, an estimator or a row. These tests bite hardest on free-threaded Python."""

import pickle
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

from cdtree import DecisionTreeClassifier, DecisionTreeRegressor, ID4Classifier
from every_estimator import ESTIMATORS
from processes import run_python

N_THREADS = 4


def make_rows(n_rows, seed=0, n_words=6):
    """Dicts with text and missing values, and a number that depends on each column."""
    rng = np.random.default_rng(seed)
    size, mass, words = *rng.normal(size=(2, n_rows)), rng.integers(0, n_words, n_rows)
    rows = [
        {"size": x, "word": f"word number {word}", "mass": None if i % 7 == 0 else m}
        for i, (x, word, m) in enumerate(zip(size.tolist(), words.tolist(), mass.tolist(), strict=True))
    ]
    return rows, size + mass + words % 3


ROWS, SIGNAL = make_rows(300)
LABELS = np.where(SIGNAL > 1, "high", "low")
MATRIX = np.random.default_rng(0).normal(size=(300, 20))


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def together(*tasks):
    """The results of tasks that start at once, each on its own thread."""
    barrier = threading.Barrier(len(tasks))

    def run(task):
        barrier.wait()
        return task()

    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(run, tasks))


def while_repeating(change, task):
    """The result of `task`, while another thread calls `change` over and over."""
    is_done = threading.Event()

    def keep_changing():
        while not is_done.is_set():
            change()

    def run():
        try:
            return task()
        finally:
            is_done.set()

    return together(keep_changing, run)[1]


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free-threaded Python")
def test_no_extension_turns_the_gil_on():
    code = """
        import importlib, pathlib, sys, cdtree
        from cdtree._core.base.cpu import __file__ as cpu
        core = pathlib.Path(cpu).parents[1]
        paths = [path for path in core.glob("*/*.*") if path.suffix in (".so", ".pyd") and "_avx2" not in path.name]
        for path in paths:  # those for AVX2 are imported by the others, if the processor has it
            importlib.import_module(f"cdtree._core.{path.parent.name}.{path.name.partition('.')[0]}")
        for name in cdtree.__all__:
            getattr(cdtree, name)
        print(len(paths), sys._is_gil_enabled())
    """
    n_extensions, has_gil = run_python(code).split()
    assert int(n_extensions) > 40
    assert has_gil == b"False"


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_threads_get_the_answers_of_one_thread_from_the_first_call_on(estimator):
    fitted = clone(estimator)
    if "n_estimators" in fitted.get_params():
        fitted.set_params(n_estimators=10)
    fitted.fit(ROWS, LABELS if is_classifier(estimator) else SIGNAL)
    rows = ROWS[:20] + [row | {"word": word} for row in ROWS[:5] for word in ("WORD NUMBER 1", "unseen", None)]
    calls = [
        lambda model: [model.predict_one(row) for row in rows],
        lambda model: [model.predict_one(list(row.values())) for row in rows],
        lambda model: model.predict(ROWS + rows).tolist(),
        lambda model: model.shap_values(rows).tolist(),
        lambda model: str(model.explain(rows[-1])),
    ]
    expected, pickled = [call(fitted) for call in calls], pickle.dumps(fitted)
    for first in range(len(calls)):
        order = [*range(first, len(calls)), *range(first)]

        def call_all(fresh=pickle.loads(pickled), order=order):  # noqa: B008
            return [calls[i](fresh) for i in order]

        assert together(*[call_all] * N_THREADS) == [[expected[i] for i in order]] * N_THREADS


def test_threads_can_be_the_first_to_give_a_tree_columns():
    model = DecisionTreeRegressor().fit(MATRIX, MATRIX.sum(axis=1)).model_
    expected, pickled, columns = model.predict(MATRIX).tolist(), pickle.dumps(model), np.asfortranarray(MATRIX)
    for _ in range(50):
        answers = together(*[partial(pickle.loads(pickled).predict, columns)] * N_THREADS)
        assert [answer.tolist() for answer in answers] == [expected] * N_THREADS


def equal_copy(value):
    """A new object, whose memory has just held another value."""
    if type(value) is float:
        return -float(repr(-value))
    return value[::-1][::-1]


@pytest.mark.parametrize("make", [DecisionTreeClassifier, ID4Classifier])
@pytest.mark.parametrize("form", ["floats", "list", "dict", "dict in another order"])
def test_a_row_may_change_while_it_is_read(make, form):
    if form == "floats":
        fitted, row = make().fit(MATRIX, MATRIX[:, 0] > 0), MATRIX[0].tolist()
    else:
        fitted, row = make().fit(ROWS, LABELS), dict(ROWS[1])
        row = list(row.values()) if form == "list" else row if form == "dict" else dict(reversed(row.items()))
    keys, expected = list(row) if type(row) is dict else range(len(row)), fitted.predict_proba_one(row).tolist()
    original = row.copy()

    def renew():
        for key in keys:
            row[key] = equal_copy(original[key])

    def resize():
        row.clear()
        row.update(original) if type(row) is dict else row.extend(original)
        renew()

    def check(*refusals):
        for i in range(20_000):
            with suppress(*refusals):
                shares = fitted.predict_proba_one(row) if i % 100 else fitted.predict_proba([row, row])[0]
                assert shares.tolist() == expected

    while_repeating(renew, check)
    while_repeating(resize, partial(check, ValueError, LookupError, RuntimeError))


def test_a_list_of_rows_may_change_while_it_is_read():
    fitted = DecisionTreeClassifier().fit(ROWS, LABELS)
    rows, expected = [ROWS[1]] * 50, fitted.predict_proba_one(ROWS[1]).tolist()

    def change():
        rows[:] = [{key: equal_copy(value) for key, value in ROWS[1].items()} for _ in range(50)]
        del rows[10:]

    def check():
        for _ in range(300):
            with suppress(ValueError, IndexError):
                assert all(shares == expected for shares in fitted.predict_proba(rows).tolist())

    while_repeating(change, check)


def test_a_refit_gives_other_threads_the_old_model_or_the_new():
    tables = [(ROWS, LABELS), (make_rows(300, 1, 12)[0], LABELS)]
    alone = [DecisionTreeClassifier(max_depth=3, random_state=0).fit(*table) for table in tables]
    shared = clone(alone[0]).fit(*tables[0])
    calls = [lambda it: it.predict(ROWS).tolist(), lambda it: str(it.rules()), lambda it: it.predict_one(ROWS[0])]
    allowed = [[call(fitted) for fitted in alone] for call in calls]

    def check():
        for _ in range(100):
            for call, answers in zip(calls, allowed, strict=True):
                assert call(shared) in answers

    while_repeating(lambda: [shared.fit(*table) for table in tables], check)


def test_id4_answers_as_it_stood_between_two_batches():
    rows, signal = make_rows(1200, n_words=30)
    labels = (signal > 1).astype(int) + (np.arange(len(rows)) > 600)  # a third class comes late
    batches = [(rows[i : i + n], labels[i : i + n]) for at in range(0, 1200, 20) for i, n in [(at, 19), (at + 19, 1)]]
    calls = [
        lambda it: it.predict_proba_one(rows[0]).tolist(),
        lambda it: it.predict_proba(rows[:10]).tolist(),
        lambda it: it.shap_values(rows[:2]).tolist(),
        lambda it: it.prune(rows[:50], labels[:50]).predict_proba(rows[:10]).tolist(),
    ]
    alone, allowed = ID4Classifier(), []
    for batch in batches:
        alone.partial_fit(*batch)
        allowed.append([call(alone) for call in calls])
    shared, waiting = ID4Classifier().partial_fit(*batches[0]), batches[:0:-1]

    def check(i):
        while waiting:
            assert calls[i](shared) in [answers[i] for answers in allowed]

    def learn():
        try:
            while waiting:
                shared.partial_fit(*waiting[-1])
                calls[1](shared)
                waiting.pop()
        finally:
            waiting.clear()

    together(learn, *[partial(check, i) for i in range(len(calls))])
    assert shared.to_dict() == alone.to_dict()


def test_id4_loses_no_row_when_threads_start_it_and_one_is_refused():
    def refused(shared):
        with pytest.raises(ValueError, match="inconsistent numbers"):
            shared.partial_fit(ROWS, LABELS[:5])

    def learn(shared):
        for row, label in zip(ROWS[:5], LABELS, strict=False):
            shared.partial_fit([row], [label])

    for _ in range(50):
        shared = ID4Classifier()
        together(*[partial(task, shared) for task in (learn, refused, learn, refused)])
        assert shared.n_samples_seen_ == 10
