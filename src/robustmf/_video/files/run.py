"""One clip's whole run: every output, put in place together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robustmf._files.frames.source import FrameSource
from robustmf._files.outputs import staged, write_json
from robustmf._video.files.export import export
from robustmf._video.files.request import ALWAYS, Request
from robustmf._video.files.summary import summarise
from robustmf._video.report import write_video_page


def run(
    clip: FrameSource,
    output: Path,
    request: Request,
    inputs: Sequence[Path],
    settings: dict[str, Any],
    **options: Any,
) -> dict[str, Any]:
    """Write the results and return the summary. `options` go to the model.

    `settings` are all that the user chose, as they are recorded.
    """
    with staged(output, inputs, [*ALWAYS, *request.outputs], settings=settings) as stage:
        result = export(clip, stage, request, **options)
        summary = summarise(result, settings)
        write_json(stage / "summary.json", summary)
        write_video_page(stage / "report.html", Path(clip.name).absolute().name, result, summary)
    return summary
