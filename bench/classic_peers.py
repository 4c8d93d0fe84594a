"""Weka's J48 and R's rpart, each run in a process of its own. On Debian: weka, default-jdk and r-cran-rpart."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

J48_DRIVER = """
import java.io.BufferedReader;
import java.io.FileReader;
import weka.classifiers.trees.J48;
import weka.core.Instances;

class Driver {
    public static void main(String[] args) throws Exception {
        Instances rows = new Instances(new BufferedReader(new FileReader(args[0])));
        rows.setClassIndex(rows.numAttributes() - 1);
        Instances few = new Instances(rows, 0, Math.min(5000, rows.numInstances()));
        for (int i = 0; i < 10; i++) new J48().buildClassifier(few);  // Lets the JVM compile it.
        J48 tree = null;
        long best = Long.MAX_VALUE;
        for (int i = 0; i < Integer.parseInt(args[1]); i++) {
            tree = new J48();
            long start = System.nanoTime();
            tree.buildClassifier(rows);
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.println(best / 1e9 + " " + tree.measureNumLeaves());
    }
}
"""

RPART_DRIVER = """
library(rpart)
rows <- read.csv("rows.csv")
for (name in grep("^c", names(rows), value = TRUE)) rows[[name]] <- factor(rows[[name]])
names(rows)[ncol(rows)] <- "y"
train <- rows[seq_len({n_train}), ]
best <- Inf
for (i in seq_len({repeats})) {{
    best <- min(best, system.time(tree <- rpart(y ~ ., train, control = rpart.control({control})))[["elapsed"]])
}}
answers <- if ({n_train} < nrow(rows)) {{
    as.character(predict(tree, rows[-seq_len({n_train}), ], type = if (is.factor(rows$y)) "class" else "vector"))
}}
cat(best, sum(tree$frame$var == "<leaf>"), answers)
"""


class Outcome(NamedTuple):
    """The best time of the training call alone, the tree's size, and its answers (for classes, their codes)."""

    seconds: float
    n_leaves: int
    answers: np.ndarray


def _as_numbers(X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """Codes stand for categories, so that nothing needs quoting. Their columns' names start with "c"."""
    columns = {}
    for i, column in enumerate([*(X[name] for name in X), y]):
        if column.dtype == "category":
            columns[f"c{i}"] = column.cat.codes.astype("Int64").mask(column.isna())
        else:
            columns[f"x{i}"] = column.astype(float)
    return pd.DataFrame(columns)


def _run(command: list[str], files: dict[str, str]) -> Outcome:
    with TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        printed = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
    numbers = np.array(printed.split(), float)
    return Outcome(numbers[0], int(numbers[1]), numbers[2:])


def j48(X: pd.DataFrame, y: pd.Series, jar: Path, repeats: int) -> Outcome:
    """Time J48 with its defaults."""
    rows = _as_numbers(X, y)
    lines = ["@relation rows"]
    for name, column in rows.items():
        kind = "{" + ",".join(map(str, range(column.max() + 1))) + "}" if name.startswith("c") else "numeric"
        lines.append(f"@attribute {name} {kind}")
    lines += ["@data", rows.to_csv(header=False, index=False, na_rep="?")]
    command = ["java", "-XX:+UseSerialGC", "-cp", str(jar.resolve()), "Driver.java", "rows.arff", str(repeats)]
    return _run(command, {"Driver.java": J48_DRIVER, "rows.arff": "\n".join(lines)})


def rpart(X: pd.DataFrame, y: pd.Series, n_train: int, control: str = "", repeats: int = 1) -> Outcome:
    """Fit the first `n_train` rows and answer for the rest. `control` is the arguments of `rpart.control`."""
    driver = RPART_DRIVER.format(n_train=n_train, control=control, repeats=repeats)
    return _run(["Rscript", "driver.R"], {"driver.R": driver, "rows.csv": _as_numbers(X, y).to_csv(index=False)})
