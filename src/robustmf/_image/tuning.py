"""The tuned values for pictures. A level is a share of the range from black to white."""

from typing import NamedTuple


class MarksTuning(NamedTuple):
    """Finding text and scratches. A change to the first three calls for new weights."""

    # Levels: half a step of 8 bits, within which a colour is the ink itself.
    exact: float = 0.002
    # Levels: how far JPEG moves the middle of a stroke from its ink.
    near: float = 0.05
    # Levels: a mark nearer than this to what lies behind it can hardly be seen.
    visible: float = 0.15
    # More exact colours than this are a palette.
    most_inks: int = 16
    # Pixels: about one letter. Fewer are as likely a glint.
    few: int = 35
    # Pixels: shorter marks are dots, which cannot show that an ink is drawn: they may be stars.
    shortest: int = 5
    # Nor can a word with this share of its ground perfectly flat, as no camera leaves it.
    flat_ground: float = 0.5
    # Log-odds that so many pixels must reach before an ink is removed. The least at which no
    # sound picture of a set apart from the fit was changed; higher loses real text quickly.
    sure: float = 4.5
    # Log-odds from which an ink that is left alone is shown as doubtful.
    doubtful: float = -1.0
    # Log-odds from which a mark goes, once its ink is known to be drawn.
    likely: float = -1.5
    # Pixels: the network knows pictures with about this shorter side best, so suspect marks in one
    # twice as large or more are judged again in a smaller copy.
    usual_side: int = 400
    # Times the error of a smooth guess that an edge pixel must have moved toward the ink.
    edge_errors: float = 1.7


class SpecksTuning(NamedTuple):
    """Finding salt and pepper, and impulses."""

    # Levels: a lens blurs, so a real detail does not jump this far from the cells all round it.
    jump: float = 0.25
    # Levels: a cell this far from the darkest or lightest value still shows a speck.
    faint: float = 0.05
    # Share of the steps between sound cells that may be jumps. A photograph of grass has 0.05.
    grain: float = 0.1
    # Pixels: the side of the square in which a cell's company is counted.
    window: int = 5
    # Shares of the picture below which stuck cells, and impulses, could be glints.
    least_stuck: float = 1e-4
    least_impulses: float = 3e-4
    # Squared relative spread of the rate between rows, columns or blocks that noise may show.
    unevenness: float = 0.25
    # In pure black and white, a higher rate of lone cells than this is dithering.
    dither: float = 0.1
    # Share of impulses that must go the rarer way. Stars and dust all go one way.
    rarer_way: float = 0.03


class FillTuning(NamedTuple):
    """Filling holes from similar patches."""

    # Pixels: a patch spans a stroke and sound cells on both sides of it.
    side: int = 7
    # Patches: enough to span the variations of a texture, few enough to be alike.
    group: int = 24
    # Pixels: how far similar patches are sought, and the step between the patches that are filled.
    reach: int = 8
    stride: int = 3
    # One pass for each offset of that grid.
    passes: int = 3
    # A patch departs from its group's span by this variance for each member, in levels squared,
    # plus this share of the group's own spread.
    noise: float = 3e-5
    misfit: float = 0.1
    # How much a guessed pixel counts when patches are compared; a sound one counts 1.
    trust_in_guess: float = 0.1


class StackTuning(NamedTuple):
    """Separating aligned pictures."""

    # A matte object under any distant light lies near nine dimensions (Basri and Jacobs, 2003).
    # More components than that, or than a sixth of the pictures, would learn the shadows.
    highest_rank: int = 9
    pictures_per_component: int = 6
    # The lights are fitted on copies of at most so many pixels, each and in all, for speed.
    working_pixels: int = 100_000
    working_cells: int = 8_000_000
    # Share of the contrast: a step of 8 bits, below which noise is never taken to be.
    noise_floor: float = 0.004
    # Deviations of noise: the fit stops when a sweep moves it by less.
    tolerance: float = 0.05
    # The share of a picture that must be explained. It is high while lights are still being added,
    # or the lit side of a mostly dark face would be set aside before its light is found.
    explained: float = 0.5
    explained_early: float = 0.85


MARKS, SPECKS, FILL, STACK = MarksTuning(), SpecksTuning(), FillTuning(), StackTuning()
