"""Small inputs that several files of tests share."""

import numpy as np

GROWN_CART = {"pruning": None, "cp": 0, "min_samples_split": 2, "min_samples_leaf": 1, "max_depth": None}
BIG32 = np.finfo(np.float32).max
NEIGHBOURS = [
    (1700000000, 1700000030, np.int64),
    (0, 1e-9, np.float64),
    (0, 5e-324, np.float64),
    (1, np.nextafter(1, 2), np.float64),
    (np.nextafter(1, 0), 1, np.float64),
    (1e308, 1.7e308, np.float64),
    (-1.7e308, -1e308, np.float64),
    (-np.inf, np.inf, np.float64),
    (-np.inf, 0, np.float64),
    (0, np.inf, np.float64),
    (-np.inf, -BIG32, np.float32),
    (BIG32, np.inf, np.float32),
    (0, 1e-45, np.float32),
    (-1e-45, 0, np.float32),
    (1, np.nextafter(np.float32(1), np.float32(2)), np.float32),
]


def column(values, dtype=np.float64):
    return np.array(values, dtype)[:, None]
