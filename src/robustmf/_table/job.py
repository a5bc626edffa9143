"""What `robustmf table` and `robustmf apply` do with a table file and a model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from robustmf._engine.backends.cluster import current_client, on_cluster
from robustmf._files.outputs import write_json
from robustmf._report.page import Fit
from robustmf._table import results
from robustmf._table.cleaner import TableCleaner
from robustmf._table.findings import Findings, judgement_of
from robustmf._table.model.tuning import TUNING
from robustmf._table.model.wide import WideModel
from robustmf._table.report import write_table_report
from robustmf._table.schema import Readings
from robustmf._table.sentences import describe_groups
from robustmf._table.table import Table


def fit_and_find(model: Any, table: Table) -> Findings:
    if isinstance(model, TableCleaner):
        # The file's reader has already settled the columns' roles and the codes.
        frame = table.frame()
        model.set_params(include=frame.columns.tolist(), missing_values=())
        return _as_read(table, model._fit(frame, frame))
    observed = table.observed()
    model.fit(on_cluster(observed) if current_client() else observed)
    if table.block.header:
        model.feature_names_in_ = np.array(table.names, object)
    return _from_low_rank(table, model.low_rank_, model.outlier_score_, model.noise_)


def find_in_new(model: Any, table: Table) -> Findings:
    """The table must have the model's columns, in its order."""
    if isinstance(model, TableCleaner):
        return _as_read(table, model._find(table.frame(), list(range(len(table.modelled)))))
    vars(model).pop("feature_names_in_", None)
    low_rank, log_odds, _ = model.decompose(table.observed())
    return _from_low_rank(table, low_rank, log_odds, model.noise_)


def is_low_rank(model: Any, table: Table) -> bool:
    return not isinstance(model, TableCleaner) or len(table.columns) > TUNING.widest


def wanted_by(model: Any) -> tuple[list[str] | int, list[str]]:
    """The names of a model's numbers, or their count if it has no names, and of its categories."""
    names = getattr(model, "feature_names_in_", None)
    if not isinstance(model, TableCleaner):
        return model.n_features_in_ if names is None else list(map(str, names)), []
    if names is None and model.categories_:
        raise ValueError("the model has categories and no column names; fit it on a named table")
    numbers = len(model.numbers_) if names is None else model.numbers_
    return numbers, list(model.categories_)


def write_results(
    folder: Path, table: Table, found: Findings, model: Any, drop_odd_rows: bool, **details: Any
) -> None:
    results.write_outliers(folder / "outliers.csv", found)
    results.write_cleaned(folder / "cleaned.csv", table, found, drop_odd_rows)
    if "sheet" in table.block.reading:
        results.write_workbook(folder / "cleaned.xlsx", table, found)
    fit, names = _fit_of(model, details), found.readings.names
    summary = {
        "input": table.block.path,
        "shape": table.values.shape,
        "columns": table.names,
        "categories": names[len(table.names) :],
        "flagged_cells": len(found.cells),
        "missing_cells": found.readings.gaps.sum(),
        "replaced_cells": found.replaced.sum(),
        "odd_rows": np.flatnonzero(found.odd) + 1,
        "groups": [group._asdict() for group in describe_groups(found)],
        "stretches": [
            {"column": names[column], "first_row": start + 1, "last_row": stop, "kind": kind}
            for column, start, stop, kind in found.judgement.stretches
        ],
        "method": fit.method,
        "ordered": getattr(model, "ordered", False),
        "threshold": found.threshold,
        "n_components": fit.details.get("components"),
        "n_iter": fit.details.get("iterations"),
        "converged": fit.converged,
        **details,
        "reading": table.block.reading,
        "notes": table.block.notes,
    }
    write_json(folder / "summary.json", summary)
    write_table_report(folder / "report.html", table, found, fit)


def _as_read(table: Table, found: Findings) -> Findings:
    """Put back the file's names, and the codes for no reading, which the model saw as gaps."""
    d = len(table.columns)
    names = [table.block.names[column] for column in table.modelled]
    coded = found.readings.coded | table.coded.T
    gaps = np.vstack([found.readings.gaps[:d] & ~coded, found.readings.gaps[d:]])
    return replace(
        found,
        readings=found.readings._replace(
            names=names, numbers=table.values.T, coded=coded, gaps=gaps
        ),
    )


def _from_low_rank(table: Table, low_rank: Any, log_odds: Any, noise: np.ndarray) -> Findings:
    values, no_levels = table.values.T, np.zeros((0, len(table.values)), int)
    readings = Readings(table.names, values, table.coded.T, no_levels, [], np.isnan(values))
    parts = np.asarray(low_rank).T, np.asarray(log_odds).T
    return Findings(readings, judgement_of(readings.observed(), *parts, noise))


def _fit_of(model: Any, details: dict[str, Any]) -> Fit:
    if not isinstance(model, TableCleaner):
        return Fit.of(model, **details)
    inner = model._model.cells.model
    if isinstance(inner, WideModel):
        return replace(Fit.of(inner.low_rank, **details), method="TableCleaner")
    groups = inner.ensemble.groups
    sizes = {"mixtures": len(groups.mixtures), "Gaussians": len(groups.views)}
    return Fit("TableCleaner", None, sizes | details)
