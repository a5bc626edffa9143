"""Frames from all over a video file, for far less work than decoding all of it."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import av
import numpy as np

from robustmf._files.frames.decoder import MOST_THREADS, Decoder, open_video
from robustmf._files.frames.source import spread
from robustmf._files.overlap import read_ahead

if TYPE_CHECKING:
    from robustmf._files.frames.video import VideoFile

# Key frames alone are used if they give this share of the frames that were asked for.
_ENOUGH_KEY_FRAMES = 0.6
# In a file without display times, a frame is stored up to this far from its position.
REORDERED = 4
# Sound may be stored this many seconds after the pictures that it belongs to.
SOUND_LAG = 5.0


class Listing(NamedTuple):
    """For each packet in the order of the file: when it is shown, and if it stands alone."""

    times: np.ndarray
    is_key: np.ndarray


def list_packets(video: "VideoFile") -> Listing:
    """The packets from the video's landing to its end, timed as `read` would, but not decoded."""
    times, is_key = [], []
    with open_video(video.path) as decoder:
        decoder.seek(video.landing)
        for packet, clock, time in timed_packets(video, decoder, decoder.packets()):
            if clock > video.end:
                break
            times.append(time)
            is_key.append(packet.is_keyframe)
    return Listing(np.array(times), np.array(is_key, bool))


def timed_packets(
    video: "VideoFile", decoder: Decoder, packets: Iterator[av.Packet]
) -> Iterator[tuple[av.Packet, float, float]]:
    """Each packet with the times at which it is decoded and shown, from the first frame on."""
    interval, origin = float(1 / video.rate), video.packet_origin
    previous = -np.inf
    for packet in packets:
        decoded, shown = (
            None if stamp is None else stamp * float(packet.time_base)
            for stamp in (packet.dts, packet.pts)
        )
        if packet.stream_index != decoder.stream.index:  # Sound follows the pictures' clock.
            clock, time = previous, previous if shown is None else shown - (origin or 0.0)
        elif decoded is None:  # Matroska's first packets, and all of a bare stream.
            clock = previous if shown is not None else max(previous + interval, 0.0)
            time = clock if shown is None else shown - (origin or 0.0)
        else:
            origin = decoded if origin is None else origin
            if decoded - origin < previous:  # Joined recordings restart the clock.
                origin = decoded - previous - interval
            clock, time = decoded - origin, (decoded if shown is None else shown) - origin
        yield packet, clock, time
        previous = clock


def spread_frames(
    video: "VideoFile", listing: Listing, inside: np.ndarray, count: int
) -> Iterator[tuple[int, av.VideoFrame]]:
    """About `count` of the frames that are `inside`, each with its position among them."""
    shown = np.flatnonzero(inside)[np.argsort(listing.times[inside], kind="stable")]
    positions, by_keys = _positions(listing.is_key[shown], count)
    numbers = shown[positions]
    starts = _starts(listing, numbers)
    # Stretches that begin at different key frames are decoded side by side. They are cut the same
    # way for any number of threads, since a decoder that starts afresh may give other pixels.
    part_of = (
        np.searchsorted(np.sort(starts), starts) * (1 if by_keys else MOST_THREADS) // len(starts)
    )
    parts = [part_of == part for part in np.unique(part_of)]
    lanes = 1 if by_keys else min(video.threads, MOST_THREADS) or MOST_THREADS
    threads = math.ceil(lanes / len(parts))
    with ExitStack() as stack:

        def begun(part: np.ndarray) -> Iterator[tuple[int, av.VideoFrame]]:
            frames = _decoded(video, positions[part], numbers[part], starts[part], threads)
            frames = stack.enter_context(closing(read_ahead(frames, 2 if by_keys else count)))
            return chain([*islice(frames, 1)], frames)  # It reads ahead from its first frame on.

        waiting = map(begun, parts)
        running = deque(islice(waiting, lanes))
        while running:
            yield from running.popleft()
            running.extend(islice(waiting, 1))


def _decoded(
    video: "VideoFile", positions: np.ndarray, numbers: np.ndarray, starts: np.ndarray, threads: int
) -> Iterator[tuple[int, av.VideoFrame]]:
    """The frames of the packets with these numbers, each decoded from its start."""
    chosen = dict(zip(numbers.tolist(), positions.tolist(), strict=True))
    needed = np.zeros(max(chosen) + 1, bool)
    for start, number in zip(starts, numbers, strict=True):
        needed[start : number + 1] = True
    with open_video(video.path, threads) as decoder:
        decoder.seek(video.landing)
        runs = groupby(_labelled(decoder, chosen), lambda numbered: needed[numbered[0]])
        turn = -1
        for packets in (map(itemgetter(1), run) for is_needed, run in runs if is_needed):
            for frame in decoder.frames(packets):
                if frame.pts is None or frame.pts < 0:
                    continue
                # Positions go out in turn, but for those of frames that could not be decoded.
                turn = max(turn + 1, int(np.searchsorted(positions, frame.pts - REORDERED)))
                if turn < len(positions):
                    yield int(positions[turn]), frame


def _positions(is_key: np.ndarray, count: int) -> tuple[np.ndarray, bool]:
    """Evenly spread positions, moved to key frames that are near; and whether all are such."""
    even, keys = spread(count, len(is_key)), np.flatnonzero(is_key)
    if not keys.size:
        return even, False
    nearest = keys[np.searchsorted((keys[1:] + keys[:-1]) / 2, even)]
    if len(np.unique(nearest)) >= _ENOUGH_KEY_FRAMES * count:
        return np.unique(nearest), True
    is_near = abs(nearest - even) < len(is_key) / count / 2
    return np.unique(np.where(is_near, nearest, even)), False


def _starts(listing: Listing, chosen: np.ndarray) -> np.ndarray:
    """For each chosen packet, the key frame that it is decoded from."""
    keys = np.flatnonzero(listing.is_key)
    # A frame that is stored after a key frame but shown before it needs the key before that.
    before = ((keys <= n) & (listing.times[keys] <= listing.times[n]) for n in chosen)
    return np.array([keys[each].max(initial=0) for each in before])


def _labelled(decoder: Decoder, chosen: dict[int, int]) -> Iterator[tuple[int, av.Packet]]:
    """Numbered packets. A time stamp, which the frame takes on, is a chosen position or else -1."""
    for number, packet in enumerate(islice(decoder.packets(), max(chosen) + 1)):
        packet.pts = chosen.get(number, -1)
        decoder.stream.codec_context.skip_frame = "DEFAULT" if number in chosen else "NONREF"
        yield number, packet
