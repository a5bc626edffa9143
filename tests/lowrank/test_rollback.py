import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import robustmf
from robustmf._engine.progress import listening
from robustmf.datasets import make_boolean, make_low_rank


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("name", ["RobustPCA", "BRMF", "PCP", "BooleanMF", "BABF"])
def test_an_interrupted_fit_leaves_the_model_as_it_was(name):
    model = getattr(robustmf, name)()
    make = make_boolean if "binarize" in model.get_params() else make_low_rank
    X, other = (make(60, columns, 2, random_state=0).matrix for columns in (30, 40))
    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(other)
    with pytest.raises(NotFittedError):
        model.transform(X)
    wanted = model.fit(X).transform(X)
    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(other)
    assert_array_equal(model.transform(X), wanted)
