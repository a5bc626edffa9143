"""What a model's patterns amount to in one file, which need not be the fitted one."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from robustmf._boolean import figures
from robustmf._boolean.base import BooleanModel
from robustmf._boolean.cells import Cells
from robustmf._boolean.files.data import BinaryData

MOST_NAMES = 30
# No row holds all the columns of a wide pattern, so its leading few are counted too.
CORE_COLUMNS = 3


class Findings:
    """`memberships` and `probability` are rows x patterns. Patterns count from one."""

    def __init__(
        self,
        data: BinaryData,
        model: BooleanModel,
        memberships: np.ndarray,
        probability: np.ndarray,
    ) -> None:
        self.data, self.model = data, model
        self.memberships, self.probability = memberships, probability
        self.cells = Cells.from_masks(data.matrix == 1, data.matrix != data.matrix)

    @cached_property
    def table(self) -> pd.DataFrame:
        """As `pattern_table`, but with the other rows, which a reader can count, as background."""
        everyone = np.ones((len(self.memberships), 1), bool)
        ones, seen = (
            counts[:1] - counts[1:]
            for counts in figures.count_in_rows(self.cells, np.c_[everyone, self.memberships])
        )
        components = self.model.components_
        elsewhere = np.clip(ones / np.maximum(seen, 1), 1e-12, 1 - 1e-12)
        counted = figures.describe(self.cells, self.memberships, components, elsewhere)
        members = self.memberships, self.probability, components
        table = figures.tabulate(
            counted, *members, self.model.stability_, self.data.names(1), MOST_NAMES
        )
        table["background"] = table["background"].round(9)
        return table.rename(columns={"background": "density_in_other_rows"}).set_axis(
            table.index + 1
        )

    @cached_property
    def cores(self) -> pd.DataFrame:
        """The support, chance and lift of each pattern's leading columns."""
        names = self.data.names(1)
        core = np.zeros_like(self.model.components_)
        for columns, leading in zip(core, self.table["leading_columns"], strict=True):
            columns[:] = pd.Index(names).isin(leading[:CORE_COLUMNS])
        support, by_chance = figures.support(self.cells, core)
        counts = {"support": support, "by_chance": by_chance}
        return pd.DataFrame(counts | {"lift": figures.lift(support, by_chance)}, self.table.index)

    @cached_property
    def label_totals(self) -> pd.Series:
        """The rows under each label, most first. Rows with an empty label have none."""
        return (
            pd.Series(self.data.row_labels or [], dtype=object)
            .value_counts()
            .drop("", errors="ignore")
        )

    @cached_property
    def label_counts(self) -> pd.DataFrame:
        """Patterns x labels: the rows that have both."""
        labels = self.label_totals.index
        codes = labels.get_indexer(self.data.row_labels or [])
        rows = np.flatnonzero(codes >= 0)
        shape = len(labels), len(self.memberships)
        has_label = sparse.csr_array((np.ones(len(rows), int), (codes[rows], rows)), shape)
        return pd.DataFrame((has_label @ self.memberships).T, self.table.index, labels)

    @cached_property
    def patterns(self) -> list[dict[str, Any]]:
        """The table as plain data, with None for NaN, and with leading rows and labels."""
        records, names = self.table.reset_index().to_dict("records"), self.data.names(0)
        for k, record in enumerate(records):
            rows = np.flatnonzero(self.memberships[:, k])
            held = self.cells.ones[rows] @ self.model.components_[k].astype(int)
            leading = rows[np.argsort(-held, kind="stable")[: MOST_NAMES // 2]]
            labels = self.label_counts.iloc[k].nlargest(5)
            record |= {key: None for key, value in record.items() if _is_unknown(value)}
            record["leading_rows"] = names[leading].tolist()
            record["row_labels"] = labels[labels > 0].to_dict()
        return records


def _is_unknown(value: object) -> bool:
    return isinstance(value, float) and not math.isfinite(value)
