import numpy as np

from robustmf._image.restore.patches import paste_patches, patch_distances

CORNERS = np.array([[2, 3], [4, 2], [4, 3]])


def square(values, row, column):
    return values[row : row + 3, column : column + 3]


def test_distances_match_plain_sums():
    grey, trust = np.random.default_rng(0).random((2, 10, 9), np.float32)
    distances = np.zeros((3, 5, 5), np.float32)
    patch_distances(distances, grey, trust, CORNERS, 3)
    for (patch, down, across), found in np.ndenumerate(distances):
        row, column = CORNERS[patch]
        gaps = square(grey, row, column) - square(grey, row + down - 2, column + across - 2)
        np.testing.assert_allclose(found, np.sum(square(trust, row, column) * gaps**2), rtol=1e-5)


def test_pasting_matches_plain_sums():
    patches = np.random.default_rng(0).random((3, 3, 3, 2), np.float32)
    weights = np.float32([1, 2, 4])
    sums, totals = np.zeros((10, 9, 2), np.float32), np.zeros((10, 9), np.float32)
    paste_patches(sums, totals, patches, weights, CORNERS)
    for patch, weight, corner in zip(patches, weights, CORNERS, strict=True):
        square(sums, *corner)[:] -= weight * patch
        square(totals, *corner)[:] -= weight
    np.testing.assert_allclose(sums, 0, atol=1e-6)
    np.testing.assert_array_equal(totals, 0)
