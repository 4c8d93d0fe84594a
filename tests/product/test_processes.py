"""No public call hangs a forked child or ignores Ctrl-C, and saving respects what is at the path."""

import os
import stat
import threading

import pytest

import cdtree
from processes import posix_only, run_python

pytestmark = posix_only


@pytest.fixture
def fitted():
    return cdtree.DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])


@pytest.mark.parametrize("pause", ["is_reader", "is_import"])
def test_a_fork_during_another_threads_first_prediction_does_not_hang(fitted, tmp_path, pause):
    fitted.save(tmp_path / "model")
    code = f"""
        import os, signal, sys, threading, time, warnings, scipy.sparse, cdtree
        warnings.simplefilter("ignore")
        first, second = (cdtree.load({str(tmp_path / "model")!r}) for _ in range(2))
        rows, inside = scipy.sparse.csr_array([[1.0]]), threading.Event()

        def pause(frame, event, _):
            is_reader = frame.f_code.co_qualname == "Reader.__init__"
            is_import = frame.f_code.co_name == "<module>"
            if {pause} and not inside.is_set():
                inside.set()
                time.sleep(0.3)

        threading.setprofile(pause)
        threading.Thread(target=first.predict, args=[rows]).start()
        assert inside.wait(20)
        if not os.fork():
            signal.alarm(20)
            os._exit(second.predict(rows).tolist() != ["yes"])
        print(os.wait()[1])
    """
    assert run_python(code).split() == [b"0"]


def test_a_forked_child_reads_the_tables_that_its_parent_read():
    code = """
        import os, signal, warnings, numpy as np, polars as pl, cdtree
        warnings.simplefilter("ignore")
        words, y = np.array(["a", "b"] * 100_000), np.arange(200_000) % 2
        frame = pl.DataFrame({"word": words, "count": [None, *y[1:].tolist()]})
        tables = [frame, frame.to_arrow(), frame.to_pandas()]
        check = lambda: all(cdtree.CARTClassifier().fit(X, y).score(X, y) == 1 for X in tables)
        assert check()
        if not os.fork():
            signal.alarm(20)
            os._exit(not check())
        print(os.wait()[1])
    """
    assert run_python(code).split() == [b"0"]


def test_a_stream_that_was_learning_at_the_fork_refuses_rather_than_hangs():
    code = """
        import os, signal, threading, warnings, numpy as np, cdtree
        warnings.simplefilter("ignore")
        inside, done = threading.Event(), threading.Event()

        class Slow:
            def __array__(self, *args, **options):
                inside.set()
                done.wait()
                return np.zeros((1, 1))

        fitted = cdtree.ID4Classifier().fit([[0.0]], [0])
        threading.Thread(target=fitted.partial_fit, args=[Slow(), np.zeros(1)]).start()
        inside.wait()
        if not os.fork():
            signal.alarm(20)
            try:
                fitted.predict([[0.0]])
            except RuntimeError:
                os._exit(0)
            os._exit(1)
        print(os.wait()[1])
        done.set()
    """
    assert run_python(code).split() == [b"0"]


def test_ctrl_c_stops_a_slow_call_on_a_small_table_or_on_blended_rows():
    """Left alone, these calls together would outlast the process's time limit."""
    code = """
        import signal, time, numpy as np, cdtree
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        rng, x = np.random.default_rng(0), np.arange(99_000)[:, None]
        X = rng.random((30_000, 3))
        blending = cdtree.ID3Classifier(missing="fractional").fit(X, rng.integers(2, size=len(X)))
        deep, unknown = cdtree.DecisionTreeClassifier().fit(x[:9000], x[:9000, 0] % 2), np.full((10**6, 3), np.nan)
        for call in [
            lambda: cdtree.DecisionTreeClassifier().fit(x, x[:, 0] % 2),
            lambda: cdtree.CARTRegressor(min_samples_leaf=1).fit(x, x[:, 0] % 2),
            lambda: blending.predict(unknown),
            lambda: blending.decision_path(unknown[:20_000]),
            lambda: blending.prune(unknown, np.arange(len(unknown)) % 2),
            lambda: deep.predict(np.tile(x[:9000], (500, 1))),
        ]:
            try:
                signal.setitimer(signal.ITIMER_PROF, 0.2)
                call()
            except KeyboardInterrupt:
                print("stopped")
    """
    assert run_python(code).split() == [b"stopped"] * 6


def test_saving_over_a_file_keeps_its_mode_and_its_owner(fitted, tmp_path):
    path = tmp_path / "model"
    path.touch()
    path.chmod(0o640)
    os.utime(path, (0, 0))
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    before = path.stat()
    fitted.save(path)
    after = path.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert after.st_mtime > 0


def test_a_model_passes_through_a_pipe(fitted, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    writer = threading.Thread(target=fitted.save, args=[path])
    writer.start()
    assert cdtree.load(path).predict_one([1]) == "yes"
    writer.join()
    assert stat.S_ISFIFO(path.stat().st_mode)
