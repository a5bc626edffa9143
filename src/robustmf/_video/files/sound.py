"""A video's sound, decoded, for files whose pictures are coded again."""

from collections.abc import Generator
from contextlib import suppress
from fractions import Fraction

import av

from robustmf._files.frames.decoder import open_video
from robustmf._files.frames.sampling import SOUND_LAG, timed_packets
from robustmf._files.frames.source import FrameSource
from robustmf._files.frames.video import VideoFile
from robustmf._video.files.writers import SAMPLE_RATE

_TICK = Fraction(1, 1_000_000)


def sound_of(clip: FrameSource, zero: float = 0.0) -> Generator[av.AudioFrame, None, None]:
    """The first sound track, if any, from the clip's start to its end and timed from `zero`."""
    if not isinstance(clip, VideoFile):
        return
    with open_video(clip.path) as decoder:
        track = next((s for s in decoder.with_sound() if isinstance(s, av.AudioStream)), None)
        if track is None:
            return
        decoder.seek(clip.landing)
        even = None
        for packet, clock, time in timed_packets(clip, decoder, decoder.packets(sound=True)):
            if clock > clip.end + SOUND_LAG:
                break
            if packet.stream_index != track.index or not clip.start <= time < clip.end:
                continue
            with suppress(av.FFmpegError):  # A damaged packet leaves a gap.
                for frame in track.decode(packet):
                    frame.pts, frame.time_base = round((time - zero) / _TICK), _TICK
                    time += frame.samples / frame.sample_rate
                    even = even or _evener(frame)
                    even.push(frame)
                    yield from _ready(even)


def _evener(first: av.AudioFrame) -> av.filter.Graph:
    """Fills gaps with silence and drops overlaps, so that the sound stays in step."""
    graph = av.filter.Graph()
    given = graph.add_abuffer(
        format=first.format, layout=first.layout, sample_rate=first.sample_rate, time_base=_TICK
    )
    resample = graph.add("aresample", f"{SAMPLE_RATE}:async=1:ochl=stereo")
    graph.link_nodes(given, resample, graph.add("abuffersink")).configure()
    return graph


def _ready(graph: av.filter.Graph) -> Generator[av.AudioFrame, None, None]:
    with suppress(av.BlockingIOError):
        while isinstance(frame := graph.pull(), av.AudioFrame):
            yield frame
