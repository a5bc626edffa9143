"""The tuned values of BooleanMF. A nat is a unit of natural log-probability."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # What counts as a pattern.

    # Nats that it must earn beyond the cost of naming its rows and columns. Under the model, chance
    # alone earns t nats with probability below exp(-t). A tiny matrix has few
    # nats to earn, and is charged at most one for every so many cells.
    penalty: float = 8.0
    cells_per_nat: float = 20.0
    # Evidence taken at one mode falls short of the sum over the nearby ones, the more so the more
    # both sides are in doubt. This share of the geometric mean of the two sides' naming costs is
    # given back for that, up to so many nats. With more, blocks of noise begin to pass.
    rebate: float = 0.3
    most_rebate: float = 60.0
    # While a given number of patterns is not reached, naming may cost this share plus these nats.
    # The fee keeps out the small blocks that noise makes.
    lenient_price: float = 0.65
    lenient_fee: float = 20.0
    # Ones that a member must hold. With fewer, two columns at half strength pass for a pattern
    # though they only say "one or the other".
    min_ones: int = 2
    # A block over more than this share of the rows describes its columns, so it is background.
    most_rows: float = 0.9

    # Where candidates start.

    # Singular vectors of the residuals; sixteen doubles fill the vector registers of one pass.
    rank: int = 16
    # The fewest and most power steps towards them, and the listed cells that all may read.
    spectral_steps: tuple[int, int] = (3, 8)
    spectral_cells: float = 5e6
    # The share of the last eigenvalue that is taken from all of them as noise.
    noise_floor: float = 0.9
    # The share of a vector's largest entry below which a line starts with no weight.
    start_cut: float = 0.3
    # Shares of the highest score below which a power step gives a line no weight. The low one
    # reaches all of a faint pattern, and the high one keeps patterns of equal strength apart.
    low_cut: float = 0.25
    high_cut: float = 0.4
    # The most power steps, and the change in the weights, as a share of their sum, that ends them.
    power_steps: int = 16
    power_tolerance: float = 0.07
    # The most mean-field steps, and the rise in evidence, as a share of it, that ends them.
    refining_steps: int = 8
    refining_tolerance: float = 0.15
    # Lines of fewer ones than this are too short to grow a pattern from, so pairs are tried too.
    longest_basket: int = 24
    # The most meetings of two items that are counted; larger data is sampled.
    most_pairs: float = 1e7
    # A pair must meet this many times as often as expected, or no row is likely to be a member.
    least_lift: float = 1.5

    # Which candidates are tried. A candidate's merit is its gain over its cost.

    # Failures in a row that end a search along singular vectors, and one among pairs.
    patience: int = 6
    pair_patience: int = 12
    # Merit at which a candidate may yet earn its cost, once the bias has made room for it.
    promising: float = 0.5
    # How many such candidates are tried together when none earns its cost outright.
    long_shots: int = 2
    # A candidate below this share of the best merit waits until the bias has been refitted.
    batch_merit: float = 0.1
    # The share of the way to their mean that biases are moved, to show what they have absorbed.
    flattening: float = 0.7
    # Past this many listed cells, trials are dear and patterns are seldom marginal. The search is
    # then half as patient, and takes no long shots.
    ample_cells: float = 2e6

    # The other moves.

    # Patterns are merged if their rows or their columns have this Jaccard index.
    merge_likeness: float = 0.4
    # A pattern is dropped on trial if its evidence is below this many times its cost.
    drop_evidence: float = 3.0
    # Patterns, or pairs of them, that one turn of each of these moves looks at.
    tries: int = 2

    # When to stop.

    # A rise of this many nats, or of this many times the root of the evidence, is not progress.
    least_rise: float = 5.0
    least_relative_rise: float = 0.05
    # Nor is a move that gains less than this share of what the average pattern has gained.
    least_progress: float = 0.06
    # The most sweeps that one trial gets.
    most_sweeps: int = 30
    # The longer side is searched on a sample of this many lines, or this many for each line of the
    # shorter side, if it has over twice as many. Only rare patterns need the rest.
    sample_lines: int = 25_000
    sample_lines_each: int = 100

    # After the search.

    # The listed cells that the Gibbs draws may read in all, and that the resamples may hold.
    draw_cells: float = 2.5e6
    resample_cells: float = 1e6
    # The draws overrule the search on a membership only if its probability is this far from a
    # half, so that toss-ups do not follow the seed.
    toss_up: float = 0.2
    # The most resamples, and the most sweeps that each gets.
    resamples: int = 8
    resample_sweeps: int = 3
    # A new row gets these sweeps to a mode, and then these Gibbs draws, unless its memberships are
    # all this near to 0 or 1.
    greedy_sweeps: int = 4
    sampled_sweeps: int = 12
    sure: float = 1e-3


TUNING = Tuning()
