"""No function allocates an array of its input's size, besides its results."""

import re
from pathlib import Path

import numpy as np
import pytest
from catalogue import (
    LOSS_FUNCTIONS,
    LOSSES,
    ONE_OF_EACH_KIND,
    SOFTMAX_FAMILY,
    arguments,
    with_out,
    written,
)
from drawing import LAYOUTS
from support import extra_bytes

import cyact

SHAPE = (120, 100, 250)  # Large enough to tell an array from a thread's tiles.
SIZE = np.prod(SHAPE)
MIB = 2**20


@pytest.fixture(autouse=True)
def _one_thread():
    cyact.set_num_threads(1)  # Each thread has scratch space of its own.


def assert_lean(name, *args, **kwargs):
    """Less than a byte for each entry, so even a full-size bool array would show."""
    assert extra_bytes(getattr(cyact, name), *args, **kwargs) < 0.9 * SIZE


def test_the_probe_sees_a_temporary():
    assert extra_bytes(lambda: np.ones(SIZE, bool).sum()) >= SIZE
    assert extra_bytes(lambda: np.ones(SIZE, bool)) < 1000


def test_the_probe_sees_the_kernels_scratch_space():
    ones = np.ones(2**23, np.float32)
    assert extra_bytes(cyact.squared_error, ones, ones) >= 2048  # A sum for each block.
    for x in (ones[:SIZE].reshape(-1, 10), ones[:SIZE].reshape(-1, 1000)[:, ::2]):
        assert extra_bytes(cyact.softmax, x) >= 4096


def test_no_source_calls_malloc_which_the_probe_would_miss():
    sources = list((Path(__file__).parents[2] / "cyact").rglob("*.p[xy][dx]*"))
    if not sources:
        pytest.skip("needs the sources")
    call = re.compile(r"(?<![\w.])(malloc|calloc|realloc|aligned_alloc|posix_memalign)\(")
    texts = {path.name: path.read_text("utf-8") for path in sources if path.suffix != ".pyd"}
    assert [name for name, text in texts.items() if call.search(text)] == []


@pytest.mark.parametrize("shape", [(2**24,), (4, 2**22), (2**12, 2**12), (2**22, 4)], ids=str)
def test_scratch_space_is_bounded_for_each_thread(shape):
    cyact.set_num_threads(4)
    x = np.zeros(shape, np.float16)
    for axis in range(x.ndim):
        assert extra_bytes(cyact.log_softmax_backward, x, x, axis) <= 4 * 3 * MIB


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_any_axis_order_and_half_precision(rng, name):
    given = arguments(rng, name, SHAPE).values()
    for convert in (np.asarray, LAYOUTS["fortran"], LAYOUTS["transposed"], np.float16):
        assert_lean(name, *map(convert, given))


@pytest.mark.parametrize("name", SOFTMAX_FAMILY + LOSS_FUNCTIONS)
def test_slices_and_integers(rng, name):
    given = arguments(rng, name, SHAPE).values()
    for convert in (LAYOUTS["padded"], LAYOUTS["strided"], np.int16):
        assert_lean(name, *map(convert, given))


@pytest.mark.parametrize("name", with_out(ONE_OF_EACH_KIND))
def test_with_out(rng, name):
    given = list(arguments(rng, name, SHAPE).values())
    result = written(name, *given)
    for out in (result, result.astype(np.float16), result.copy("F")):
        assert_lean(name, *given, out=out)
    if result.shape == SHAPE:
        assert_lean(name, *given, out=given[0])


@pytest.mark.parametrize("name", SOFTMAX_FAMILY)
def test_any_axes_and_masks(rng, name):
    given = arguments(rng, name, SHAPE)
    masks = [None, np.tri(100, 250, dtype=bool), np.ones((120, 1, 250), bool), np.ones(SHAPE, bool)]
    for axis in (0, 1, 2, (0, 2), (1, 2), None):
        for where in masks:
            assert_lean(name, **given, axis=axis, where=where)


@pytest.mark.parametrize("name", LOSS_FUNCTIONS)
def test_targets_and_weights_of_any_dtype(name):
    scores = np.zeros(SHAPE, np.float32)
    options = {}
    if name.startswith("logistic"):
        options = {"positive_weight": np.ones(250)}
    if name.startswith("cross"):
        options = {"class_weight": np.ones(100), "label_smoothing": 0.1, "axis": 1}
    if name.startswith("kl"):
        options = {"axis": 1}
    rows = (120, 250) if options.get("axis") else SHAPE
    for kind in (bool, np.int64, np.float32, np.float64):
        for weight in (None, np.ones(120, kind), np.ones(rows, kind)):
            assert_lean(name, scores, np.zeros(SHAPE, kind), sample_weight=weight, **options)


@pytest.mark.parametrize("kind", [bool, np.int32, np.int64, np.float32])
def test_labels_for_two_classes(kind):
    scores, labels = np.zeros((SIZE // 2, 2), np.float32), np.ones(SIZE // 2, kind)
    assert_lean("cross_entropy_and_gradient", scores, labels)
    assert_lean("cross_entropy", scores, labels, class_weight=[1, 2], sample_weight=labels)


@pytest.mark.parametrize(
    ("samples", "features", "classes"),
    [(8192, 128, 10_000), (1024, 768, 50_257), (81_920, 8, 2000)],
)
def test_output_gradients_never_holds_all_the_scores(samples, features, classes):
    hidden, weights = (np.zeros((n, features), np.float32) for n in (samples, classes))
    labels, bias = np.arange(samples) % classes, np.zeros(classes, np.float32)
    assert extra_bytes(cyact.output_gradients, hidden, weights, labels, bias=bias) <= 96 * MIB


def test_output_gradients_never_converts_all_the_weights():
    hidden, weights = np.zeros((4, 768), np.float16), np.zeros((50_257, 768), np.float16)
    assert extra_bytes(cyact.output_gradients, hidden, weights, [0] * 4) <= 96 * MIB


def test_output_gradients_never_copies_the_whole_batch():
    hidden, weights = np.zeros((20, 4097, 512), np.float32), np.zeros((4, 512), np.float32)
    labels = np.zeros((20, 4097), int)
    assert extra_bytes(cyact.output_gradients, hidden[:, :-1], weights, labels[:, 1:]) <= 96 * MIB


@pytest.mark.parametrize("loss", LOSSES)
def test_output_gradients_never_converts_the_whole_target(loss):
    hidden, weights = np.zeros((4, 2000, 4), np.float32), np.zeros((4, 5000), np.float32).T
    target = np.zeros((4, 2000, 5000), bool)
    assert extra_bytes(cyact.output_gradients, hidden, weights, target, loss=loss) <= 96 * MIB
