import numpy as np
import pytest
from scipy import stats

from robustmf._engine.mixture import Mixture, evidence


@pytest.mark.parametrize(("dof", "breadth", "dip"), [(20, 4, 0.03), (20, 1.5, 1), (7, 6, 0.4)])
@pytest.mark.parametrize("variance", [1e-4, 0.3])
def test_the_evidence_is_a_density_over_the_inliers(dof, breadth, dip, variance):
    terms = Mixture(0.1, dof, breadth, dip).terms()[1:]
    residuals = np.geomspace(1e-5, 1e5, 600, dtype=np.float32)
    ratios = [evidence(r * r, np.float32(variance), *terms) for r in residuals]
    outliers = np.exp(ratios + stats.t.logpdf(residuals.astype(float), dof, scale=variance**0.5))
    assert 2 * np.trapezoid(outliers, residuals) == pytest.approx(1, abs=2e-3)
