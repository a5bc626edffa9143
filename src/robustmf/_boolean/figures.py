"""Counts that describe each pattern, and that anyone can repeat on the data."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import rel_entr

from robustmf._boolean.cells import Cells
from robustmf._engine.state import record


@record("boolean.figures")
class Figures(NamedTuple):
    """Each array has an entry for each pattern."""

    # The share of ones in its cells, and the share that the background would give them.
    density: np.ndarray
    background: np.ndarray
    # The rows that hold all of its columns, and how many would if the columns were independent.
    support: np.ndarray
    by_chance: np.ndarray
    # For each column too: how far, in nats, its ones in the pattern's rows exceed the background.
    column_excess: np.ndarray


def count_in_rows(cells: Cells, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Patterns x columns: the ones, and the observed cells, in each pattern's rows."""
    members = sparse.csr_array(memberships.T, dtype=np.int32)
    ones, others = ((members @ part).toarray() for part in (cells.ones, cells.others))
    return ones, members.sum(axis=1)[:, None] - others if cells.implied else ones + others


def support(cells: Cells, components: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each set of columns, the rows that hold all of them, and how many would by chance.

    A missing cell counts as not held. An empty set has no rows.
    """
    held = (cells.ones @ sparse.csr_array(components.T, dtype=np.int32)).tocoo()
    size = components.sum(axis=1)
    whole = np.bincount(held.col[held.data == size[held.col]], minlength=len(size))
    share = np.bincount(cells.ones.indices, minlength=cells.shape[1]) / cells.shape[0]
    by_chance = [cells.shape[0] * share[columns].prod() for columns in components]
    return whole, np.array(by_chance) * (size > 0)


def lift(support: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    """Their ratio. It is NaN where no row holds the columns and none would be expected to."""
    with np.errstate(all="ignore"):
        return np.where((support > 0) | (by_chance >= 1), support / by_chance, np.nan)


def describe(
    cells: Cells, memberships: np.ndarray, components: np.ndarray, background: np.ndarray
) -> Figures:
    """`background` is, for each pattern and column, the rate of its rows without the pattern."""
    ones, seen = count_in_rows(cells, memberships)
    density = ones / np.maximum(seen, 1)
    divergence = rel_entr(density, background) + rel_entr(1 - density, 1 - background)
    excess = (np.sign(density - background) * seen * divergence).astype(np.float32)
    inside = seen * components
    with np.errstate(invalid="ignore"):  # An empty pattern has no density.
        means = [(inside * rate).sum(axis=1) / inside.sum(axis=1) for rate in (density, background)]
    return Figures(means[0], means[1], *support(cells, components), excess)


def tabulate(
    figures: Figures,
    memberships: np.ndarray,
    probability: np.ndarray,
    components: np.ndarray,
    stability: np.ndarray,
    column_names: np.ndarray,
    n_leading: int,
) -> pd.DataFrame:
    """The table that `pattern_table` describes."""
    leading = [
        column_names[inside][np.argsort(-excess[inside], kind="stable")[:n_leading]].tolist()
        for inside, excess in zip(components, figures.column_excess, strict=True)
    ]
    rows = memberships.sum(axis=0)
    with np.errstate(invalid="ignore"):
        certainty = probability.sum(axis=0, where=memberships, dtype=float) / rows
    table = {
        "rows": rows,
        "columns": components.sum(axis=1),
        "density": figures.density,
        "background": figures.background,
        "support": figures.support,
        "by_chance": figures.by_chance,
        "lift": lift(figures.support, figures.by_chance),
        "certainty": certainty,
        "stability": stability,
        "leading_columns": pd.Series(leading, dtype=object),
    }
    return pd.DataFrame(table).rename_axis("pattern")
