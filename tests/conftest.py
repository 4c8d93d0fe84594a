"""Settings for every test, and for the processes that tests start."""

import os
import signal

# Where there is a screen, as on Windows and macOS, matplotlib would otherwise make a window for each figure.
os.environ["MPLBACKEND"] = "agg"


def pytest_configure():
    """A shell starts a background job with Ctrl-C ignored, and some tests press it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
