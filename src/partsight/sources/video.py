"""The frames of a video, through FFmpeg, with every damaged one reported.

A decoder fills a lost part of a frame from the frame before, where a defect may not have been. The frames
after it build on that, so none counts as sound until the next key frame.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from partsight.images.decoding import MAX_PIXELS
from partsight.sources.ffmpeg_log import logged, speaks_of_damage
from partsight.sources.frame import Frame, Origin, ReadError

USUAL_RATE = 25.0  # where a source states none
SLACK_FRAMES = 2.5  # by which a whole file may end before the length that it states
MP4 = "mov,mp4,m4a,3gp,3g2,mj2"
STATING_LENGTH = ("asf", "flv", "matroska,webm", MP4, "mxf")  # others' is a guess
TRANSPORT_PACKETS = (188, 192, 204)  # bytes
LENIENT = ("h264", "hevc")  # codecs in which almost any bytes decode
LONGEST_GROUP = 600  # packets from one key frame to the next, of those that are kept
HOLE = re.compile(rb"\0{64}[^\0\1]")  # zeros that are no padding before a start code

# Each of a video's, and whether all went well since the last. None, at the end, asks for the last frames.
Packets = Iterator[tuple[av.Packet | None, bool]]


class DecodedFrame(NamedTuple):
    frame: av.VideoFrame | None  # None for one that is damaged
    time: float | None  # seconds from the start


def read_video(path: Path, origin: Origin) -> Iterator[Frame | ReadError]:
    try:
        # An absolute path, so that no name is taken for a protocol. Nor may a playlist in it name one.
        video = Video(str(path.absolute()), {"protocol_whitelist": "file"})
    except av.FFmpegError:
        message = f"{origin.source}: is missing, damaged or not a video. Copy or save it again."
        yield ReadError(origin, message)
    else:
        yield from every_frame(video, origin)


def every_frame(video: "Video", origin: Origin) -> Iterator[Frame | ReadError]:
    count = 0
    with video:
        for picture in video.pictures():
            seconds = round(count / video.rate if picture.time is None else picture.time, 3)
            yield video.frame(picture, replace(origin, frame=count, time=seconds, rate=video.rate))
            count += 1
        if video.ended_early or not count:
            message = f"{origin.source}: is cut short or damaged after {count} frames. Copy it again."
            yield ReadError(replace(origin, frame=count or None, time=None, rate=None), message)


class Video:
    """An open file or stream. FFmpeg's messages and errors hold its address, so none is ever shown."""

    def __init__(self, address: str, options: dict[str, str], timeout: float | None = None) -> None:
        with logged() as opening:
            self.container = av.open(address, options=options, timeout=timeout, metadata_errors="ignore")
        stream = self.container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            self.container.close()
            raise av.InvalidDataError(0, "no video in it")
        self.stream = stream
        stream.codec_context.thread_count = 1  # so that a complaint comes with the packet that caused it
        stream.codec_context.options = {
            "err_detect": "crccheck+bitstream+buffer",
            "max_pixels": str(MAX_PIXELS),
        }
        self.rate = float(stream.guessed_rate or stream.average_rate or USUAL_RATE)
        self.ended_early = False
        guessed = any(text.startswith("Estimating duration") for _, _, text in opening)
        self._stated = 0 if guessed else (self.container.duration or 0) / av.time_base  # seconds
        self._reached = 0.0  # seconds, by any track
        self._size, self._read_to = self.container.size or 0, 0  # bytes; a stream has no size
        self._converter = VideoReformatter()
        name = self.container.format.name
        if name != MP4 and self.has_an_end and speaks_of_damage(opening, of=name):
            # Opening reads ahead. What it complained of is read again, to learn which frames it touched.
            self.ended_early = True
            with logged(), suppress(av.FFmpegError):
                self.container.seek(self.container.start_time or 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with logged():
            self.container.close()

    @property
    def has_an_end(self) -> bool:
        return bool(self.container.duration)

    def pictures(self) -> Iterator[DecodedFrame]:
        tainted = unreported = key_since = False
        packets = _blaming_the_last(self._packets()) if self.has_an_end else self._packets()
        states_length = self.container.format.name in (*STATING_LENGTH, "avi")
        if self.stream.codec_context.name in LENIENT and self._size > 0 and not states_length:
            packets = self._checking_the_last(packets)
        for packet, demuxed_whole in packets:
            with logged() as log:
                try:
                    frames: list[av.VideoFrame | None] = list(self.stream.codec_context.decode(packet))
                except av.FFmpegError:
                    frames = [None]
            if speaks_of_damage(log) or None in frames or not demuxed_whole:
                tainted, unreported, key_since = True, True, False
            elif packet and packet.is_keyframe:
                key_since = True
            for frame in frames:
                tainted = not frame or frame.is_corrupt or (tainted and not (frame.key_frame and key_since))
                unreported = unreported and not tainted
                yield DecodedFrame(None if tainted else frame, self._time(frame))
        self.ended_early = self.ended_early or unreported or self._is_short()

    def frame(self, picture: DecodedFrame, origin: Origin) -> Frame | ReadError:
        if (frame := picture.frame) is None:
            return ReadError(origin, f"{origin}: is damaged, or builds on a frame that is. Check its source.")
        with logged():
            rgb = self._converter.reformat(frame, format="rgb24").to_ndarray()
        return Frame(origin, np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90))))

    def _packets(self) -> Packets:
        packets, whole = self.container.demux(), True
        while True:
            with logged() as log:
                try:
                    packet = next(packets, None)
                except (av.FFmpegError, IndexError):  # the second, for a track that damage made up
                    packet, self.ended_early = None, True
            whole = whole and not speaks_of_damage(log, of=self.container.format.name)
            if packet is None:
                self.ended_early |= not whole
                yield None, True
                return
            if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                self._reached = max(self._reached, float((start + (packet.duration or 0)) * packet.time_base))
            if packet.size and packet.stream.index == self.stream.index:
                self._read_to = (packet.pos or 0) + packet.size
                yield packet, whole and not packet.is_corrupt and not self._has_a_hole(packet)
                whole = True

    def _checking_the_last(self, packets: Packets) -> Packets:
        """The packets, with the last marked as damaged if it decodes differently with bytes appended."""
        group = deque[bytes](maxlen=LONGEST_GROUP)
        for (packet, whole), (following, _) in pairwise(packets):
            if packet and packet.is_keyframe:
                group.clear()
            group.append(bytes(packet or b""))
            if following is None and whole:
                whole = self._ending(list(group), b"") == self._ending(list(group), b"\x55" * 64)
            yield packet, whole
        yield None, True

    def _ending(self, group: Sequence[bytes], appended: bytes) -> list[bytes]:
        """The frames that come from the last packet on, out of a decoder of their own."""
        decoder = av.CodecContext.create(self.stream.codec_context.name, "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.extradata, decoder.thread_count = self.stream.codec_context.extradata, 1
        with logged(), suppress(av.FFmpegError):
            for content in group[:-1]:
                decoder.decode(av.Packet(content))
            frames = [*decoder.decode(av.Packet(group[-1] + appended)), *decoder.decode(None)]
            return [frame.to_ndarray(format="rgb24").tobytes() for frame in frames]
        return []

    def _has_a_hole(self, packet: av.Packet) -> bool:
        """Whether a packet has a lost block, which reads as zeros that the lenient codecs would decode."""
        if self.stream.codec_context.name not in LENIENT or bytes(64) not in (data := bytes(packet)):
            return False
        return bool(HOLE.search(data))

    def _time(self, frame: av.VideoFrame | None) -> float | None:
        if frame is None or frame.pts is None or not self.stream.time_base:
            return None
        return float((frame.pts - (self.stream.start_time or 0)) * self.stream.time_base)

    def _is_short(self) -> bool:
        """Whether less came than the container says that it has."""
        format, slack = self.container.format, SLACK_FRAMES / self.rate
        if format.name == "mpegts":  # which states no length, but has packets of one size
            return all(self._size % size for size in TRANSPORT_PACKETS)
        if format.name == "yuv4mpegpipe":  # which drops half a frame without a word
            return self._read_to < self._size
        if format.name == "avi":  # whose duration FFmpeg scales down to what is left
            return self._reached < self.stream.frames * (self.stream.time_base or 0) - slack
        if format.name == "asf" and not self._stated:  # withheld where the file is not of its stated size
            return True
        return format.name in STATING_LENGTH and self._reached < self._stated - max(slack, 0.1)


def _blaming_the_last(packets: Packets) -> Packets:
    """The packets, each blamed for a loss that shows only when the next is not where it should be."""
    for (packet, whole), (following, next_whole) in pairwise(packets):
        yield packet, whole and (next_whole or bool(following and following.is_corrupt))
    yield None, True
