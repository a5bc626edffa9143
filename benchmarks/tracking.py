"""Identity F1 of `find_objects` on generated masks of ten objects that cross.

    uv run python benchmarks/tracking.py

The tracker was tuned on seeds 0 to 39, so these are others.
"""

import sys
from pathlib import Path

import numpy as np

from robustmf import find_objects

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from moving_masks import crossing, identity_f1

for rough in (False, True):
    scores, merged = [], []
    for seed in range(1000, 1040):
        masks, centres = crossing(seed, rough=rough)
        table = find_objects(masks, np.arange(len(masks)) / 25)
        scores.append(identity_f1(table, centres))
        merged.append(table["merged"].mean())
    print(
        f"{'rough' if rough else 'clean'} masks: mean {np.mean(scores):.3f}, median "
        f"{np.median(scores):.3f}, worst {min(scores):.3f}; {np.mean(merged):.0%} merged"
    )
