"""Names that a pickle may hold."""

from typing import TypeVar

T = TypeVar("T", bound=type)


def public(cls: T) -> T:
    """Makes a class's pickles name it as `cdtree.Name`, so that its file can move."""
    cls.__module__ = "cdtree"
    return cls
