"""The tracker's tuned values. A size is the longer side of a box."""

from typing import NamedTuple


class Tuning(NamedTuple):
    # Pixels. Smaller blobs are noise.
    smallest_blob: int = 4
    # Of a frame's blobs, the largest are followed; matching takes time in the square of this.
    most_blobs: int = 1000

    # Sizes a frame: how far an object whose speed is not yet known is looked for.
    first_reach: float = 6.0
    # Share of the way that an object has gone unseen: how far out its predicted place may be.
    drift: float = 0.25
    # What a fit is worth to a track that was lost, and to one seen only once; others come first.
    lost_worth: float = 0.7
    new_worth: float = 0.1
    # Sizes. What has travelled this far is followed into another's blob.
    proof: float = 0.5
    # Share of a track's recent area. A smaller blob is what the object left behind.
    remnant: float = 0.1
    # Share of a box that must lie in another for it to be hidden there.
    covered: float = 0.5
    # Objects in one blob may have this many times its area between them.
    crowding: float = 2.5

    # Shares of the error that are corrected in a frame. A box shrinks slowly, so that it
    # remembers the part of an object that is behind something.
    velocity_gain: float = 0.2
    merged_velocity_gain: float = 0.05
    growing_gain: float = 0.5
    shrinking_gain: float = 0.12
    peak_decay: float = 0.03
    # A hidden object is waited for until both have passed; one in another's blob, for longer.
    patience_seconds: float = 1.0
    patience_frames: int = 15
    merged_patience_factor: int = 10

    # Frames on each side of a meeting that tell an object's speed and shape.
    hindsight: int = 8
    # The usual change in a velocity, as a share of the speed, after one frame.
    turning: float = 0.04
    # The usual change in the log of a width, height or area, beyond the object's own unrest.
    shape_noise: float = 0.03
    # In such usual changes: what the tracker's own choice is worth.
    first_impression: float = 1.0
    # Before two objects part, both are in their blob while it has this share of the smaller's area
    # on top of the larger's.
    showing: float = 0.25

    # Sizes. A centre whose step changes by more than this has jumped, as a clock's digits do.
    jump: float = 0.25
    # Sizes. A smaller step is none: many recorders store each picture several times.
    rest: float = 0.02
    # Share of the frame. Something this large is an object even if it goes nowhere.
    large: float = 0.02
    # A track is a speck unless seen in this many frames, with this many pixels in all of them.
    fewest_frames: int = 5
    fewest_pixels: int = 200
    # Sizes of the older. A track that begins this near to another may be a piece of it.
    touching: float = 0.1
    # Sizes of the larger. A track that stays this near to it for this share of its life, and has
    # less than this share of its area or goes back into it, is its shadow or its limb.
    near: float = 0.35
    mostly: float = 0.85
    part_area: float = 0.33
    # A place where small things change without going anywhere is a fixture, such as a clock, once
    # it is marked for this share of the frames or for this many frames.
    fixture_share: float = 0.25
    fixture_frames: int = 250
    # Heights of a fixture. Still things this far to its left or right are its date or its hours.
    line_length: int = 16


TUNING = Tuning()
