"""The report on binary data."""

from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from robustmf._boolean.findings import CORE_COLUMNS, Findings
from robustmf._files.sorted_matrix import sort_by_pattern
from robustmf._report import charts
from robustmf._report.listing import Column, listing
from robustmf._report.page import Fit, write_page
from robustmf._report.templates import counted

# Below these, a pattern is named among the doubts.
LEAST_STABILITY, LEAST_CERTAINTY = 0.7, 0.8
# Up to this many columns, a pattern is a set that rows hold whole.
NARROW = 5
_MOST_CARDS, _MOST_LABELS, _BUSIEST = 60, 40, 8


def write_boolean_report(
    path: Path, title: str, findings: Findings, biases: dict[str, np.ndarray], fit: Fit
) -> None:
    """`biases` has the key "column", and "row" unless the rows are new to the model."""
    data, (n_rows, n_columns) = findings.data, findings.cells.shape
    row, column = data.nouns
    shown = [pattern for pattern in findings.patterns if pattern["columns"]]
    write_page(
        path,
        "_boolean/report.html",
        title=title,
        found=_found(findings, shown),
        doubts=_doubts(findings, shown),
        changed=data.notes + _assumed(findings),
        facts={
            f"{row}s": n_rows,
            f"{column}s": n_columns,
            "ones": findings.cells.ones.nnz,
            "patterns": len(shown),
        },
        fit=fit,
        row=row,
        column=column,
        overview=_overview(findings) if shown else None,
        patterns=[
            pattern | {"together": _together(findings, pattern), "bars": _bars(findings, pattern)}
            for pattern in shown[:_MOST_CARDS]
        ],
        n_patterns=len(shown),
        labels=_label_map(findings) if shown and data.row_labels else None,
        matrix=_matrix(findings),
        biases=[_bias(findings, side == "column", rates) for side, rates in biases.items()],
    )


def _together(findings: Findings, pattern: dict[str, Any]) -> str:
    """How often a pattern's columns, or the leading ones of a wide pattern, occur together."""
    narrow = pattern["columns"] <= NARROW
    counts = findings.table if narrow else findings.cores
    support, by_chance = (counts.loc[pattern["pattern"], name] for name in ("support", "by_chance"))
    leading = pattern["leading_columns"][: NARROW if narrow else CORE_COLUMNS]
    *names, last = (name[:60] for name in leading)
    rows, chance = counted(support, findings.data.nouns[0]), _rounded(by_chance)
    subject = f"{', '.join(names)} and {last}"
    if not narrow:
        subject += f", its leading {findings.data.nouns[1]}s,"
    return f"{subject} are together in {rows}, where chance gives {chance}"


def _found(findings: Findings, shown: list[dict[str, Any]]) -> list[str]:
    (row, column), n_rows = findings.data.nouns, len(findings.memberships)
    if not shown:
        return [f"There is no pattern: how busy each {row} and {column} is explains the ones."]
    n_members, first = int(findings.memberships.any(axis=1).sum()), shown[0]
    return [
        f"{counted(len(shown), 'pattern')} of {column}s that occur together, "
        f"in {n_members:,} of the {counted(n_rows, row)}.",
        f"The largest has {counted(first['rows'], row)} and {counted(first['columns'], column)}: "
        f"{_together(findings, first)}.",
    ]


def _doubts(findings: Findings, shown: list[dict[str, Any]]) -> list[str]:
    table, (row, _) = findings.table, findings.data.nouns
    table = table[table["columns"] > 0]
    doubtful = {
        f"Would change much with other {row}s (stability below {LEAST_STABILITY})": (
            table["stability"] < LEAST_STABILITY
        ),
        f"Some of the {row}s may be there by chance (certainty below {LEAST_CERTAINTY})": (
            table["certainty"] < LEAST_CERTAINTY
        ),
        f"In none of these {row}s": table["rows"] == 0,
    }
    doubts = [
        f"{why}: {_numbers(table.index[which])}." for why, which in doubtful.items() if which.any()
    ]
    if len(shown) < (asked := len(findings.table)):
        doubts.append(f"{asked:,} patterns were asked for, and the data supports {len(shown):,}.")
    return doubts


def _assumed(findings: Findings) -> list[str]:
    data, (row, column), assumed = findings.data, findings.data.nouns, []
    if (threshold := data.reading.get("binarize")) is not None:
        assumed.append(f"Values above {threshold:g} count as ones.")
    if missing := data.matrix.shape[0] * data.matrix.shape[1] - int(
        findings.cells.count_observed(0).sum()
    ):
        assumed.append(f"{counted(missing, 'missing value')} had no part in the fit.")
    if len(common := data.names(1)[findings.model.column_floor_ > 0.1]):
        assumed.append(
            f"{counted(len(common), column)}, such as {common[0][:60]}, go with nearly every "
            f"{row}, so that is counted as background and not as a pattern."
        )
    return assumed


def _overview(findings: Findings) -> Markup:
    (row, column), table = findings.data.nouns, findings.table
    table = table[table["columns"] > 0]
    leading = [
        ", ".join(name[:40] for name in names[:NARROW]) for names in table["leading_columns"]
    ]
    chance, lift = (table[name].tolist() for name in ("by_chance", "lift"))
    lift = [None if np.isnan(value) else min(value, 1e300) for value in lift]
    return listing(
        [
            Column("Pattern", table.index.tolist()),
            Column(f"Leading {column}s", leading),
            Column(f"{column.title()}s", table["columns"].tolist()),
            Column(f"{row.title()}s", table["rows"].tolist()),
            Column("Filled", table["density"].tolist(), ".0%"),
            Column("Support", table["support"].tolist()),
            Column("By chance", chance, shown=list(map(_rounded, chance))),
            Column(
                "Lift", lift, shown=["" if value is None else _rounded(value) for value in lift]
            ),
            Column("Certainty", table["certainty"].tolist(), ".2f"),
            Column("Stability", table["stability"].tolist(), ".2f"),
        ],
        id="overview",
    )


def _bars(findings: Findings, pattern: dict[str, Any]) -> Markup | None:
    counts, totals = pattern["row_labels"], findings.label_totals
    texts = [f"{count:,} of {totals[label]:,}" for label, count in counts.items()]
    return (
        charts.bars([label[:60] for label in counts], [*counts.values()], texts) if counts else None
    )


def _label_map(findings: Findings) -> Markup:
    share = (findings.label_counts / findings.label_totals).T[:_MOST_LABELS]
    return charts.heat_map(
        np.zeros(share.shape),
        {"in the pattern": charts.STRUCTURE},
        x_label="pattern",
        y_label="label",
        y_names=share.index.tolist(),
        strength=share,
        strength_label=f"of the label's {findings.data.nouns[0]}s",
    )


def _matrix(findings: Findings) -> Markup:
    data, members = findings.data, (findings.memberships, findings.model.components_)
    picture = sort_by_pattern(findings.cells.ones, *members, (200, 240))
    return charts.heat_map(
        picture.covered > 0.5,
        {"outside the patterns": "#8a939c", "in a pattern": charts.STRUCTURE},
        x_label=data.nouns[1],
        y_label=data.nouns[0],
        x_names=data.names(1)[picture.columns],
        y_names=data.names(0)[picture.rows],
        strength=picture.ink,
        strength_label="as full as the fullest",
    )


def _bias(findings: Findings, axis: int, rates: np.ndarray) -> dict[str, Any]:
    noun = findings.data.nouns[axis]
    return {
        "noun": noun,
        "chart": charts.histogram(rates, x_label=f"{noun} bias", y_label=f"{noun}s"),
        "busiest": findings.data.names(axis)[np.argsort(-rates, kind="stable")[:_BUSIEST]].tolist(),
    }


def _rounded(value: float) -> str:
    if value < 0.01:
        return "under 0.01"
    return f"{value:.2g}" if value < 10 else f"{value:,.0f}" if value < 1e6 else "over 1,000,000"


def _numbers(patterns: Any) -> str:
    more = f" and {len(patterns) - 12:,} more" * (len(patterns) > 12)
    return f"pattern{'s' * (len(patterns) > 1)} {', '.join(map(str, patterns[:12]))}{more}"
