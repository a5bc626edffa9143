"""What the tracker remembers of an object, and what it writes down in each frame."""

import numpy as np

from robustmf._video.objects.blobs import BOX

TRACK = np.dtype(
    [
        ("number", "i4"),
        ("parent", "i4"),  # the track that it came out of, until they have parted; or -1
        *BOX,  # where the object is thought to be, with any part that is hidden
        *[(name, "f4") for name in ("vx", "vy")],  # pixels a second
        ("peak_area", "f4"),  # the largest area of late
        ("sightings", "i4"),  # frames in which it was alone in its blob
        ("frames_unseen", "i4"),  # since the latest of those
        ("seconds_unseen", "f4"),
        ("frames_lost", "i4"),  # since it was in any blob
        ("seconds_lost", "f4"),
        *[(f"seen_{name}", "f4") for name, _ in BOX[:6]],  # its blob at the latest sighting
        *[(name, "f4") for name in ("step_x", "step_y")],  # pixels a frame, up to that
        *[(name, "f4") for name in ("least_x", "most_x", "least_y", "most_y")],  # of its centre
        ("travel", "f4"),  # pixels of new ground that it has covered without jumping
    ]
)

SIGHTING = np.dtype(
    [
        ("frame", "i4"),
        ("track", "i4"),
        *BOX,
        ("travel", "f4"),  # this frame's part of the track's
        ("beside", "i4"),  # its parent, or else a larger track that is near, or else -1
        ("has_parent", "?"),
        ("shared", "i4"),  # a blob with other tracks in it, so that the box is an estimate; or -1
    ]
)
