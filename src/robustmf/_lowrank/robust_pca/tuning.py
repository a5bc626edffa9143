"""The tuned values of `RobustPCA`. Variances and distances are in standard units."""


class Tuning:
    # The inliers' degrees of freedom: near enough to Gaussian to lose nothing, yet forgiving.
    inlier_dof = 20.0
    # The outlier rate starts at this share and falls by at most this factor a sweep. From below,
    # the first, wide noise would hide outliers for good.
    first_rate, rate_fall = 0.3, 0.6
    # From this rate on, outliers are taken to have any size. Rarer ones are taken to be gross, and
    # their density at zero dips, down to this share.
    common_rate, deepest_dip = 0.12, 0.03
    # The log-odds that a cell gains when all of its neighbours on the grid are outliers.
    field_strength = 8.0

    # The typical feature's noise counts as this many cells in each feature's estimate.
    pooled_cells = 2.0
    # No noise variance is below the first, nor below the second share of their mean: float32
    # normal equations cannot mix features that differ by much more.
    least_noise, least_share_of_mean = 1e-7, 1e-3
    # A feature whose share of outliers is this high, or the overall rate's and this margin if that
    # is still under a half, has fitted its noise to a few tied values or to one end of its range.
    crowded_share, crowded_margin = 0.45, 0.15
    # Its variance then grows by this factor a sweep. It goes on to the feature's whole spread, up
    # to this variance, while its share is this far above twice the overall rate.
    widening, widest, cleared_margin = 3.0, 9.0, 0.03

    # A sample's noise factor excuses residuals up to this many times the usual variance. Beyond
    # that the sample fits nowhere, and its cells are outliers.
    most_excused = 9.0
    # Few samples have coordinates with a mean square above this.
    usual_square = 8.0
    # Above the first share of outliers a sample's factor grows, until it settles at the second.
    doubted_share, settled_share = 0.4, 0.55
    # The degrees of freedom of the factors' prior: the first, and the bounds on the learned ones.
    first_sample_dof, sample_dof_range = 12.0, (4.0, 60.0)

    # The product of a component's signal-to-noise ratios on its two sides is 1 where it emerges
    # from the noise's spectrum, and 5 or 6 where it starts to raise the evidence.
    support = 5.0
    # On a very long matrix any misfit of the noise is significant. So a component must also add
    # this share of one cell's noise variance to each vector of the long side.
    least_effect = 0.5
    # Below this share, a component that a given rank keeps has died.
    dead_effect = 0.01
    # Components are sought when a sweep moves the fit by under this many noise deviations, or
    # after this many sweeps; and again if the noise variance falls to this share.
    settling_change, search_interval, quieter = 0.1, 8, 0.7

    # Sweeps that a fit waits for doubted samples. Those that fit nowhere never settle.
    patience = 15
    # Far from low rank, labels can flip for ever. Once patience is spent, steps shrink by this.
    damping = 0.85
    # A fit that only starts another model stops at this `tol`, or after this many sweeps.
    loose_tol, loose_sweeps = 0.2, 30
    # A wide patch of outliers comes to light slowly, after the rest of the fit has settled.
    loose_tol_with_grid = 0.02

    # At the start, trust in a cell halves at this many deviations from the fit.
    first_reach = 2.5
    # The head start pays off, and is safe, only with this many observed cells along the short
    # side, and this share of all cells.
    head_start_cells, head_start_density = 100, 0.4
    # It takes only components this many times the noise's largest squared singular value: it
    # keeps the noise along them whole, and tempers the rest.
    head_start_margin = 2.5
    # It leaves to the sweeps a direction with this share of its square in one row. That may be the
    # row's own noise, which nothing tells from a component once it has become one.
    most_from_one_row = 0.3
    # Directions that it follows beyond those, and the most passes that it makes.
    spare_directions, head_start_passes = 8, 16

    # For a new row the noise variance falls by this factor a round, and then holds for so many.
    cooling, settling_rounds = 0.15, 5
