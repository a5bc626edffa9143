"""Repeat the experiments of the BRMF paper's supplement: python benchmarks/paper.py

Rewrites the tables in docs/paper-experiments.md and the figures in docs/images/. With
--sequences FOLDER it also runs the paper's real sequences, of which it keeps no pictures.
"""

import argparse
import io
import re
import time
import warnings
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import paper_sequences
from matplotlib.figure import Figure
from PIL import Image
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

import robustmf
from robustmf.datasets import add_noise, make_low_rank, make_video
from robustmf.datasets.matrices import NOISE_KINDS
from robustmf.metrics import f_measure, rmse

DOCS = Path(__file__).parents[1] / "docs"
PAPER_METHODS = ("PCP", "SPCP", "PRMF", "VBLR", "BRPCA", "DECOLOR", "BRMF", "MBRMF")
BAND_METHODS = (*PAPER_METHODS, "BRPCA, no grid", "RobustPCA, no grid", "RobustPCA")
CLIP_METHODS = (*PAPER_METHODS, "PRMF, automatic rank", "RobustPCA")
# PRMF's authors give it rank 2 on video and no mean, which is one component beside the mean.
PRMF_CLIP_RANK = 1
# Side, rank and band width, by the label of the setting.
BY_SIZE = {f"{side}, {side // 20}": (side, side // 20, side // 2) for side in (100, 200, 300)}
BY_WIDTH = {str(width): (100, 5, width) for width in (10, 20, 30, 40, 50)}
PICTURED_BAND = (100, 5, 40)
NOISE_AMOUNTS = dict(zip(NOISE_KINDS, (0.2, 0.1, 0.1, 0.1), strict=True))
PICTURED_FRAME = 25
# The paper adds its noises to "fountain", a short clip of moving water like this one.
NOISY_SEQUENCE = "waterSurface"


def fit(method: str, X: np.ndarray, grid: object, rank: int | None = None):
    """Default settings, but for the grid and, where a paper's method takes one, the rank."""
    model = getattr(robustmf, method.split(",")[0])(n_jobs=1)
    known = {} if method.endswith("no grid") else {"grid": grid}
    if rank and not method.startswith("RobustPCA"):
        known["n_components"] = rank
    model.set_params(**{name: known[name] for name in known.keys() & model.get_params().keys()})
    return model.fit(X)


def fit_clip(method: str, frames: np.ndarray):
    rank = PRMF_CLIP_RANK if method == "PRMF" else None
    return fit(method, frames.reshape(len(frames), -1), frames.shape[1:], rank)


def backgrounds(frames: np.ndarray, kind: str) -> list[np.ndarray]:
    """The frames with this kind of noise, and each method's background for them."""
    if kind != "none":
        frames = add_noise(frames, kind, NOISE_AMOUNTS[kind], random_state=0)
    return [frames, *(fit_clip(m, frames).low_rank_.reshape(frames.shape) for m in CLIP_METHODS)]


@cache
def band_run(method: str, side: int, rank: int, width: int, run: int) -> dict:
    X, truth, outliers = make_low_rank(side, side, rank, band=width, random_state=run)
    start = time.process_time()
    model = fit(method, X, "matrix", rank)
    return {
        "seconds": time.process_time() - start,
        "AUC": roc_auc_score(outliers.ravel(), model.outlier_score_.ravel()),
        "RMSE": rmse(model.low_rank_, truth),
        "unconverged": not model.converged_,
        "mask": model.outlier_mask_,
    }


def band_table(settings: dict, measure: str, runs: int) -> pd.DataFrame:
    """Methods by settings: the mean over the runs."""

    def mean(method: str, setting: tuple) -> float:
        return np.mean([band_run(method, *setting, run)[measure] for run in range(runs)])

    columns = {
        label: [mean(m, setting) for m in BAND_METHODS] for label, setting in settings.items()
    }
    return pd.DataFrame(columns, BAND_METHODS)


def markdown(rows: list[list[str]]) -> str:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def figures_table(table: pd.DataFrame, corner: str, digits: int, best: str | None = "min") -> str:
    """Each column's `best` figure, its "min" or its "max", is in bold."""
    table = table.round(digits)
    text = table.map(f"{{:z.{digits}f}}".format)
    if best:
        text = text.mask(table == table.agg(best), "**" + text + "**")
    return markdown([[corner, *table.columns], *text.reset_index().to_numpy().tolist()])


def claim(text: str, figures: pd.Series, leaders: set[str]) -> list[str]:
    """A claim holds if its `leaders` have the lowest figures."""
    order = figures.sort_values()
    holds = set(order.index[: len(leaders)]) == leaders
    listed = ", ".join(f"{name} {abs(value):.3f}" for name, value in order.items())
    return [text, "holds" if holds else "**differs**", listed]


def claims_table(rows: list[list[str]]) -> str:
    return markdown([["The paper", "Here", "Our order, from the end of the claim"], *rows])


def band_claims(auc: pd.Series, error: pd.Series) -> str:
    """Among the methods that the paper compares there. Its BRPCA has lone switches."""
    compared = ["PCP", "PRMF", "BRPCA, no grid", "DECOLOR", "BRMF", "MBRMF"]
    auc, error = (means[compared].rename({"BRPCA, no grid": "BRPCA"}) for means in (auc, error))
    rows = [
        claim("DECOLOR, BRMF and MBRMF detect the band best", -auc, {"DECOLOR", "BRMF", "MBRMF"}),
        claim("PCP and PRMF detect it worst", auc, {"PCP", "PRMF"}),
        claim("MBRMF recovers the matrix best", error, {"MBRMF"}),
        claim("BRMF recovers it better than DECOLOR", error[["BRMF", "DECOLOR"]], {"BRMF"}),
    ]
    return claims_table(rows)


def ghost_claims(ghosts: pd.DataFrame) -> str:
    """`ghosts` is methods by kinds of noise. The paper does not show SPCP."""
    ghosts = ghosts.loc[list(PAPER_METHODS)].drop("SPCP").abs()
    dense = ghosts[["speckle", "poisson", "gaussian"]].mean(axis=1)
    growth = (ghosts["salt-and-pepper"] - ghosts["none"]).sort_values(ascending=False)
    limit = ghosts.loc["PCP", "none"]
    rows = [
        claim("Without added noise PCP leaves the most ghosts", -ghosts["none"], {"PCP"}),
        claim("In dense noise MBRMF and VBLR leave the fewest", dense, {"MBRMF", "VBLR"}),
        [
            "All withstand salt and pepper: it adds less than PCP's ghost without noise",
            "holds" if growth.max() < limit else "**differs**",
            ", ".join(f"{name} {value:+.3f}" for name, value in growth.items()),
        ],
    ]
    return claims_table(rows)


def curves_figure(tables: dict[tuple[str, str], pd.DataFrame]) -> Figure:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    for ax, ((measure, label), table) in zip(
        figure.subplots(2, 2).flat, tables.items(), strict=True
    ):
        for method, marker in zip(BAND_METHODS, "osv^<>DpXh*", strict=True):
            values = table.loc[method]
            shown = np.maximum(1 - values, 1e-5) if measure == "AUC" else values
            ax.plot(table.columns, shown, marker=marker, markersize=4, linewidth=1, label=method)
        ax.set(xlabel=label, ylabel="1 - AUC" if measure == "AUC" else measure, yscale="log")
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def pictures_figure(
    rows: list[list[np.ndarray]], titles: list[str], labels: list[str], white: int
) -> Figure:
    height, width = rows[0][0].shape
    figure = Figure(figsize=(12, 0.55 + len(rows) * 1.08 * height / width), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.01, h_pad=0.01, wspace=0, hspace=0)
    axes = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    for (row, column), ax in np.ndenumerate(axes):
        ax.imshow(rows[row][column], cmap="gray", vmin=0, vmax=white)
        ax.set(xticks=[], yticks=[])
    for ax, title in zip(axes[0], titles, strict=True):
        ax.set_title(title.replace(", ", ",\n"), fontsize=9)
    for ax, label in zip(axes[:, 0], labels, strict=True):
        ax.set_ylabel(label.replace("-and-", ",\n"), fontsize=9)
    return figure


def save(figure: Figure, path: Path) -> None:
    """With a palette, which keeps the file small."""
    picture = io.BytesIO()
    figure.savefig(picture, dpi=85)
    Image.open(picture).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE).save(path)


def band(options: argparse.Namespace) -> dict[str, str]:
    axes = {"Side, rank": BY_SIZE, "Band width": BY_WIDTH}
    curves = {
        (measure, label): band_table(settings, measure, options.runs)
        for measure in ("AUC", "RMSE")
        for label, settings in axes.items()
    }
    every = {str(setting): setting for setting in (BY_SIZE | BY_WIDTH).values()}
    auc, error, unconverged = (
        band_table(every, measure, options.runs).mean(axis=1)
        for measure in ("AUC", "RMSE", "unconverged")
    )
    costs = band_table(BY_SIZE, "seconds", options.runs).add_prefix("CPU s at ")
    costs["Share of fits unconverged"] = unconverged

    side, rank, width = PICTURED_BAND
    masks = [make_low_rank(side, side, rank, band=width).outlier_mask]
    masks += [band_run(method, *PICTURED_BAND, 0)["mask"] for method in BAND_METHODS]
    images = options.docs / "images"
    save(curves_figure(curves), images / "paper-curves.png")
    save(pictures_figure([masks], ["Truth", *BAND_METHODS], [""], 1), images / "paper-masks.png")
    tables = {
        f"{measure} by {label.lower()}": figures_table(
            table, label, 3, "max" if measure == "AUC" else "min"
        )
        for (measure, label), table in curves.items()
    }
    return tables | {
        "costs": figures_table(costs, "Method", 2),
        "band claims": band_claims(auc, error),
    }


def generated(options: argparse.Namespace) -> dict[str, str]:
    clip = make_video(50, 48, 64, color=False, random_state=0)
    everywhere, behind, pictures = {}, {}, []
    for kind in ("none", *NOISE_AMOUNTS):
        frames, *found = backgrounds(clip.frames, kind)
        everywhere[kind] = [rmse(each, clip.background) for each in found]
        behind[kind] = [rmse(each[clip.mask], clip.background[clip.mask]) for each in found]
        pictures.append([each[PICTURED_FRAME] for each in (frames, *found)])
    figure = pictures_figure(pictures, ["Input", *CLIP_METHODS], list(behind), 255)
    save(figure, options.docs / "images" / "paper-noise.png")
    return {
        f"error {place}": figures_table(pd.DataFrame(errors, CLIP_METHODS), "Added noise", 1)
        for place, errors in (("everywhere", everywhere), ("behind objects", behind))
    }


def real(options: argparse.Namespace) -> dict[str, str]:
    sequences = {
        n: paper_sequences.load(options.sequences, n, options.frames) for n in paper_sequences.NAMES
    }
    table: dict[str, dict[str, float]] = {method: {} for method in CLIP_METHODS}
    for (name, sequence), (method, row) in product(sequences.items(), table.items()):
        start = time.process_time()
        model = fit_clip(method, sequence.frames)
        seconds = time.process_time() - start
        row[f"Ghost, {name}"] = sequence.ghost(model.low_rank_.reshape(sequence.frames.shape))
        if sequence.labels is not None:
            found = model.outlier_mask_.reshape(sequence.frames.shape)[sequence.labelled]
            known = np.isin(sequence.labels, (0, 255))
            row[f"F, {name}"] = f_measure(found, sequence.labels == 255, known)
            row[f"CPU s, {name}"] = seconds
    noisy = sequences[NOISY_SEQUENCE]
    ghosts = pd.DataFrame(
        {"none": [row[f"Ghost, {NOISY_SEQUENCE}"] for row in table.values()]}, CLIP_METHODS
    )
    for kind in NOISE_AMOUNTS:
        ghosts[kind] = [noisy.ghost(each) for each in backgrounds(noisy.frames, kind)[1:]]
    return {
        "sequences": figures_table(pd.DataFrame(table).T, "Method", 2, best=None),
        "real noise": figures_table(ghosts, "Added noise", 2, best=None),
        "real claims": ghost_claims(ghosts),
    }


def main() -> None:
    parts = {part.__name__: part for part in (band, generated, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=Path, help="a folder with the real sequences")
    parser.add_argument("--frames", type=int, default=100, help="from the end of each sequence")
    parser.add_argument("--only", choices=parts, help="run one part, and keep the others' figures")
    parser.add_argument("--runs", type=int, default=3, help="matrices for each setting")
    parser.add_argument("--docs", type=Path, default=DOCS, help="the folder to rewrite")
    options = parser.parse_args()
    if options.sequences is None:
        if options.only == "real":
            parser.error("--only real needs --sequences")
        del parts["real"]
    warnings.simplefilter("ignore", ConvergenceWarning)  # Counted in a table instead.
    page = options.docs / "paper-experiments.md"
    (options.docs / "images").mkdir(exist_ok=True)
    for method in BAND_METHODS:  # Compiles the kernels.
        fit(method, make_low_rank(20, 20, 2, random_state=0).matrix, "matrix")
        fit_clip(method, make_video(8, 8, 8, color=False, random_state=0).frames)

    for part in [parts[options.only]] if options.only else parts.values():
        tables, text = part(options), page.read_text(encoding="utf-8")
        for name, table in tables.items():
            marks = f"<!-- {name} -->", "<!-- end -->"
            text = re.sub(".*?".join(marks), f"\n\n{table}\n\n".join(marks), text, flags=re.DOTALL)
            print(name, table, sep="\n", end="\n\n", flush=True)
        page.write_text(text, encoding="utf-8")
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
