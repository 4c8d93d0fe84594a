"""The bar that `verbose` shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cdtree._base.caching import importing


@contextmanager
def progress_bar(
    show: bool, total: int | None, unit: str, count: Callable[[], int]
) -> Iterator[Callable[[], Any] | None]:
    """Yields a function that brings the bar up to date. A `total` of None is unknown."""
    if not show:
        yield None
        return
    with importing:
        from tqdm.auto import tqdm

    with tqdm(total=total, desc="Growing", unit=unit) as bar:
        yield lambda: bar.update(min(count(), total or count()) - bar.n)
        bar.update((total or count()) - bar.n)


@contextmanager
def progress_steps(is_shown: bool, total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each step."""
    steps: list[None] = []
    with progress_bar(is_shown, total, " steps", steps.__len__) as show:

        def on_step() -> None:
            steps.append(None)
            if show:
                show()

        yield on_step
