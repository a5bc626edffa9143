"""`robustmf evaluate`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from robustmf._engine.progress import progress_bars, report
from robustmf.cli.common import Quiet


def evaluate(
    masks: Annotated[
        Path, typer.Argument(help="A results folder, a mask video or a folder of numbered masks.")
    ],
    labels: Annotated[
        Path, typer.Argument(help="A folder of numbered labels, as changedetection.net has them.")
    ],
    offset: Annotated[
        int,
        typer.Option(help="Added to a label's number to get its frame's; 1 if they count from 0."),
    ] = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Folder for evaluation.json.")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Score masks against labels: precision, recall and F over every labelled pixel."""
    from robustmf._files.outputs import staged, write_json
    from robustmf._video.files.labels import Labels, read_masks
    from robustmf.metrics import MaskScore, mask_score

    truth, scores = Labels(labels), {}
    with progress_bars(not quiet):
        for number, mask in read_masks(masks):
            if number - offset in truth.paths:
                scores[number] = mask_score(mask, *truth.read(number - offset, mask.shape))
                report("Scoring", len(scores), len(truth.paths))
    if -offset in truth.paths and 0 not in scores:
        raise ValueError("the labels count from 0 but the frames from 1; add --offset 1")
    if not scores:
        raise ValueError(f"no label in {labels} has the number of a frame in {masks}; see --offset")
    if unused := len(truth.paths) - len(scores):
        warnings.warn(f"{unused} labels have no mask and were not scored", stacklevel=2)

    score = MaskScore.pooled(list(scores.values()))
    measures = {"precision": score.precision, "recall": score.recall, "F": score.f}
    if output:
        with staged(output, add=True) as stage:
            figures = {"frames": len(scores), **measures, **score._asdict()}
            write_json(stage / "evaluation.json", figures)
    if not (quiet and output):
        text = ", ".join(f"{name} {value:.4f}" for name, value in measures.items())
        typer.echo(f"{text} over {len(scores):,} labelled frames")
