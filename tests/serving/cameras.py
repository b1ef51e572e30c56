"""Real HTTP and RTSP cameras on loopback, each of which follows a script."""

import contextlib
import io
import re
import socketserver
import struct
import threading
import time
from fractions import Fraction

import av

from tests.serving.colours import FPS


class _Unseekable(io.BytesIO):
    def seekable(self):
        return False


def encode(frames, container_format="mpegts", fps=FPS):
    """A stream as a camera sends it: one piece of bytes per frame."""
    sink, pieces = _Unseekable(), []
    with av.open(sink, "w", container_format, container_options={"flush_packets": "1"}) as container:
        jpeg = container_format == "mpjpeg"
        stream = container.add_stream("mjpeg" if jpeg else "libx264", fps, {} if jpeg else {"tune": "zerolatency"})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *frames.shape[1:3], "yuvj420p" if jpeg else "yuv420p"
        for number, frame in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(frame, format="rgb24")
            picture.pts, picture.time_base = number, Fraction(1, fps)
            start = sink.tell()
            container.mux(stream.encode(picture))
            pieces.append(sink.getvalue()[start:])
    return pieces


class Server(socketserver.ThreadingTCPServer):
    """Calls `script(handler)` for each connection, until `die`."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, script, port=0):
        self.script, self.requests, self.dead = script, [], threading.Event()
        super().__init__(("127.0.0.1", port), _Handler)
        self.host = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def die(self):
        self.dead.set()
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            self.server.script(self)

    def read_request(self):
        request = b"".join(iter(lambda: self.rfile.readline().removesuffix(b"\r\n") + b"\n", b"\n")).decode()
        self.server.requests.append(request)
        return request


def http(pieces, *, interval=0.0, hang=False, status="200 OK", length=None):
    """Sends the pieces, and then closes the connection or, with `hang`, falls silent."""

    def script(handler):
        handler.read_request()
        header = "" if length is None else f"Content-Length: {length}\r\n"
        handler.wfile.write(f"HTTP/1.1 {status}\r\nConnection: close\r\n{header}\r\n".encode())
        for piece in pieces:
            handler.wfile.write(piece)
            time.sleep(interval)
        if hang:
            handler.server.dead.wait()

    return script


_SDP = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"


def rtsp(frames, authorization):
    """Asks for Basic `authorization`, sends H.264 over the control connection, and closes it."""

    def script(handler):
        while (request := handler.read_request()) and not request.startswith("TEARDOWN"):
            method, sequence = request.split()[0], re.search(r"CSeq: (\d+)", request)[1]
            status, body = "200 OK", _SDP if method == "DESCRIBE" else ""
            headers = "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1"
            if f"Basic {authorization}" not in request:
                status, headers, body = "401 Unauthorized", 'WWW-Authenticate: Basic realm="camera"', ""
            reply = f"RTSP/1.0 {status}\r\nCSeq: {sequence}\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
            handler.wfile.write(reply.encode())
            if method == "PLAY" and status == "200 OK":
                handler.wfile.write(b"".join(_interleaved_rtp(frames)))
                return

    return script


def _interleaved_rtp(frames):
    sequence = 0
    for number, piece in enumerate(encode(frames, "h264")):
        units = re.split(b"\0?\0\0\1", piece)[1:]
        for unit in units:
            sequence += 1
            marker = 0x80 if unit is units[-1] else 0
            packet = struct.pack(">BBHII", 0x80, marker | 96, sequence, 1 + number * 90_000 // FPS, 1) + unit
            yield struct.pack(">cBH", b"$", 0, len(packet)) + packet
