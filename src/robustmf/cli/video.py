"""`robustmf video`."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robustmf.cli.common import DEFAULT_OUTPUT, Device, Jobs, Output, Quiet, Scheduler, feedback

if TYPE_CHECKING:
    from robustmf._files.frames.open import FrameSource

_TIME = "in seconds, or as MM:SS or HH:MM:SS."


def video(
    clip: Annotated[Path, typer.Argument(help="A video, a folder of pictures or a TIFF stack.")],
    output: Output = DEFAULT_OUTPUT,
    roi: Annotated[
        str | None,
        typer.Option(help="Where to look: X,Y,WIDTH,HEIGHT, or a picture that is white there."),
    ] = None,
    start: Annotated[str | None, typer.Option(help=f"Begin at this time, {_TIME}")] = None,
    end: Annotated[str | None, typer.Option(help=f"Stop at this time, {_TIME}")] = None,
    sensitivity: Annotated[float, typer.Option(help="From 0 to 1; higher marks more.")] = 0.5,
    method: Annotated[str, typer.Option(help="The model, by its class name.")] = "RobustPCA",
    fps: Annotated[
        float | None, typer.Option(help="Frames a second of pictures; 25 if not given.")
    ] = None,
    preview: Annotated[bool, typer.Option(help="Write preview.mp4.")] = True,
    background_video: Annotated[
        bool, typer.Option("--background-video", help="Write background.mkv: the empty scene.")
    ] = False,
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Write foreground.mkv: the objects, cut out.")
    ] = False,
    png_masks: Annotated[
        bool, typer.Option("--png-masks", help="Write each frame's mask into masks/.")
    ] = False,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    jobs: Jobs = -1,
    quiet: Quiet = False,
) -> None:
    """Separate a video into its background and what moves."""
    from robustmf._engine.backends.cluster import connected
    from robustmf._engine.backends.threads import thread_count
    from robustmf._files.frames.open import open_frames

    frames = open_frames(clip, _seconds(start), _seconds(end), rate=fps, threads=thread_count(jobs))
    wanted = {
        "preview.mp4": preview,
        "background.mkv": background_video,
        "foreground.mkv": foreground,
        "masks": png_masks,
    }
    with connected(scheduler):
        separate_into(
            output,
            frames,
            [name for name, chosen in wanted.items() if chosen],
            inputs=[clip, Path(roi)] if roi else [clip],
            quiet=quiet,
            settings={"method": method, "sensitivity": sensitivity, "device": device, "roi": roi},
            roi=_region(roi, frames.shape),
            n_jobs=-2 if jobs == -1 else jobs,  # Decoding and encoding keep one core busy.
        )


def separate_into(
    output: Path,
    frames: "FrameSource",
    optional: Collection[str],
    *,
    inputs: list[Path],
    quiet: bool,
    settings: dict[str, Any],
    **options: Any,
) -> None:
    """Write every output. `settings` are recorded; they and `options` go to the model."""
    from robustmf._files.outputs import staged, write_json
    from robustmf._video.files.export import export
    from robustmf._video.files.summary import summarise
    from robustmf._video.report import write_video_page

    writes = ["mask.mkv", "background.png", "events.csv", "frames.csv", *optional]
    with staged(output, inputs, writes) as stage, feedback(quiet):
        result = export(frames, stage, optional, **settings | options)
        summary = summarise(result, **settings)
        write_json(stage / "summary.json", summary)
        write_video_page(stage / "report.html", Path(frames.name).absolute().name, result, summary)
    if not quiet:
        typer.echo(
            f"{summary['frames']:,} frames in {summary['seconds']:.1f} s; "
            f"foreground: {summary['foreground_share']:.2%}; events: {summary['events']:,}.\n"
            f"Results are in {output}; start with {output / 'report.html'}"
        )


def _seconds(time: str | None) -> float | None:
    if time is None:
        return None
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", time):
        raise ValueError(f"{time!r} is not a time; give it {_TIME}")
    return sum(float(part) * 60**place for place, part in enumerate(time.split(":")[::-1]))


def _region(roi: str | None, shape: tuple[int, ...]) -> Any:
    from robustmf._files.images import read_region

    if roi is None:
        return None
    if re.fullmatch(r"\d+(, *\d+){3}", roi):
        return tuple(map(int, roi.split(",")))
    if not Path(roi).is_file():
        raise ValueError(f"--roi {roi} is neither X,Y,WIDTH,HEIGHT in pixels nor a picture file")
    return read_region(Path(roi), shape)
