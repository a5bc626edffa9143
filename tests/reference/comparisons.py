"""The comparison methods' equations in plain float64. Matrices are (features, samples)."""

from itertools import product

import numpy as np
from scipy import sparse, stats
from scipy.sparse import csgraph


def nuclear_norm(matrix):
    """Of the matrix without its rows' means."""
    matrix = np.asarray(matrix, float)
    return np.linalg.norm(matrix - matrix.mean(axis=1, keepdims=True), "nuc")


def shrink(matrix, threshold):
    mean = matrix.mean(axis=1, keepdims=True, dtype=float)
    left, values, right = np.linalg.svd(matrix - mean, full_matrices=False)
    return left * np.maximum(values - threshold, 0) @ right + mean


def stable_pursuit(data, sparsity, softness, steps):
    """Minimise over the low-rank and the sparse part in turn."""
    low_rank = np.zeros(data.shape)
    for _ in range(steps):
        reach = sparsity * softness
        low_rank = shrink(
            low_rank + np.nan_to_num(np.clip(data - low_rank, -reach, reach)), softness
        )
    return low_rank


def links(shape, axes):
    """The flat indexes of the two ends of each link of a lattice."""
    index = np.arange(np.prod(shape)).reshape(shape)
    ends = [[np.delete(index, end, axis).ravel() for axis in axes] for end in (-1, 0)]
    return [np.concatenate([[], *end]).astype(int) for end in ends]


def label_value(labels, gain, axes):
    """The gain of each set of cells, a flat row of `labels`, less the links that leave it."""
    first, second = links(gain.shape, axes)
    return labels @ gain.ravel() - (labels[..., first] != labels[..., second]).sum(axis=-1)


def best_value_by_trial(gain, axes):
    return label_value(np.array(list(product((0, 1), repeat=gain.size))), gain, axes).max()


def best_value_by_flow(gain, axes, scale):
    """By SciPy's maximum flow; `gain * scale` must be whole numbers."""
    first, second = links(gain.shape, axes)
    whole, cells = np.rint(gain.ravel() * scale), np.arange(gain.size)
    source, sink = gain.size, gain.size + 1
    tails = np.r_[first, second, np.where(whole > 0, source, cells)]
    heads = np.r_[second, first, np.where(whole > 0, cells, sink)]
    capacity = np.r_[np.full(2 * len(first), scale), abs(whole)].astype(np.int32)
    graph = sparse.csr_array((capacity, (tails, heads)), shape=(sink + 1, sink + 1))
    return (whole[whole > 0].sum() - csgraph.maximum_flow(graph, source, sink).flow_value) / scale


def decolor_energy(data, low_rank, outliers, alpha, beta, gamma):
    """Every axis is linked. A missing cell costs the same under either label."""
    first, second = links(data.shape, (0, 1))
    unlike = np.sum(outliers.ravel()[first] != outliers.ravel()[second])
    cells = np.where(outliers, beta, (data - low_rank.astype(float)) ** 2 / 2)[~np.isnan(data)]
    return cells.sum() + alpha * nuclear_norm(low_rank) + gamma * unlike


def expected_squares(data, samples, features):
    """Each factor is a pair: means (rank, count) and covariances (rank, rank, count)."""
    moments = [spread + mean[:, None] * mean for mean, spread in (features, samples)]
    fitted = features[0].T @ samples[0]
    return data**2 - 2 * data * fitted + np.einsum("abi,abj->ij", *moments)


def variational_bound(data, samples, features, precisions, variances):
    """But for a constant. Component 0 is the mean: 1 for each sample, N(0, 100) for a feature."""
    squares = expected_squares(data, samples, features)
    bound = -np.nansum(squares / variances + np.log(variances)) / 2
    free = (samples[0][1:], samples[1][1:, 1:], precisions), (*features, np.r_[0.01, precisions])
    for mean, covariance, precision in free:
        energy = (mean**2).sum(axis=1) + np.einsum("aai->a", covariance)
        bound += (mean.shape[1] * np.log(precision).sum() - precision @ energy) / 2
        bound += np.linalg.slogdet(covariance.transpose(2, 0, 1))[1].sum() / 2
    return bound


def switch_log_odds(residual, noise, slab, rate):
    on = stats.norm.logpdf(residual, scale=np.sqrt(noise + slab)) + np.log(rate)
    return on - stats.norm.logpdf(residual, scale=np.sqrt(noise)) - np.log(1 - rate)
