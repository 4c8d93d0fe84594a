"""Makes a new training set mean what an earlier forest's did, so that their trees can be averaged."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import Training
    from cdtree._tree.data import ModelData
    from cdtree._tree.schema import Feature


def conform(training: Training, model: ModelData) -> Training:
    """The training set in the model's schema. It may lack some categories; any other difference is refused."""
    if model.n_outputs != training.n_outputs:
        raise _refuse(f"y had {model.n_outputs} output(s), and now has {training.n_outputs}")
    if (before := _as_lists(model.classes)) != (now := _as_lists(training.classes)):
        raise _refuse(f"y had the classes {before}, and now has {now}")
    old, new = model.schema.features, training.schema.features
    if len(old) != len(new):
        raise _refuse(f"X had {len(old)} features, and now has {len(new)}")
    for position, (was, feature) in enumerate(zip(old, new, strict=True)):
        if was.name != feature.name:
            raise _refuse(f"column {position} was {was.name!r}, and is now {feature.name!r}")
        if was.kind != feature.kind:
            raise _refuse(f"column {was.name!r} was of kind {was.kind}, and is now of kind {feature.kind}")
    if old == new:
        return training._replace(schema=model.schema)
    return training._replace(schema=model.schema, encoded=list(map(_recode, training.columns(), new, old)))


def _as_lists(classes: Any) -> Any:
    if isinstance(classes, list):
        return [each.tolist() for each in classes]
    return None if classes is None else classes.tolist()


def _recode(column: NDArray[Any], feature: Feature, was: Feature) -> NDArray[Any]:
    if feature == was:
        return column
    codes = was.codes()
    for level in feature.levels:
        if level not in codes:
            raise _refuse(f"column {was.name!r} has the new category {level!r}")
    recoded = np.array([*(codes[level] for level in feature.levels), np.nan])
    return recoded[np.nan_to_num(column, nan=-1).astype(np.intp)]


def _refuse(difference: str) -> ValueError:
    return ValueError(f"warm_start needs a table like that of the earlier trees, but {difference}.")
