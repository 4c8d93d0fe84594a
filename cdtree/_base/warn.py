"""Warnings that point at the user's line, however deep the call that gives them."""

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("cdtree."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
