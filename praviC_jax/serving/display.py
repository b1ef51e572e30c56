"""What the terminal, the plot and the annotated video share."""

import unicodedata

import numpy as np

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
COLOURS = ("#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#0072B2", "#F0E442", "#999999")

_HARMFUL = ("Cc", "Cf", "Cs", "Zl", "Zp")


def printable(text: str, width: int | None = None) -> str:
    """Spells out control characters, which could steer a terminal, and shortens the text from the left."""
    text = "".join(ascii(letter)[1:-1] if unicodedata.category(letter) in _HARMFUL else letter for letter in text)
    return text if width is None or len(text) <= width else "..." + text[3 - width :]


def leading_classes(scores: np.ndarray, count: int) -> list[int]:
    """All classes in their own order if they are few enough, and else the best `count`."""
    return list(range(len(scores))) if len(scores) <= count else np.argsort(-scores, kind="stable")[:count].tolist()
