"""The video model's tuned values.

Lengths are in pixels of the working size, and grey levels are scaled so that the scene's white
is about 255. The labeller's weights were fitted with the values under "Features" and "Noise";
fit them again after changing those.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    # Sizes
    usual_pixels: int = 20_000  # Frames are shrunk by a whole factor to about this size,
    usual_factor: int = 4  # but by no more than this, which keeps an object of 6 x 6,
    most_pixels: int = 480 * 270  # unless they would be larger than this.
    level_range: float = 4.0  # A scene that gets this much brighter or darker is modelled anew.
    # Frames and bytes. The model is refitted after a window, to follow slow change.
    window: tuple[int, int] = 450, 200_000_000
    lone_window: tuple[int, int] = 300, 2_000_000_000  # A named method knows nothing beyond it.
    scene_sample: int = 64  # Frames. A place that is clear a tenth of the time shows in six.
    window_sample: int = 16  # Frames that a refit learns from.

    # Light
    probes: int = 256  # Pixels on which each frame's light is solved.
    probe_share: float = 0.2  # The share of them that must fit: a crowd may hide the rest.
    light_slack: float = 0.03  # Light is right to about this share of a pixel's brightness.
    exposure_spread: float = 0.35  # Prior deviation of a frame's exposure and saturation.
    shading_spread: float = 0.05  # The same of uneven light, and of white balance.
    most_modes: int = 4  # Further ways in which the whole picture may vary.
    mode_margin: float = 5.0  # A mode's variance over the median's; water has many of like size.
    least_mode: float = 0.1  # And over the noise's. A lesser mode is more likely a missed object.

    # Start
    clear_share: float = 0.1  # A place must be clear for this share of the time to be known.
    most_cells: int = 3000  # Frames are compared in cells of 2 x 2, or of 4 x 4 if there are more.
    distinct: float = 4.0  # Pictures differ where they are this many mismatches apart.
    outline_odds: float = 3.0  # A clear outline is as bad as e to this power times the mismatch.
    outline_reach: float = 3.0  # It counts less where each pixel of it encloses more than this.
    patience: float = 50_000.0  # Frames in which a hidden background's claim falls by 1 / e.

    # Noise
    least_noise: float = 0.6  # Grey levels. Rounding and compression leave this much.
    restless_cap: float = 1.5  # The first deviation is at most this many mismatches.
    unknown_noise: float = 8.0  # Grey levels. It is assumed of one frame, and falls with more.
    wide_area: float = 0.25  # Of the picture's side. Few objects are wider; most water is.
    coherence: float = 0.2  # Of a misfit's energy, what is left in means of 8 x 8 if it is a crowd.
    step_share: float = 0.3  # Noise changes in at least all but this share of the frames.
    restless_frames: int = 200  # What has not been at rest for so long may belong to the scene.
    noise_cutoff: float = 4.0  # Deviations. No misfit counts for more in one round.
    remembered_frames: float = 6.0  # The earlier noise counts as this many frames.
    clear_odds: float = -2.5  # A pixel teaches the background only under these log-odds.
    settled: float = 2.0  # Deviations. A fit goes on while a round moves the background further
    unsure_share: float = 0.05  # at this share of the pixels.
    first_rounds: int = 2  # Of labels and fit in turn, in a new scene; a refit takes one.
    most_rounds: int = 3

    # Features
    typical_score: float = 6.0  # Deviations at which a misfit's feature is one half.
    typical_tint: float = 0.06  # The same for colour, as a share of the brightness.
    sensitivity_range: float = 4.0  # Sensitivity 1 multiplies misfits by this, and 0 divides.
    bias: float = 0.8  # Log-odds. Real objects stand out less than generated ones.
    unrest_odds: float = 2.0  # A restless place loses these, since large twigs pass for objects,
    typical_unrest: float = 0.12  # and half of them at this share of the scene's range.
    vivid_odds: float = 3.0  # For a glaring new colour, or large plain objects have holes.
    sensitivity_odds: float = 3.0  # Log-odds that are lost as that factor falls by e,
    keen_odds: float = 25.0  # and that a sure misfit gains as it rises by e.

    # Where to look
    least_score: float = 8.0  # Squared deviations in a busy cell of 4 x 4.
    lone_score: float = 24.0  # The same if no cell beside it is busy.
    least_change: float = 0.025  # Of the scene's range. It adds to the deviation in those scores.
    margin: int = 6  # The network also sees this far around such a cell.

    # Specks
    speck_score: float = 25.0  # Deviations. No sensor's noise goes so far.
    speck_change: float = 20.0  # Grey levels. Nor does a codec's ringing.

    # Outline
    outline_weight: float = 10.0  # Log-odds between the object's colour and the background's.
    outline_limit: float = 4.0  # The working size's log-odds count up to this beside an edge.
    outline_contrast: float = 20.0  # Grey levels. Between closer colours a pixel says little.

    # Camera
    track_points: int = 300  # At each level of the pyramid.
    track_slack: float = 0.25  # Blur and interpolation misplace an edge by about this much.
    least_support: float = 0.35  # A key frame is lost when less of its texture matches.
    firm_support: float = 0.5  # It is found again, or found far away, only with this much.
    steady_support: float = 0.9  # A frame is searched for if its support falls to this share,
    sure_support: float = 0.75  # unless it is above this;
    clear_lead: float = 0.03  # and a new place must have this much more.
    longest_gap: int = 100  # Frames for which a lost key frame is still looked for.
    rigid_frames: int = 6  # Waves change their shape within this many frames; the ground does not.
    least_move: float = 0.4  # A camera that strays less than this stands still.
    jolt: float = 3.0  # A frame that is found this far from the guess gets further steps.
    still_stride: int = 5  # While it does, one frame in so many is located,
    calm_change: float = 3.0  # unless one changes this many times as much as is usual.
    key_distance: float = 0.12  # A view that has moved this share of the picture is a new key.
    largest_canvas: float = 1.7  # Frames' worth of pixels, and the most that a shot may zoom.
    block_match: float = 0.3  # A block matches if its misfit is under this share of its texture.
    least_blocks: float = 0.08  # The share of blocks that must vote for a move or a scene.
    cut_frames: int = 4  # A new picture must last this long, so that a flash is no cut.
    color_ratio: float = 5.0  # Colour that falls or rises this many times is a switch of mode.
    cut_contrast: float = 0.15  # Its change, as a share of the picture's own deviation.

    # Live
    refits: int = 3  # In one history.
    work_per_frame: int = 20  # Passes over a frame that one call may spend on the next fit.

    # Doubt
    unexplained_share: float = 0.9  # A frame with more foreground than this is not explained.
    unsteady: float = 9.0  # Grey levels. A larger usual misfit may drown the picture.
    fewest_frames: int = 5  # A shorter scene cannot tell its objects from its background.


TUNING = Tuning()
