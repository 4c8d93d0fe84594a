"""A model of several outputs answers as one model per output would."""

import numpy as np
import pytest

import zoo
from cdtree import Model

CLASSES = {
    "numbers": [np.array([0, 1, 2]), np.array([-5, 2**62 + 1])],
    "text": [np.array(["a", "b"]), np.array(["longer", "words", "here"]), np.array(["only"])],
    "mixed": [np.array([False, True]), np.array([1, 2**62 + 1]), np.array(["1", "x"]), np.array([1.0, 2.0])],
    "regression": [None, None, None],
}


def assemble(name, n_trees, class_lists):
    """A model with random values for these outputs, a model for each output alone, and rows."""
    fitted, rows = zoo.case(name)
    schema, (tree,) = fitted.model_.schema, fitted.model_.trees
    rng, n = np.random.default_rng(0), len(tree.value)

    def draw(classes):
        return rng.normal(size=(n, 1)) if classes is None else rng.dirichlet(np.ones(len(classes)), n)

    values = [[draw(classes) for classes in class_lists] for _ in range(n_trees)]
    alone = [
        Model(schema, tuple(tree._replace(value=blocks[k]) for blocks in values), classes)
        for k, classes in enumerate(class_lists)
    ]
    trees = tuple(tree._replace(value=np.hstack(blocks)) for blocks in values)
    return Model(schema, trees, None if class_lists[0] is None else class_lists), alone, rows[::3]


def typed(rows):
    return [[(type(value), value) for value in row] for row in rows]


@pytest.mark.parametrize("labels", CLASSES)
@pytest.mark.parametrize(("name", "n_trees"), [("learn", 1), ("c45", 1), ("c45", 3)])
def test_each_output_gets_its_own_answer_in_its_own_type(name, n_trees, labels):
    model, alone, rows = assemble(name, n_trees, CLASSES[labels])
    assert (model.n_outputs, alone[0].n_outputs) == (len(alone), 1)
    expected = typed(zip(*[each.predict(rows).tolist() for each in alone], strict=True))
    assert (model.predict(rows).dtype == object) == (labels == "mixed")
    assert typed(model.predict(rows).tolist()) == typed(map(model.predict_one, rows)) == expected
    assert model.predict([]).shape == (0, len(alone))
    if labels != "regression":
        singly = [model.predict_proba_one(row) for row in rows]
        for k, (shares, each) in enumerate(zip(model.predict_proba(rows), alone, strict=True)):
            np.testing.assert_array_equal(shares, each.predict_proba(rows))
            np.testing.assert_array_equal([row[k] for row in singly], shares)
