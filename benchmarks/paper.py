"""Repeat the experiments of the BRMF paper's supplement: python benchmarks/paper.py

Rewrites the tables in docs/paper-experiments.md and the figures in docs/images/.
"""

import argparse
import io
import re
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

import robustmf
from robustmf.datasets import add_noise, make_low_rank, make_video
from robustmf.datasets.matrices import NOISE_KINDS
from robustmf.metrics import rmse

DOCS = Path(__file__).parents[1] / "docs"
PAPER_METHODS = ("PCP", "SPCP", "PRMF", "VBLR", "BRPCA", "DECOLOR", "BRMF", "MBRMF")
NO_GRID = "RobustPCA, no grid"
METHODS = (*PAPER_METHODS, NO_GRID, "RobustPCA")
# Side, rank and band width, by the label of the setting.
BY_SIZE = {f"{side}, {side // 20}": (side, side // 20, side // 2) for side in (100, 200, 300)}
BY_WIDTH = {str(width): (100, 5, width) for width in (10, 20, 30, 40, 50)}
PICTURED_BAND = (100, 5, 40)
NOISE_AMOUNTS = dict(zip(NOISE_KINDS, (0.2, 0.1, 0.1, 0.1), strict=True))
PICTURED_FRAME = 25


def fit(method: str, X: np.ndarray, grid: object, rank: int | None = None):
    """Default settings, but for the grid and, where a paper's method takes one, the rank."""
    model = getattr(robustmf, method.split(",")[0])(n_jobs=1)
    known = {"grid": grid} if method != NO_GRID else {}
    if rank and method in PAPER_METHODS:
        known["n_components"] = rank
    model.set_params(**{name: known[name] for name in known.keys() & model.get_params().keys()})
    return model.fit(X)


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

    columns = {label: [mean(m, setting) for m in METHODS] for label, setting in settings.items()}
    return pd.DataFrame(columns, METHODS)


def noise_experiment() -> tuple[pd.DataFrame, pd.DataFrame, list[list[np.ndarray]]]:
    """The background's error everywhere and behind the objects, and a frame of each result."""
    clip = make_video(50, 48, 64, color=False, random_state=0)
    everywhere, behind, pictures = {}, {}, []
    for kind in ("none", *NOISE_AMOUNTS):
        frames = clip.frames
        if kind != "none":
            frames = add_noise(frames, kind, NOISE_AMOUNTS[kind], random_state=0)
        X = frames.reshape(len(frames), -1)
        found = [fit(m, X, frames.shape[1:]).low_rank_.reshape(frames.shape) for m in METHODS]
        everywhere[kind] = [rmse(each, clip.background) for each in found]
        behind[kind] = [rmse(each[clip.mask], clip.background[clip.mask]) for each in found]
        pictures.append([each[PICTURED_FRAME] for each in (frames, *found)])
    return pd.DataFrame(everywhere, METHODS), pd.DataFrame(behind, METHODS), pictures


def markdown(rows: list[list[str]]) -> str:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def figures_table(table: pd.DataFrame, corner: str, digits: int, larger: bool = False) -> str:
    """Each column's best figure is in bold."""
    table = table.round(digits)
    text = table.map(f"{{:.{digits}f}}".format)
    text = text.mask(table == (table.max() if larger else table.min()), "**" + text + "**")
    return markdown([[corner, *table.columns], *text.reset_index().to_numpy().tolist()])


def claims_table(auc: pd.Series, error: pd.Series, ghosts: pd.DataFrame) -> str:
    """Each of the paper's orderings, judged among the methods that the paper compares there."""
    auc, error = (means[list(PAPER_METHODS)].drop(["SPCP", "VBLR"]) for means in (auc, error))
    ghosts = ghosts.loc[list(PAPER_METHODS)].drop("SPCP")
    dense = ghosts[["speckle", "poisson", "gaussian"]].mean(axis=1)
    claims = [
        ("DECOLOR, BRMF and MBRMF detect the band best", -auc, {"DECOLOR", "BRMF", "MBRMF"}),
        ("PCP and PRMF detect it worst", auc, {"PCP", "PRMF"}),
        ("MBRMF recovers the matrix best", error, {"MBRMF"}),
        ("BRMF recovers it better than DECOLOR", error[["BRMF", "DECOLOR"]], {"BRMF"}),
        ("Without added noise PCP leaves the most ghosts", -ghosts["none"], {"PCP"}),
        ("In dense noise MBRMF and VBLR leave the fewest", dense, {"MBRMF", "VBLR"}),
    ]
    rows = [["The paper", "Here", "Our order, from the end that the claim is about"]]
    for claim, figures, leaders in claims:
        order = figures.sort_values()
        holds = set(order.index[: len(leaders)]) == leaders
        listed = ", ".join(f"{name} {abs(value):#.4g}" for name, value in order.items())
        rows.append([claim, "holds" if holds else "**differs**", listed])
    growth = (ghosts["salt-and-pepper"] / ghosts["none"]).sort_values(ascending=False)
    listed = ", ".join(f"{name} {value:.1f}x" for name, value in growth.items())
    verdict = "holds" if growth.max() < 2 else "**differs**"
    rows.append(["All withstand salt and pepper (under twice their ghosts)", verdict, listed])
    return markdown(rows)


def curves_figure(tables: dict[tuple[str, str], pd.DataFrame]) -> Figure:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    for ax, ((measure, label), table) in zip(
        figure.subplots(2, 2).flat, tables.items(), strict=True
    ):
        for method, marker in zip(METHODS, "osv^<>Dph*", strict=True):
            values = table.loc[method]
            shown = np.maximum(1 - values, 1e-5) if measure == "AUC" else values
            ax.plot(table.columns, shown, marker=marker, markersize=4, linewidth=1, label=method)
        ax.set(xlabel=label, ylabel="1 - AUC" if measure == "AUC" else measure, yscale="log")
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def pictures_figure(
    rows: list[list[np.ndarray]], first: str, labels: list[str], white: int
) -> Figure:
    height, width = rows[0][0].shape
    figure = Figure(figsize=(12, 0.55 + len(rows) * 1.08 * height / width), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.01, h_pad=0.01, wspace=0, hspace=0)
    axes = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    for (row, column), ax in np.ndenumerate(axes):
        ax.imshow(rows[row][column], cmap="gray", vmin=0, vmax=white)
        ax.set(xticks=[], yticks=[])
    for ax, title in zip(axes[0], (first, *METHODS), strict=True):
        ax.set_title(title.replace(", ", ",\n"), fontsize=9)
    for ax, label in zip(axes[:, 0], labels, strict=True):
        ax.set_ylabel(label.replace("-and-", ",\n"), fontsize=9)
    return figure


def save(figure: Figure, path: Path) -> None:
    """With a palette, which keeps the file small."""
    picture = io.BytesIO()
    figure.savefig(picture, dpi=85)
    Image.open(picture).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE).save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="matrices for each setting")
    parser.add_argument("--docs", type=Path, default=DOCS, help="the folder to rewrite")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # Counted in a table instead.
    page, images = options.docs / "paper-experiments.md", options.docs / "images"
    text = page.read_text(encoding="utf-8")
    for method in METHODS:  # Compiles the kernels.
        fit(method, make_low_rank(20, 20, 2, random_state=0).matrix, "matrix")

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
    everywhere, behind, pictures = noise_experiment()

    tables = {
        f"{measure} by {label.lower()}": figures_table(table, label, 3, larger=measure == "AUC")
        for (measure, label), table in curves.items()
    }
    tables["costs"] = figures_table(costs, "Method", 2)
    tables["error everywhere"] = figures_table(everywhere, "Added noise", 1)
    tables["error behind objects"] = figures_table(behind, "Added noise", 1)
    tables["claims"] = claims_table(auc, error, behind)
    for name, table in tables.items():
        marks = f"<!-- {name} -->", "<!-- end -->"
        text = re.sub(".*?".join(marks), f"\n\n{table}\n\n".join(marks), text, flags=re.DOTALL)
        print(name, table, sep="\n", end="\n\n")
    page.write_text(text, encoding="utf-8")

    side, rank, width = PICTURED_BAND
    masks = [make_low_rank(side, side, rank, band=width).outlier_mask]
    masks += [band_run(method, *PICTURED_BAND, 0)["mask"] for method in METHODS]
    images.mkdir(exist_ok=True)
    save(curves_figure(curves), images / "paper-curves.png")
    save(pictures_figure([masks], "Truth", [""], 1), images / "paper-masks.png")
    save(pictures_figure(pictures, "Input", list(behind), 255), images / "paper-noise.png")
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
