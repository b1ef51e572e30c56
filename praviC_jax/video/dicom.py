"""DICOM cine loops, through pydicom."""

import contextlib
import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from praviC_jax.errors import InputError, require
from praviC_jax.video.frame import View, check_size
from praviC_jax.video.stills import Stills, even_times


def is_dicom(path: Path) -> bool:
    """Whether a file carries DICOM's signature. Scanners often give their files no suffix."""
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def open_dicom(path: Path, fps: float) -> Stills:
    """A cine loop at the frame times that it states, or at `fps` if it states none."""
    try:
        import pydicom
        from pydicom import pixels
    except ImportError as error:
        raise InputError(f"{path} is DICOM, which needs an extra: pip install 'praviC_jax[dicom]'.") from error

    with _as_input_error(path):
        header = pydicom.dcmread(path, stop_before_pixels=True)
        require("Rows" in header, f"{path} is a DICOM file with no image in it. Give a cine loop.")
        view = View(_pixel_aspect(header))
        check_size(*view.size(header.Rows, header.Columns), str(path))
        count = int(header.get("NumberOfFrames") or 1)
        require(0 < count <= path.stat().st_size, f"{path} cannot hold the {count} frames it states. Export it again.")
        times = _times(header, count, fps)
        require(times[-1] > 0, f"{path} states frame times that are not positive. Export it again.")
        palette = None
        if header.PhotometricInterpretation == "PALETTE COLOR":
            entries = np.arange(256, dtype=np.uint8) if header.BitsAllocated == 8 else np.arange(2**16, dtype=np.uint16)
            palette = pixels.apply_color_lut(entries, header)[:, :3]
            # Some scanners put 8-bit colours in a 16-bit table.
            palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)

    def image(index: int) -> np.ndarray:
        with _as_input_error(path):
            # pydicom turns YBR into RGB by itself.
            values = pixels.pixel_array(path, index=index)
            return _to_uint8(values, header) if palette is None else palette[values]

    return Stills(image, times, view)


@contextlib.contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # pydicom raises a dozen unrelated types on damaged files.
        cause = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as DICOM ({cause}). Export it again, uncompressed.") from error


def _times(header: Any, count: int, fps: float) -> list[float]:
    steps = np.atleast_1d(header.get("FrameTimeVector") or [])
    if len(steps) == count > 1:
        # Each entry is the milliseconds since the frame before, so the first is 0.
        return list(itertools.accumulate((float(step) / 1000 for step in [*steps[1:], steps[-1]]), initial=0.0))
    if header.get("FrameTime"):
        return even_times(count, 1000 / float(header.FrameTime))
    return even_times(count, float(header.get("CineRate") or header.get("RecommendedDisplayFrameRate") or fps))


def _pixel_aspect(header: Any) -> Fraction:
    height, width = header.get("PixelAspectRatio") or header.get("PixelSpacing") or (1, 1)
    return Fraction(float(width) / float(height)) if height and width else Fraction(1)


def _to_uint8(values: np.ndarray, header: Any) -> np.ndarray:
    """Maps the stated window, or else the whole stored range, to 0-255. No frame's content sets the scale."""
    low = -(2 ** (header.BitsStored - 1)) if header.PixelRepresentation else 0
    span = 2**header.BitsStored - 1
    if values.ndim == 2 and header.get("WindowWidth") and header.get("WindowCenter") is not None:
        centre, width = (float(np.ravel(value)[0]) for value in (header.WindowCenter, header.WindowWidth))
        values = values * float(header.get("RescaleSlope") or 1) + float(header.get("RescaleIntercept") or 0)
        low, span = centre - width / 2, max(width - 1, 1)
    if values.dtype != np.uint8:
        values = np.rint(np.clip((values.astype(np.float32) - low) / span, 0, 1) * 255).astype(np.uint8)
    return 255 - values if header.PhotometricInterpretation == "MONOCHROME1" else values
