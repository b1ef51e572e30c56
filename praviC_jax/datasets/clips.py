"""The one list of clips that every data set becomes."""

import dataclasses
from collections.abc import Callable

from praviC_jax.video.read import Source

SPLITS = ("train", "validation", "test")

_SPLIT_NAMES = {"training": "train", "val": "validation", "valid": "validation", "dev": "validation", "testing": "test"}


@dataclasses.dataclass(frozen=True, slots=True)
class Clip:
    """A labelled stretch of one video.

    Attributes:
        path: A video file, a folder of frames, a .npy array or a DICOM file. With `fetch`, only a name.
        label: The class's name, `BACKGROUND` if nothing of interest happens, or `None` if unlabelled.
        start: Seconds from the video's first frame. `None` means its beginning.
        end: Likewise; the frame at `end` is left out. `None` means the video's end.
        split: One of `SPLITS`.
        group: What must not be on two sides of a split, such as a patient.
        fps: The rate of a frame folder or an array. `None` means the model's.
        fetch: Returns the video, if it is a record of a data set and not a file.
    """

    path: str
    label: str | None
    start: float | None = None
    end: float | None = None
    split: str | None = None
    group: str | None = None
    fps: float | None = None
    fetch: Callable[[], Source] | None = dataclasses.field(default=None, compare=False, repr=False)

    def source(self) -> Source:
        """What to give to the video readers."""
        return self.fetch() if self.fetch else self.path


def split_named(name: str) -> str | None:
    """The split that a cell or a folder's name stands for, if any."""
    name = _SPLIT_NAMES.get(name.lower(), name.lower())
    return SPLITS[SPLITS.index(name)] if name in SPLITS else None
