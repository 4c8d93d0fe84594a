"""Measures what matplotlib has drawn."""

import numpy as np


def texts(ax):
    return [text.get_text() for text in ax.texts]


def shapes(ax, gid):
    """Left, bottom, right and top, in pixels."""
    paths = [path for group in ax.collections if group.get_gid() == gid for path in group.get_paths()]
    return np.array([path.get_extents(ax.transData).extents for path in paths]).reshape(-1, 4)


def overlap(a, b):
    return (np.maximum(a[:, None, :2], b[:, :2]) < np.minimum(a[:, None, 2:], b[:, 2:]) - 1e-6).all(axis=2)


def inside(a, b):
    return ((a[:, None, :2] >= b[:, :2]) & (a[:, None, 2:] <= b[:, 2:])).all(axis=2)


def assert_nothing_overlaps(ax):
    ax.figure.draw_without_rendering()
    labels = np.array([text.get_window_extent().extents for text in ax.texts])
    boxes, marks = shapes(ax, "boxes"), np.vstack([labels, shapes(ax, "bars")])
    assert (overlap(labels, marks).sum(axis=1) == 1).all()
    assert (overlap(boxes, boxes).sum(axis=1) == 1).all()
    assert (overlap(marks, boxes) <= inside(marks, boxes)).all()
    assert inside(np.vstack([marks, boxes]), ax.bbox.extents[None]).all()
