"""How an estimator keeps its parameters, and how it is pickled."""

from __future__ import annotations

from typing import Any

from sklearn.base import BaseEstimator

from cdtree._migrations import STATE_VERSION, migrate


class Stored(BaseEstimator):
    """A pickle names only public classes and plain data, and says which version of the state it holds."""

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires, or a fit's results."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_state_version": STATE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrate(type(self), dict(state))
        self._restore(state)
        super().__setstate__(state)

    def _restore(self, state: dict[str, Any]) -> None:
        """Undo, in place, what a subclass's `__getstate__` did to make the state plain."""
