"""The model's tuned values. They were chosen on real tables: see docs/benchmarks/tables.md."""

from dataclasses import dataclass

# The views of a column: as it is, under a power, and as normal scores.
LINEAR, POWER, SCORES = range(3)


@dataclass(frozen=True)
class Tuning:
    """A spread is a column's robust standard deviation."""

    # The view and the number of groups of each mixture. Few groups suit straight relations, and
    # many suit curves and point masses.
    mixtures: tuple[tuple[int, int], ...] = (
        (LINEAR, 1), (POWER, 1), (LINEAR, 4), (POWER, 4), (POWER, 13), (SCORES, 6), (SCORES, 22),
    )  # fmt: skip
    # A row is judged by groups that were fitted without its fold. More folds gain little.
    folds: int = 8
    # A mixture is left out if its groups would have fewer rows than this on average,
    rows_per_group: int = 12
    # or if groups times columns would pass this, since a group costs the columns cubed.
    widest_mixture: int = 600
    # Rows. A longer table is fitted on a sample, and then judged whole.
    sample_rows: int = 10_000
    # Cells. A smaller table gains no time from float32, and is worked in float64.
    small_table: int = 1000
    # Cells. A larger table keeps only the mixtures that earn their time.
    large_table: int = 100_000
    # Cells times groups: the most that it may keep, though always room for this many groups.
    most_work: int = 100_000_000
    least_groups: int = 5
    # Nats a cell: what a group must add to the likelihood of a large table.
    group_cost: float = 0.001
    # Columns. A wider table has too few rows for full covariances, and gets a low-rank model.
    widest: int = 128
    # Columns. So does one with more columns than rows, unless it has no more than this.
    always_narrow: int = 30
    # A column with fewer values than this is filled, and never flagged.
    least_values: int = 10

    # Rounds of fitting single Gaussians and hiding their faults, before groups are looked for.
    pilot_rounds: int = 5
    pilot_views: tuple[int, ...] = (POWER, SCORES)
    # If the groups then find over this share of faults, they are fitted again without those.
    dirty: float = 0.03
    # The rounds end sooner once a round changes its mind on under this share of the cells.
    settled_share: float = 0.015
    # The factor on variances until it is learnt. Student's t is wider than its scale.
    first_inflation: float = 0.8
    # Steps of k-means and then of EM that place the groups.
    k_means_steps: int = 4
    em_steps: int = 5
    # Normal scores. A cell that is further out in its own column starts hidden.
    wild: float = 3.5
    # A cell whose probability of being a fault is above this is hidden from the next fit.
    distrust: float = 0.3
    # A row is hidden whole if its squared distance is past this for each cell, by more than a
    # population of the least size could account for.
    usual_distance: float = 4.0
    # A category is settled if it is misjudged under this share as often as by guessing,
    settled: float = 0.17
    # and a level of it is hidden if the rest of the row leaves it under this share of its chance.
    doubtful_level: float = 0.5
    # Odds. A row whose worst cell is above this is judged again without that cell.
    suspect: float = 0.1

    # Each variance is raised by this, times columns over rows, times what the others leave of it.
    ridge: float = 1.2
    # Rows. A group's covariance is pulled to the pooled one by this many, and more for each column.
    pooling: float = 5.0
    pooling_per_column: float = 0.3
    # In a view's units, squared: the least variance that float32 precisions can bear.
    least_variance: float = 1e-5
    # Degrees of freedom of a row about its group: some rows are noisier in every cell.
    row_dof: float = 20.0
    # Rows. The pull of each mixture's weight to an equal share, and of its variance to the fit's.
    weight_prior: float = 2.0
    variance_prior: float = 10.0
    # The first of those for a category, where it puts a floor under the chance of a wrong level.
    category_weight_prior: float = 0.04

    # The share of rows at either end of a column that do not shape its warp, as they may be faults.
    trim: float = 0.02
    # Deviations. A value that is expected further out is unsure by this share of the excess.
    usual_reach: float = 2.0
    warp_doubt: float = 0.3
    # A column with over this share of one value is a point mass with rare events beside it.
    point_mass: float = 0.6

    # A heavy tail's squared scale, over the usual one,
    tail_width: float = 1.5
    # and the nats that each of its cells must gain, or it would take in the milder faults.
    tail_cost: float = 0.025
    # The nats that the tails must gain in the whole table. One gross fault can gain several.
    tail_gain: float = 10.0
    # Within so many spreads, a Gaussian's kurtosis is 2.62, and that of Student's t(3) is 2.9.
    body: float = 2.5
    peaked: float = 2.75

    # The share of cells that are faults before the table is seen, and the most that it may be.
    first_rate: float = 0.02
    most_rate: float = 0.2
    most_category_rate: float = 0.02
    # Rows. So few have not shown all that is sound, so the odds of a fault are halved.
    few_rows: int = 25
    # Spreads. Another row's value is a fault only if it is about this far from the true one.
    least_fault: float = 1.5
    # Spreads. The size of a shift is about log-normal, with this median and this deviation of logs.
    shift: float = 3.0
    shift_range: float = 0.5
    # The share of shifts that land anywhere at all.
    stray_share: float = 0.2
    # The share of slipped decimal points that make a number larger, as a dropped point does.
    slip_up_share: float = 0.8

    # Standard deviations. Slices of one even cloud are 3.5 apart, so groups past this are distinct.
    apart: float = 5.0
    # Rows. A smaller group does not join two others into one population.
    least_group: int = 5
    # The share of the rows that a population needs to be named.
    least_population: float = 0.03

    # A rare kind of row shows in this many flagged cells of a column, and has at most this share of
    # the rows. Three can be alike by chance, and a commoner kind gets a group.
    least_kind: int = 4
    most_kind: float = 0.03
    # Their values agree to this share of their distance from what was expected,
    kind_slack: float = 0.25
    # as do over this share of the rows that lie among them in some other column.
    kind_purity: float = 0.6
    # The log-odds of a cell that such a kind accounts for.
    excused: float = -3.0


@dataclass(frozen=True)
class SeriesTuning:
    """For `ordered=True`. Sizes are in the power view, in which a column's deviation is one."""

    # Rows for each column. With fewer, the rows before and after would be too many more columns.
    rows_per_lag: int = 10
    # The times that a column must cross its median to be taken for a sensor.
    swings: int = 20
    # The log-odds given to the cells of a stretch, which is found by rule: a probability of 0.993.
    log_odds: float = 5.0
    most_stretches: int = 20
    # A column with this share of one value is no sensor that could be offset or burst.
    most_ties: float = 0.2
    # A jump is this many times the upper quartile of the column's steps, and this large.
    jump_steps: float = 5.0
    jump_size: float = 0.7
    # Rows: the longest burst of faults. A longer one can be found as a stretch.
    longest_burst: int = 40

    # Readings. A stuck run is longer than this, than chance gives with this probability,
    least_stuck: int = 10
    false_alarm: float = 1e-6
    # and than this many times the longest run that is left when this many are set aside.
    most_stuck: int = 4

    # Rows that a regression on the other columns needs, and the most noise that it may leave.
    least_rows: int = 200
    most_noise: float = 0.5
    # The series is cut into blocks, and a run of this share of them is left out of a regression.
    blocks: int = 20
    longest_share: float = 0.25
    # A variance that is added to every column, so that twin sensors do not explain only each other.
    ridge: float = 0.01
    # A stretch ends where its residual falls below both of these: times the noise, and a size.
    # Its median residual is at least twice as large.
    edge_noise: float = 2.0
    edge_size: float = 0.4
    # Readings that are clear of that edge.
    least_stretch: int = 30
    # A second stretch in the same rows is an echo if it has under this share of the evidence.
    echo: float = 0.25
    # A stretch is dropped if a quadratic in so many columns accounts for this share of it.
    curved_columns: int = 3
    curved_share: float = 0.4
    # Rows on each side of a stretch's ends, over which a jump in another column is measured.
    step_rows: int = 3
    # A stretch is a drift if its second half is this many times as far out as its first.
    drift_growth: float = 1.3


TUNING, SERIES = Tuning(), SeriesTuning()
