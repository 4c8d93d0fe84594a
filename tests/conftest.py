"""Settings for every test, and for the processes that tests start."""

import os

# Where there is a screen, as on Windows and macOS, matplotlib would otherwise make a window for each figure.
os.environ["MPLBACKEND"] = "agg"
