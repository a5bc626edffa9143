import numpy as np
import pytest

from robustmf import BRMF, MBRMF
from robustmf.datasets import make_video


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("model", "n_frames"), [(BRMF, 12), (MBRMF, 12), (MBRMF, 100)])
def test_a_video_gives_the_cpus_results(quick_gpu, model, n_frames):
    X = make_video(n_frames, 5, 6, random_state=0).frames.reshape(n_frames, -1)
    settings = {"grid": (5, 6, 3), "n_warmup": 2, "n_draws": 2, "n_chains": 1}
    expected, found = (model(device=device, **settings).fit(X) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(found.low_rank_, expected.low_rank_, atol=0.05)
    np.testing.assert_array_equal(found.outlier_mask_, expected.outlier_mask_)
    new, wanted = (fit.decompose(X[:3]).outlier_score for fit in (found, expected))
    np.testing.assert_allclose(new, wanted, atol=0.05)
