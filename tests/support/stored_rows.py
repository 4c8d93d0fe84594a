"""The rows and estimators behind the pickles in tests/file/pickles. Neither may change."""

import datetime as dt
import random

MAKERS = {
    "DecisionTreeClassifier": lambda c: c.DecisionTreeClassifier(max_depth=3, class_weight="balanced"),
    "DecisionTreeRegressor": lambda c: c.DecisionTreeRegressor(max_depth=3),
    "CARTClassifier": lambda c: c.CARTClassifier(max_depth=3, priors=[1, 2], costs=[[0, 1], [2, 0]]),
    "CARTRegressor": lambda c: c.CARTRegressor(max_depth=3),
    "ID3Classifier": lambda c: c.ID3Classifier(max_depth=1),
    "C45Classifier": lambda c: c.C45Classifier(max_depth=3),
    "ID4Classifier": lambda c: c.ID4Classifier(),
    "RandomForestClassifier with weights": lambda c: c.RandomForestClassifier(3, max_depth=3, random_state=0),
    "RandomForestRegressor": lambda c: c.RandomForestRegressor(2, max_depth=3, random_state=0),
    "FringeFeatures": lambda c: c.FringeFeatures(),
}


def rows(seed, n_rows):
    """Dicts, their classes and their values. `random()` is the one draw that Python promises never to change."""
    draw, found, classes, values = random.Random(seed).random, [], [], []
    for _ in range(n_rows):
        size, shop, paid, day, colour = draw(), int(20 * draw()), draw() < 0.5, int(28 * draw()), int(3 * draw())
        row = {"size": size, "shop": f"shop {shop}", "paid": paid, "day": dt.date(2020, 1, 1 + day), "none": None}
        found.append(row | {"colour": None if draw() < 0.05 else "rgb"[colour]})
        is_good = (size > 0.5 and paid) or (day > 13 and colour == 1) or shop % 7 == 6
        classes.append("good" if is_good else "bad")
        values.append(size + is_good)
    return found, classes, values
