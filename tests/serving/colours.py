"""A model whose answers are known in advance: it names the primary colour that fills the frames."""

import flax.linen as nn
import numpy as np

import praviC_jax as pv
from praviC_jax.layers import AvgPool
from praviC_jax.video.write import write_video

SIZE, FPS, WINDOW = 16, 50, 4
RGB = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "idle": (0, 0, 0)}


class Colours(pv.ConvNetwork):
    def setup(self):
        self.blocks = [AvgPool((2, 1, 1), (1, 1, 1))]
        self.head = nn.Dense(self.classes)


def colour_model(**settings):
    """A class's score passes 0.5 when its colour fills over 3/4 of the head's window. The weights expect BGR."""
    head = {"kernel": 16 * np.eye(3, dtype=np.float32)[::-1], "bias": np.full(3, -12.2, np.float32)}
    preprocessing = pv.Preprocessing(SIZE, FPS, channels="bgr", mean=(0, 0, 0), std=(1, 1, 1))
    settings = {"score": "sigmoid", "threshold": 0.5, "frames": WINDOW, "saw_background": True} | settings
    classes = settings.pop("classes", ("red", "green", "blue"))
    return pv.Model({"params": {"head": head}}, Colours(3), preprocessing, classes, dtype="float32", **settings)


def film(*shots):
    """`film(("idle", 10), ("red", 5))` is 15 frames."""
    return np.concatenate([np.full((count, SIZE, SIZE, 3), RGB[colour], np.uint8) for colour, count in shots])


def film_file(path, *shots):
    write_video(path, film(*shots), FPS)
    return str(path)


def of_type(records, kind, source=None):
    return [record for record in records if record["type"] == kind and source in (None, record["source"])]


def events(records):
    """The label, first frame and end frame of each finished event."""
    return [(e["label"], round(e["start"] * FPS), round(e["end"] * FPS)) for e in of_type(records, "event")]
