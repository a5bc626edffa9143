"""`robustmf demo`."""

from pathlib import Path

import typer

from robustmf.cli.common import Jobs, Output, Quiet, Seed, feedback
from robustmf.cli.video import tell


def demo(
    output: Output = Path("robustmf-demo"), seed: Seed = 0, jobs: Jobs = -1, quiet: Quiet = False
) -> None:
    """Separate a generated clip, and score the result against the truth."""
    from robustmf._files.frames.open import open_frames
    from robustmf._video.files.request import Request
    from robustmf._video.files.run import run
    from robustmf.datasets import make_video
    from robustmf.metrics import mask_score

    frames, truth, _ = make_video(random_state=seed)
    clip = open_frames(frames)
    clip.name = "Generated clip: moving objects, changing light, ripples and noise"
    settings = {"method": "RobustPCA", "sensitivity": 0.5}
    with feedback(quiet):
        summary = run(clip, output, Request(), [], settings, **settings, n_jobs=jobs)
    tell(summary, output, quiet)
    if not quiet:
        found = [frame.pixels for frame in open_frames(output / "mask.mkv").read()]
        score = mask_score(found, truth)
        typer.echo(
            f"Against the true mask: precision {score.precision:.3f}, recall {score.recall:.3f}, "
            f"F {score.f:.3f}"
        )
