"""Public tables, which are not part of the project, read from a folder.

Each is NAME.csv.gz, with empty cells for missing values, and NAME.json, which holds `target` (a column's name) and
`categorical` (each categorical column's levels, in order).
"""

import argparse
import json
from pathlib import Path

import pandas as pd

Labelled = tuple[pd.DataFrame, pd.Series]


def add_data_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="holds NAME.csv.gz and NAME.json")


def read_table(folder: Path, name: str) -> Labelled:
    """Return the features and the target. A categorical target means classification."""
    about = json.loads((folder / f"{name}.json").read_text())
    kinds = {column: pd.CategoricalDtype(levels) for column, levels in about["categorical"].items()}
    frame = pd.read_csv(
        folder / f"{name}.csv.gz", dtype=kinds, keep_default_na=False, na_values=[""], float_precision="round_trip"
    )
    frame = frame.astype({column: float for column in frame if column not in kinds})
    return frame, frame.pop(about["target"])
