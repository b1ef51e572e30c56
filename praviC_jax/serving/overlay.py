"""Draws the label, the scores and the exit or the events in a panel under a frame."""

import functools
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from praviC_jax.serving.display import COLOURS, leading_classes, printable
from praviC_jax.serving.events import Event
from praviC_jax.serving.timeline import Timeline

MAX_BARS = 5
ALERT = "#FFDB00"

_MIN_WIDTH = 320
_TEXT, _TRACK = "#FFFFFF", "#484848"


class Overlay:
    """Annotates the frames of the source whose history `timeline` holds."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    def draw(
        self, image: np.ndarray, time: float, scores: np.ndarray, label: str | None, events: list[Event] | None
    ) -> np.ndarray:
        """Returns a taller frame. `events` are those now open, or `None` if the source has no events at all."""
        height, width = image.shape[0], max(image.shape[1], _MIN_WIDTH)
        row = 2 * max(10, width // 64)
        pad, font = row // 2, _font(round(0.65 * row))
        shown = leading_classes(scores, MAX_BARS)
        canvas = Image.new("RGB", (width, height + (len(shown) + 2) * row))
        canvas.paste(Image.fromarray(image), ((width - image.shape[1]) // 2, 0))
        pen = ImageDraw.Draw(canvas)

        def write(text: str, x: int, y: int, room: int, colour: str = _TEXT, anchor: str = "lm") -> None:
            text = printable(text)[:200]
            while font.getlength(text) > room:
                text = text[:-2] + "…"
            pen.text((x, y), text, colour, font, anchor)

        alert = self._alert(events)
        if alert:
            pen.rectangle((0, 0, width - 1, height - 1), outline=ALERT, width=row // 4)
        headline = alert or ("no event" if events is not None else label or "")
        write(headline, pad, height + row, width - 5 * row, ALERT if alert else _TEXT)
        write(f"{time:.1f} s", width - pad, height + row, 4 * row, anchor="rm")

        left, right, half = width * 2 // 5, width - 5 * pad, row // 4
        for place, index in enumerate(shown):
            y = height + (place + 2) * row
            write(self._timeline.classes[index], pad, y, left - row)
            pen.rectangle((left, y - half, right, y + half), _TRACK)
            pen.rectangle((left, y - half, left + scores[index] * (right - left), y + half), COLOURS[index % 8])
            write(f"{scores[index]:.2f}", width - pad, y, 2 * row, anchor="rm")
            if self._timeline.threshold is not None:
                x = left + self._timeline.threshold * (right - left)
                pen.line((x, y - half - 2, x, y + half + 2), _TEXT)
        return np.asarray(canvas)

    def _alert(self, events: list[Event] | None) -> str:
        if self._timeline.exit:
            return f"exit: {self._timeline.exit[1]}"
        return ", ".join(f"{event.label} since {event.start:.1f} s" for event in events or ())


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
