"""Timing and reporting, shared by the benchmarks. They run on Linux: two facts are read from /proc."""

import argparse
import os
import platform
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def parse_arguments(description: str, rows: Collection[str], peers: Sequence[str], budget: float) -> argparse.Namespace:
    """Read the command line of a benchmark that times fits. By default it runs every row against every peer."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", nargs="+", choices=rows, default=list(rows))
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers, help="none times cdtree alone")
    parser.add_argument("--budget", type=float, default=budget, help="seconds in which to repeat each fit")
    return parser.parse_args()


def best_time(call: Callable[[], T], budget: float) -> tuple[float, T]:
    """Return the shortest time that `call` took, and its last result.

    It is repeated while another run fits in `budget` seconds, so a slow call runs once.
    """
    best = float("inf")
    deadline = time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        result = call()
        end = time.perf_counter()
        best = min(best, end - start)
        if end + best > deadline:
            return best, result
        del result  # Freeing it is not part of the next run.


def proc_field(file: str, name: str) -> str:
    """Return the value on the first `name: value` line of a file under /proc, or "" if it has none."""
    lines = (line.partition(":") for line in Path("/proc", file).read_text().splitlines())
    return next((value.strip() for key, _, value in lines if key.strip() == name), "")


def peak_memory(call: Callable[[], T]) -> tuple[int, T]:
    """Return the most bytes that `call` added to the process, and its result. An earlier, higher peak hides it."""

    def memory(field: str) -> int:
        return int(proc_field("self/status", field).removesuffix("kB")) * 1024

    before = memory("VmRSS")
    result = call()
    return memory("VmHWM") - before, result


def print_machine(packages: Iterable[str]) -> None:
    """Print the hardware and the versions that the figures belong to."""
    processor = f"{proc_field('cpuinfo', 'model name')} {platform.machine()}".strip()
    versions = ", ".join(f"{name} {version(name)}" for name in ["numpy", *packages])
    print(f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}, {versions}")


def print_header(*titles: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(titles)
    print_row(["---"] * len(titles))


def print_row(cells: Sequence[object]) -> None:
    """Print a row of a Markdown table, at once, so that a long run shows its progress."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_seconds(seconds: float) -> str:
    """Write a time to three digits, in a unit that suits it."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def against_target(value: float, target: float, *, unit: str = "x", at_most: bool = False) -> list[str]:
    """Return two cells: a figure, and its target with whether it is met."""
    met = value <= target if at_most else value >= target
    bound = "at most " if at_most else ""
    return [f"{value:.2f}{unit}", f"{bound}{target:g}{unit}, {'met' if met else 'MISSED'}"]
