import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from robustmf import metrics


def test_mask_score_matches_scikit_learn_on_the_chosen_cells():
    found, truth, where = np.random.default_rng(0).random((3, 4, 20, 30)) < 0.4
    score = metrics.mask_score(found * np.uint8(255), truth, where)
    expected = precision_recall_fscore_support(truth[where], found[where], average="binary")
    assert (score.precision, score.recall, score.f) == pytest.approx(expected[:3])
    assert metrics.MaskScore.pooled(list(map(metrics.mask_score, found, truth, where))) == score


def test_empty_masks():
    nothing, something = np.zeros(4, bool), np.ones(4, bool)
    assert metrics.f_measure(nothing, nothing) == 1
    assert metrics.f_measure(nothing, something) == metrics.f_measure(something, nothing) == 0


def test_errors_do_not_wrap_in_unsigned_types():
    truth, estimate = np.uint8([[30, 40]]), np.uint8([[27, 44]])
    assert metrics.relative_error(estimate, truth) == pytest.approx(0.1)
    assert metrics.rmse(estimate, truth) == pytest.approx(12.5**0.5)
    assert metrics.psnr(estimate, truth) == pytest.approx(10 * np.log10(255**2 / 12.5))
    assert metrics.psnr(estimate, truth / 1) == pytest.approx(10 * np.log10(10**2 / 12.5))
    assert metrics.psnr(truth, truth) == np.inf


def test_shapes_must_match():
    with pytest.raises(ValueError, match=r"\(2, 1\).*\(2,\)"):
        metrics.rmse(np.zeros((2, 1)), np.zeros(2))
