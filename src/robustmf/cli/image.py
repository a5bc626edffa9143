"""`robustmf image`."""

import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import robustmf
from robustmf.cli.common import DEFAULT_OUTPUT, Jobs, Output, Quiet, feedback

if TYPE_CHECKING:
    from robustmf._files.images import Picture


def image(
    pictures: Annotated[
        Path, typer.Argument(help="One picture, or a folder or TIFF stack of aligned pictures.")
    ],
    output: Output = DEFAULT_OUTPUT,
    mask: Annotated[
        Path | None, typer.Option(help="A picture that is white where the input is to be filled.")
    ] = None,
    color: Annotated[
        str | None, typer.Option(help="Remove every thin mark of this colour: white, '#ffe000'.")
    ] = None,
    rank: Annotated[
        int | None, typer.Option(help="For aligned pictures: how many ways the light may vary.")
    ] = None,
    jobs: Jobs = -1,
    quiet: Quiet = False,
) -> None:
    """Remove text, scratches and specks from a picture, or find what aligned pictures share."""
    from robustmf._files.images import read_pages
    from robustmf._files.outputs import staged, write_json

    pages = [] if pictures.is_dir() else list(islice(read_pages(pictures), 2))
    if len(pages) == 1 and rank is not None:
        raise ValueError("--rank is for a folder or stack of aligned pictures, not for one")
    if len(pages) != 1 and (mask or color):
        raise ValueError("--mask and --color are for one picture, not for a folder or stack")
    writes = ["restored.png", "mask.png"] if len(pages) == 1 else ["common.png"]
    with staged(output, [pictures, mask] if mask else [pictures], writes) as stage, feedback(quiet):
        if len(pages) == 1:
            summary, outcome = _restore(stage, pictures, pages[0], mask, color, jobs)
        else:
            summary, outcome = _separate(stage, pictures, rank, jobs)
        about = {"robustmf_version": robustmf.__version__, "input": pictures}
        write_json(stage / "summary.json", about | summary)
    if not quiet:
        typer.echo(f"{outcome}\nResults are in {output}; start with {output / 'report.html'}")


def _restore(
    stage: Path, path: Path, picture: "Picture", mask: Path | None, color: str | None, jobs: int
) -> tuple[dict[str, Any], str]:
    from robustmf._files.images import Picture, read_region, write_picture
    from robustmf._image.report import describe_repair, write_restored_page
    from robustmf._image.restore.restore import restore_image

    began = time.perf_counter()
    region = read_region(mask, picture.pixels.shape) if mask else None
    result = restore_image(picture.layers, region, color=color, n_jobs=jobs)
    seconds = round(time.perf_counter() - began, 3)
    account = describe_repair(result, masked=mask is not None, color=color)
    write_picture(stage / "restored", Picture.from_layers(result.image, picture.icc_profile))
    write_picture(stage / "mask", Picture(result.mask))
    if result.doubtful.any():
        write_picture(stage / "doubtful", Picture(result.mask | result.doubtful))
    write_restored_page(stage / "report.html", path.name, picture, result, account)
    summary = {
        "width": result.mask.shape[1],
        "height": result.mask.shape[0],
        "damaged_pixels": result.mask.sum(),
        "inks": result.inks,
        "specks": result.specks,
        "doubtful_pixels": result.doubtful.sum(),
        "doubtful_inks": result.doubtful_inks,
        "seconds": seconds,
        "notes": account.doubts,
    }
    return summary, "\n".join([" ".join(account.found), *account.doubts])


def _separate(stage: Path, path: Path, rank: int | None, jobs: int) -> tuple[dict[str, Any], str]:
    import numpy as np

    from robustmf._engine.backends.threads import thread_map
    from robustmf._files.images import Picture, list_pictures, read_picture, write_picture
    from robustmf._image.report import write_separated_page
    from robustmf._image.stack import load_stack, separate_images

    stack = load_stack(path)
    result = separate_images(stack, rank, n_jobs=jobs)
    files = list_pictures(path) if path.is_dir() else [path]
    profile = read_picture(files[0]).icc_profile
    names = _names(files, len(stack))

    def write(index: int) -> None:
        shared, mask = result.shared[index], result.mask[index]
        cleaned = np.where(mask[..., None] if stack.ndim == 4 else mask, shared, stack[index])
        write_picture(stage / "shared" / names[index], Picture(shared, None, profile))
        write_picture(stage / "cleaned" / names[index], Picture(cleaned, None, profile))
        write_picture(stage / "masks" / names[index], Picture(mask))

    for folder in ("shared", "cleaned", "masks"):
        (stage / folder).mkdir()
    thread_map(write, range(len(stack)), jobs)
    write_picture(stage / "common", Picture(result.common, None, profile))
    doubts = write_separated_page(stage / "report.html", path.absolute().name, names, stack, result)
    summary = {
        "pictures": len(stack),
        "width": stack.shape[2],
        "height": stack.shape[1],
        "components": result.n_components_,
        "iterations": result.n_iter_,
        "converged": result.converged_,
        "share_not_shared": dict(zip(names, result.mask.mean(axis=(1, 2)), strict=True)),
        "notes": doubts,
    }
    found = f"{len(stack)} pictures; {result.mask.mean():.2%} of their pixels are their own."
    return summary, "\n".join([found, *doubts])


def _names(files: list[Path], count: int) -> list[str]:
    """A different name for each picture's outputs, even where letter case is ignored."""
    for names in ([file.stem for file in files], [file.name for file in files]):
        if len({name.casefold() for name in names}) == len(files) == count:
            return names
    return [f"{number:04}" for number in range(1, count + 1)]
