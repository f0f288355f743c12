import zlib

import numpy as np
import pytest

import cyact

pytest.register_assert_rewrite("support")


@pytest.fixture
def rng(request):
    """Seeded by the test's name: each case draws its own data, and the same on every run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(params=["float32", "float64", "float16", "bfloat16"])
def dtype(request):
    """Each float type in turn."""
    if request.param == "bfloat16":
        pytest.importorskip("ml_dtypes")
    return np.dtype(request.param)


@pytest.fixture(params=["float32", "float64"])
def precision(request):
    """Each of the two types that cyact computes in."""
    return np.dtype(request.param)


@pytest.fixture(autouse=True)
def _restore_thread_count():
    threads = cyact.get_num_threads()
    yield
    cyact.set_num_threads(threads)
