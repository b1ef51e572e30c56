"""Webcams, network streams and pipes: sampled by timestamp, timed out, and reconnected."""

import contextlib
import dataclasses
import errno
import logging
import ssl
import sys
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

import av
from av.container import InputContainer

from praviC_jax.errors import InputError, require
from praviC_jax.video import decode
from praviC_jax.video.address import Address
from praviC_jax.video.frame import Frame
from praviC_jax.video.sample import sample

logger = logging.getLogger(__name__)

FIRST_WAIT = 0.5
LONGEST_WAIT = 15.0

# No `file`, so that a playlist cannot make FFmpeg read the local disk.
_NETWORK_PROTOCOLS = "http,https,httpproxy,tcp,tls,rtp,udp,crypto"
_TLS_SCHEMES = ("https:", "rtsps:")
# These carry no timestamps, and FFmpeg would assume 25 frames a second.
_UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe")
# A longer step in a camera's timestamps is its clock being set, and is not filled with repeated frames.
_LONGEST_GAP = 10.0


@dataclasses.dataclass(frozen=True)
class Connection:
    """Seconds of silence to bear, attempts in a row (-1 is endless) after and before the first frame, and TLS."""

    timeout: float = 10.0
    retries: int = -1
    startup_retries: int = 2
    verify_tls: bool = True


class Tick(NamedTuple):
    """The frame for the instant `number / fps`. If it is `live`, its source will not wait for a slow reader."""

    number: int
    frame: Frame
    live: bool = False


class Lost(NamedTuple):
    """The connection broke. What follows does not continue what came before."""

    reason: str


def live_ticks(
    address: Address, fps: float, connection: Connection, stop: threading.Event
) -> Generator[Tick | Lost, None, None]:
    """Yields a source's frames until it ends for good or `stop` is set. Numbers skip the time that an outage took.

    A pipe ends when it is closed. An address that turns out to be a whole recording is read once and is not `live`.
    """
    number, failures, wait, last_seen = 0, 0, FIRST_WAIT, None
    while not stop.is_set():
        connected, recording, problem = False, False, None
        try:
            with contextlib.closing(_open(address, connection)) as container:
                recording = _is_recording(container)
                for frame in sample(_frames(container, address, recording), fps):
                    if not connected and last_seen is not None:
                        number += int((time.monotonic() - last_seen) * fps)
                    connected, failures, wait, last_seen = True, 0, FIRST_WAIT, time.monotonic()
                    yield Tick(number, frame, not recording)
                    number += 1
            problem = None if connected else "no frame decodes"
        except av.FFmpegError as error:
            # Only the cause: the whole message quotes the address.
            silent = isinstance(error, av.ExitError)
            problem = f"no answer for {connection.timeout:g} s" if silent else str(error.strerror)
        except InputError as error:
            if last_seen is None or recording:
                raise
            problem = str(error)

        retries = connection.startup_retries if last_seen is None else connection.retries
        if recording or address.kind == "pipe" or failures == retries:
            # FFmpeg reports a bad certificate as an input/output error.
            tls = connection.verify_tls and last_seen is None and address.target.startswith(_TLS_SCHEMES)
            hint = ", and that its certificate is trusted (see stream.verify_tls)" if tls else ""
            require(not problem, f"{address.name} cannot be read ({problem}). Check that it plays{hint}.")
            return
        problem = problem or "the stream ended"
        if connected:
            yield Lost(problem)
        logger.warning("%s: %s. Trying again in %g s.", address.name, problem, wait)
        stop.wait(wait)
        failures, wait = failures + 1, min(2 * wait, LONGEST_WAIT)


def _open(address: Address, connection: Connection) -> InputContainer:
    if address.kind == "webcam":
        return _open_webcam(address.target, connection.timeout)
    # FFmpeg would study a stream for five seconds before it gave the first frame.
    options = {"analyzeduration": "500000"}
    if address.kind == "pipe":
        require(address.name != "-" or not sys.stdin.isatty(), "Standard input is a terminal. Pipe a video into it.")
        return decode.open_container(address.target, address.target.partition(":")[0], options)
    options["fpsprobesize"] = "0"
    if address.target.startswith("rtsp"):
        options["rtsp_flags"] = "prefer_tcp"
    if address.target.startswith(_TLS_SCHEMES):
        options["tls_verify"] = str(int(connection.verify_tls))
        if authorities := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = authorities
    return decode.open_container(address.target, _NETWORK_PROTOCOLS, options, timeout=connection.timeout)


def _open_webcam(device: str, timeout: float) -> InputContainer:
    options: dict[str, str] = {}
    if sys.platform == "darwin":
        driver, options = "avfoundation", {"framerate": "30"}
    elif sys.platform == "win32":
        driver, device = "dshow", f"video={device}"
    else:
        driver, device = "v4l2", f"/dev/video{device}" if device.isdecimal() else device
    require(driver in av.formats_available, f"This build of PyAV has no {driver} webcam driver. Pipe the camera in.")
    return decode.open_container(device, "none", options, format=driver, timeout=timeout)


def _is_recording(container: InputContainer) -> bool:
    # A playlist's size is known even while it grows.
    return bool(container.duration) if container.format.name in ("hls", "dash") else (container.size or 0) > 0


def _frames(container: InputContainer, address: Address, recording: bool) -> Iterator[Frame]:
    video = decode.video_stream(container, address.name, threads=False)
    for stream in container.streams:
        # Otherwise sound would keep a connection from timing out after its picture froze.
        if stream.index != video.index:
            stream.discard = av.stream.Discard.all
    frames = decode.decoded_frames(container, address.name)
    if recording:
        return frames
    if address.kind == "network":
        frames = _until_closed(frames)
        if container.format.name in _UNTIMED_FORMATS:
            frames = _timed_on_arrival(frames)
    return _without_jumps(frames)


def _until_closed(frames: Iterable[Frame]) -> Iterator[Frame]:
    try:
        yield from frames
    except av.FFmpegError as error:
        # This is how FFmpeg reports the end of an HTTP response that stated no length.
        if error.errno != errno.EIO:
            raise


def _timed_on_arrival(frames: Iterable[Frame]) -> Iterator[Frame]:
    origin = None
    for frame in frames:
        now = time.monotonic()
        origin = now if origin is None else origin
        yield dataclasses.replace(frame, time=now - origin)


def _without_jumps(frames: Iterable[Frame]) -> Iterator[Frame]:
    previous = skipped = 0.0
    for frame in frames:
        duration = min(frame.duration, _LONGEST_GAP)
        if frame.time - previous > _LONGEST_GAP:
            skipped += frame.time - previous - duration
        previous = frame.time
        yield dataclasses.replace(frame, time=frame.time - skipped, duration=duration)
