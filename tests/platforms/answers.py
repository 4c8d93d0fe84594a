"""Checks that another platform fits the same models as this one, and predicts the same from them. See .ci/platforms.

    python answers.py write FOLDER    saves the tables, the fitted models and their answers
    python answers.py check FOLDER    fits again on the saved tables, loads the saved models, and compares both

The tables are saved too, since NumPy's random numbers can differ in the last bit from one platform to another.
"""

import sys
from pathlib import Path

import numpy as np
from platform_cases import CASES, make_tables, read_table

import cdtree

N_ROWS_ALONE = 20
N_ROWS_EXPLAINED = 40
# Microsoft's `exp` and glibc's can differ in the last bit. Only what has been through it is allowed that rounding.
EXP_TOLERANCE = 4 * np.finfo(float).eps


def fit(case, tables):
    X = read_table(tables, case.table, "fit")
    return case.estimator.fit(X, tables[case.target], sample_weight=tables["weights"] if case.weighted else None).model_


def answer(model, case, tables):
    """What a model says of new rows, as arrays by name."""
    X = read_table(tables, case.table, "new")
    answers = {"predict": model.predict(X), "apply": model.apply(X)}
    answers["shap_values"] = model.shap_values(read_table(tables, case.table, "new", slice(N_ROWS_EXPLAINED)))
    rows = [read_table(tables, case.table, "new", at) for at in range(N_ROWS_ALONE)]
    answers["predict_one"] = [model.predict_one(row) for row in rows]
    if model.classes_ is not None:
        answers["predict_proba"] = model.predict_proba(X)
        answers["predict_proba_one"] = [model.predict_proba_one(row) for row in rows]
    return {name: np.asarray(values) for name, values in answers.items()}


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    tables = make_tables()
    np.savez(folder / "tables.npz", **tables)
    for name, case in CASES.items():
        model = fit(case, tables)
        model.save(folder / f"{name}.cdtree")
        np.savez(folder / f"{name}.npz", **answer(model, case, tables))


def differences(found, expected, has_link):
    """A line for each array of answers that is not as expected: exactly, but for the rounding of `exp`."""
    for name, values in expected.items():
        is_rounded = has_link and sys.platform == "win32" and name.startswith("predict") and values.dtype.kind == "f"
        if found[name].shape != values.shape:
            yield f"{name} has shape {found[name].shape}, not {values.shape}"
        elif is_rounded and np.allclose(found[name], values, rtol=EXP_TOLERANCE, atol=0):
            continue
        elif n_unequal := np.count_nonzero(found[name] != values):
            gap = f", by up to {np.abs(found[name] - values).max():.1e}" if values.dtype.kind == "f" else ""
            yield f"{name} differs in {n_unequal} of {values.size} values{gap}"


def check(folder):
    """Prints each difference, and returns how many there are."""
    tables = dict(np.load(folder / "tables.npz"))
    n_differences = n_same_files = 0
    for name, case in CASES.items():
        saved, again = folder / f"{name}.cdtree", folder / f"{name}.again.cdtree"
        expected = dict(np.load(folder / f"{name}.npz"))
        fitted = fit(case, tables)
        fitted.save(again)
        n_same_files += again.read_bytes() == saved.read_bytes()
        for origin, model in ("fitted", fitted), ("loaded", cdtree.load(saved)):
            for line in differences(answer(model, case, tables), expected, model._data.rule.link != "identity"):
                print(f"{name}, {origin}: {line}")
                n_differences += 1
    print(f"{len(CASES)} models: {n_differences} differences in their answers, and {n_same_files} identical files")
    return n_differences


if __name__ == "__main__":
    if Path(cdtree.__file__).resolve().parents[1] != Path(__file__).resolve().parents[2]:
        sys.exit(f"{cdtree.__file__} is not the cdtree beside this script. Set PYTHONPATH.")
    command, folder = sys.argv[1:]
    sys.exit(bool({"write": write, "check": check}[command](Path(folder))))
