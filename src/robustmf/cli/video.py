"""`robustmf video`."""

import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from robustmf.cli.common import DEFAULT_OUTPUT, Device, Jobs, Output, Quiet, Scheduler, feedback

_TIME = "in seconds, or as MM:SS or HH:MM:SS."


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def video(
    paths: Annotated[
        list[Path],
        typer.Argument(help="Videos, a folder of them, a folder of pictures or a TIFF stack."),
    ],
    output: Output = DEFAULT_OUTPUT,
    roi: Annotated[
        str | None,
        typer.Option(help="Where to look: X,Y,WIDTH,HEIGHT, or a picture that is white there."),
    ] = None,
    start: Annotated[str | None, typer.Option(help=f"Begin at this time, {_TIME}")] = None,
    end: Annotated[str | None, typer.Option(help=f"Stop at this time, {_TIME}")] = None,
    background: Annotated[
        str | None,
        typer.Option(help="The empty scene: a picture of it, or START-END, a time that shows it."),
    ] = None,
    sensitivity: Annotated[float, typer.Option(help="From 0 to 1; higher marks more.")] = 0.5,
    method: Annotated[str, typer.Option(help="The model, by its class name.")] = "RobustPCA",
    fps: Annotated[
        float | None,
        typer.Option(help="Frames a second of pictures; by default a TIFF's own, or 25."),
    ] = None,
    channel: Annotated[
        int | None, typer.Option(help="The one channel of a TIFF to use; the first is 1.")
    ] = None,
    min_area: Annotated[
        float, typer.Option(help="Pixels that must be active for a frame to be in an event.")
    ] = 0,
    min_duration: Annotated[float, typer.Option(help="Seconds that an event must last.")] = 0,
    merge_gap: Annotated[
        float, typer.Option(help="A pause of fewer seconds does not end an event.")
    ] = 1,
    min_travel: Annotated[
        float, typer.Option(help="Own lengths that a small thing must move to get a track.")
    ] = 1,
    clips: Annotated[bool, _flag("--clips", "Write a video of each event into clips/.")] = False,
    padding: Annotated[float, typer.Option(help="Seconds before and after a clip's event.")] = 2,
    mask: Annotated[bool, typer.Option(help="Write mask.mkv.")] = True,
    preview: Annotated[bool, typer.Option(help="Write preview.mp4.")] = True,
    remove_objects: Annotated[
        bool, _flag("--remove-objects", "Write removed.mp4: the video without its objects.")
    ] = False,
    background_video: Annotated[
        bool, _flag("--background-video", "Write background.mkv: the same, but lossless.")
    ] = False,
    foreground: Annotated[
        bool, _flag("--foreground", "Write foreground.mkv: the objects, cut out.")
    ] = False,
    png_masks: Annotated[
        bool, _flag("--png-masks", "Write each frame's mask into masks/.")
    ] = False,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    jobs: Jobs = -1,
    quiet: Quiet = False,
) -> None:
    """Separate videos into background and what moves, and list the events and the objects."""
    from robustmf._engine.backends.cluster import connected
    from robustmf._engine.backends.threads import thread_count
    from robustmf._files.frames.open import open_frames
    from robustmf._video.events import EventRules
    from robustmf._video.files import batch
    from robustmf._video.files.request import Request
    from robustmf._video.files.run import run

    wanted = {
        "mask.mkv": mask,
        "preview.mp4": preview,
        "removed.mp4": remove_objects,
        "background.mkv": background_video,
        "foreground.mkv": foreground,
        "masks": png_masks,
        "clips": clips,
    }
    rules = EventRules(min_area, min_duration, merge_gap, min_travel)
    request = Request(tuple(name for name, chosen in wanted.items() if chosen), rules, padding)
    model: dict[str, Any] = {"method": method, "sensitivity": sensitivity, "device": device}
    reading: dict[str, Any] = {"start": _seconds(start), "end": _seconds(end)}
    reading |= {"rate": fps, "channel": channel}
    settings = model | {"roi": roi, "background": background} | reading | asdict(rules)
    settings |= {"outputs": request.outputs, "padding": padding}
    pictures = [Path(name) for name in (roi, background) if name]
    empty = _empty_scene(background)
    threads = thread_count(jobs)

    def separate(path: Path, folder: Path) -> dict[str, Any]:
        clip = open_frames(path, **reading, threads=threads)
        options = model | {"roi": _region(roi, clip.shape), "background": empty, "n_jobs": jobs}
        with feedback(quiet):
            return run(clip, folder, request, [path, *pictures], settings, **options)

    videos = [found for path in paths for found in batch.find_videos(path)]
    with connected(scheduler):
        if len(paths) == 1 and videos == paths:
            tell(separate(paths[0], output), output, quiet)
        else:
            _separate_all(
                list(batch.named(paths, videos)), output, separate, pictures, settings, quiet
            )


def tell(summary: dict[str, Any], output: Path, quiet: bool) -> None:
    """Say what was found in one clip."""
    from robustmf._video.files.wording import assumptions

    _warn(summary)
    if not quiet:
        lines = [*assumptions(summary), _figures(summary), _where(output)]
        typer.echo("\n".join(lines))


def _separate_all(
    videos: list[tuple[Path, str, Path]],
    output: Path,
    separate: Callable[[Path, Path], dict[str, Any]],
    pictures: list[Path],
    settings: dict[str, Any],
    quiet: bool,
) -> None:
    from robustmf._files.outputs import is_done, staged
    from robustmf._video.files.batch import Outcome, write_tables
    from robustmf._video.report import write_batch_page

    outcomes = []
    inputs = [path for path, _, _ in videos] + pictures
    with staged(output, inputs, ["videos.csv", "events.csv"]) as stage:
        for number, (path, name, folder) in enumerate(videos, 1):
            try:
                done = is_done(output / folder, [path, *pictures], settings)
                if not done:
                    _warn(separate(path, output / folder), f"{name}: ")
                outcomes.append(Outcome.read(name, output, folder))
            except (ValueError, OSError, MemoryError) as error:
                outcomes.append(Outcome(name, folder, {}, [], " ".join(str(error).split())))
                typer.echo(f"error: {name}: {outcomes[-1].error}", err=True)
                continue
            if not quiet:
                state = "done before" if done else _figures(outcomes[-1].summary)
                typer.echo(f"{number} of {len(videos)}, {name}: {state}")
        write_tables(stage, outcomes)
        write_batch_page(stage / "report.html", outcomes, settings)
    if not quiet:
        active = sum(bool(outcome.events) for outcome in outcomes)
        typer.echo(f"{active:,} of {len(videos):,} had activity. {_where(output)}")
    if failed := sum(bool(outcome.error) for outcome in outcomes):
        raise ValueError(f"{failed} of {len(videos)} videos failed; see {output / 'videos.csv'}")


def _warn(summary: dict[str, Any], prefix: str = "") -> None:
    from robustmf._video.files.wording import unexplained

    for sentence in unexplained(summary):
        typer.echo(f"warning: {prefix}{sentence}", err=True)


def _figures(summary: dict[str, Any]) -> str:
    from robustmf._report.templates import counted

    return (
        f"{counted(summary['frames'], 'frame')} in {summary['seconds']:.1f} s; foreground: "
        f"{summary['foreground_share']:.2%}; events: {summary['events']:,}; "
        f"tracks: {summary['tracks']:,}."
    )


def _where(output: Path) -> str:
    return f"Results are in {output}; start with {output / 'report.html'}"


def _seconds(time: str | None) -> float | None:
    if time is None:
        return None
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", time):
        raise ValueError(f"{time!r} is not a time; give it {_TIME}")
    return sum(float(part) * 60**place for place, part in enumerate(time.split(":")[::-1]))


def _empty_scene(background: str | None) -> Any:
    if background is None or Path(background).is_file():
        return background
    if not re.fullmatch(r"[\d:.]+-[\d:.]+", background):
        raise ValueError(f"--background {background} is neither a picture file nor START-END")
    return tuple(map(_seconds, background.split("-")))


def _region(roi: str | None, shape: tuple[int, ...]) -> Any:
    from robustmf._files.images import read_region

    if roi is None:
        return None
    if re.fullmatch(r"\d+(, *\d+){3}", roi):
        return tuple(map(int, roi.split(",")))
    if not Path(roi).is_file():
        raise ValueError(f"--roi {roi} is neither X,Y,WIDTH,HEIGHT in pixels nor a picture file")
    return read_region(Path(roi), shape)
