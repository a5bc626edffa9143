"""`robustmf demo`."""

from pathlib import Path

import typer

from robustmf.cli.common import Jobs, Output, Quiet, Seed
from robustmf.cli.video import separate_into


def demo(
    output: Output = Path("robustmf-demo"), seed: Seed = 0, jobs: Jobs = -1, quiet: Quiet = False
) -> None:
    """Separate a generated clip, and score the result against the truth."""
    from robustmf._files.frames.open import open_frames
    from robustmf.datasets import make_video
    from robustmf.metrics import mask_score

    frames, truth, _ = make_video(random_state=seed)
    clip = open_frames(frames)
    clip.name = "Generated clip: moving objects, changing light, ripples and noise"
    settings = {"method": "RobustPCA", "sensitivity": 0.5}
    separate_into(
        output, clip, ["preview.mp4"], inputs=[], quiet=quiet, settings=settings, n_jobs=jobs
    )
    if not quiet:
        found = [frame.pixels for frame in open_frames(output / "mask.mkv").read()]
        score = mask_score(found, truth)
        typer.echo(
            f"Against the true mask: precision {score.precision:.3f}, recall {score.recall:.3f}, "
            f"F {score.f:.3f}"
        )
