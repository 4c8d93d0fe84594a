"""The colours that every picture shares."""

import colorsys

# Okabe and Ito's palette for colour-blind readers, the most distinct first, and then the darks of Paul Tol's "muted".
_PALETTE = ["#0072b2", "#e69f00", "#009e73", "#f0e442", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#882255"]
_GOLDEN_TURN = 0.381966

INK, MUTED, LINE, FAINT, PANEL = "#1f2933", "#5f6b76", "#a9b4be", "#d5dbe1", "#eef1f4"
MARKER = _PALETTE[0]  # of a regression tree's value


def class_colours(n: int) -> list[str]:
    """A hex colour for each of `n` classes. Past the ninth, no palette keeps them apart for every reader."""
    extra = [
        colorsys.hls_to_rgb(i * _GOLDEN_TURN % 1, (0.75, 0.35, 0.55)[i % 3], 0.4) for i in range(n - len(_PALETTE))
    ]
    return _PALETTE[:n] + ["#" + bytes(round(255 * part) for part in rgb).hex() for rgb in extra]
