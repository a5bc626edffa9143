"""The tuned values of `PRMF`."""


class Tuning:
    # The floor on |residual| in the weights starts at the noise's deviation, which keeps the fit
    # from sticking to the cells that it happens to pass through. It falls by this factor a sweep,
    # down to this many standard units.
    cooling, least_floor = 0.5, 1e-4
    # For new rows the floor is this share of the noise's deviation.
    new_row_floor = 0.05
    # The automatic penalty over the spectral norm of random signs. At 1 it would be near PCP's,
    # with its bias; near 0, spare components fit outliers.
    penalty_share = 0.4
    # A stream is fitted whole, again at each call, until it has this many rows, and two for each
    # component that was asked for. As many values settle the units of a feature that starts late.
    first_rows = 50
