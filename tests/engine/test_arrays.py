"""What every function does with each kind of array: dtypes, layouts, scalars and empties."""

import numpy as np
import pytest
from catalogue import ELEMENTWISE, FUNCTIONS, LOSS_FUNCTIONS, ONE_OF_EACH_KIND, arguments
from cyact._calls.arguments import ForeignArray, checked_array
from drawing import LAYOUTS, normal, parameter_sets, special_values
from support import assert_close, assert_same_bits, parts

import cyact
from cyact import reference
from cyact._spec import all_forms

every_function = pytest.mark.parametrize("name", FUNCTIONS)
every_kind = pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
TWO_INPUTS = [
    "elu_backward",
    "tanh_backward_from_output",
    "gated",
    "softmax_backward",
    "log_softmax_backward",
]


def check(name, *args, scale=4, **kwargs):
    """Compares a call with the reference's, dtype and shape too, and returns its result."""
    result = getattr(cyact, name)(*args, **kwargs)
    assert_close(result, getattr(reference, name)(*args, **kwargs), scale=scale)
    return result


def first_replaced(given, value):
    return [value, *list(given.values())[1:]]


@every_function
def test_float_types_are_kept_and_losses_are_at_least_float32(rng, name, dtype):
    for k, part in enumerate(parts(check(name, **arguments(rng, name, dtype=dtype)))):
        is_widened = name in LOSS_FUNCTIONS or (k > 0 and name != "gated_backward")
        assert part.dtype == (np.promote_types(dtype, np.float32) if is_widened else dtype)


@pytest.mark.parametrize("name", ELEMENTWISE)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"], indirect=True)
def test_half_types_are_rounded_once_from_float32(rng, name, dtype):
    function, given = getattr(cyact, name), arguments(rng, name, dtype=dtype).values()
    in_float32 = parts(function(*(a.astype(np.float32) for a in given)))
    assert_same_bits(function(*given), tuple(part.astype(dtype) for part in in_float32))


@every_kind
def test_integers_bools_and_lists_give_float64(rng, name):
    function, given = getattr(cyact, name), arguments(rng, name)
    for kind in (bool, np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64):
        x = rng.integers(4, size=(3, 5, 38)).astype(kind)
        expected = function(*first_replaced(given, x.astype(np.float64)))
        assert parts(expected)[0].dtype == np.float64
        assert_close(function(*first_replaced(given, x)), expected, scale=1)
        assert_close(function(*(a.tolist() for a in first_replaced(given, x))), expected, scale=1)


@pytest.mark.parametrize(
    "name", [n for n in FUNCTIONS if not n.startswith(("glu", "cross", "kl", "biased"))]
)
def test_scalars_give_numpy_scalars(rng, name):
    given = arguments(rng, name, shape=()).values()
    for convert, expected in [
        (float, np.float64),
        (np.float32, np.float32),
        (np.array, np.float32),
    ]:
        for part in parts(check(name, *map(convert, given))):
            assert type(part) is expected


@pytest.mark.parametrize("form", all_forms(), ids=lambda form: form.name)
def test_a_scalar_gets_the_same_bits_as_in_an_array(rng, form, precision):
    function = getattr(cyact, form.name)
    x = np.append(special_values(precision), normal(rng, 30, precision))
    arrays = [x, rng.permutation(x)][: len(form.arrays)]
    for parameters in parameter_sets(form.parameters):
        alone = [function(*numbers, **parameters) for numbers in zip(*arrays, strict=True)]
        assert_same_bits(np.array(alone), function(*arrays, **parameters))


@pytest.mark.parametrize("x", [2, 2.0, np.float32(2), np.float64(2)], ids=repr)
@pytest.mark.parametrize("grad", [3, 3.0, np.float32(3), np.float64(3)], ids=repr)
def test_two_scalars_are_promoted_as_numpy_does(x, grad):
    result = cyact.relu_backward(x, grad)
    assert (result, result.dtype) == (3, np.result_type(x, grad, 1.0))


@pytest.mark.parametrize("kind", [np.int64, np.uint64])
def test_wide_integers_are_rounded_as_numpy_does(rng, kind):
    limits = np.iinfo(kind)
    x = rng.integers(limits.min, limits.max, 1000, kind) >> rng.integers(0, 64, 1000, kind)
    x[:4] = limits.min, limits.max, 0, 2**53 + 1
    assert_same_bits(cyact.linear(x), x.astype(np.float64))


def test_python_integers_count_as_float64():
    for x in (True, 2, -(2**40), 2**63 + 2**20):
        assert_same_bits(cyact.softplus(x), cyact.softplus(float(x)))


@pytest.mark.parametrize("name", TWO_INPUTS)
@pytest.mark.parametrize(
    ("one", "other", "promoted"),
    [
        ("float32", "float64", "float64"),
        ("float16", "float32", "float32"),
        ("float16", "float64", "float64"),
        ("float32", "int8", "float64"),
        ("float16", "bool", "float64"),
        ("bfloat16", "float32", "float32"),
        ("bfloat16", "float16", "float32"),
    ],
)
def test_two_inputs_are_promoted(rng, name, one, other, promoted):
    if one == "bfloat16":
        pytest.importorskip("ml_dtypes")
    a, b = arguments(rng, name).values()
    assert check(name, a.astype(one), b.astype(other)).dtype == promoted
    assert check(name, a.astype(other), b.astype(one)).dtype == promoted


@pytest.mark.parametrize("name", TWO_INPUTS)
def test_a_python_scalar_takes_the_arrays_dtype(rng, name, dtype):
    x, _ = arguments(rng, name, shape=(5, 4), dtype=dtype).values()
    assert check(name, x, 0.5).dtype == dtype
    assert check(name, x, 2).dtype == dtype
    assert check(name, x, np.float64(0.5)).dtype == np.float64


def test_parameters_targets_and_weights_do_not_change_the_dtype(rng):
    x, doubles = normal(rng, (4, 4), np.float32), rng.random((4, 4))
    results = [
        cyact.leaky_relu(x, np.float64(0.1)),
        cyact.prelu(x, doubles[0]),
        *cyact.prelu_backward(x, x, doubles[0]),
        cyact.softmax(x, temperature=np.float64(2)),
        *cyact.squared_error_and_gradient(x, doubles, sample_weight=doubles),
        *cyact.logistic_loss_and_gradient(x, doubles, positive_weight=doubles[0]),
        *cyact.cross_entropy_and_gradient(x, doubles, class_weight=doubles[0]),
    ]
    assert {result.dtype.name for result in results} == {"float32"}


@pytest.mark.parametrize("name", [n for n in ONE_OF_EACH_KIND if "backward" in n])
def test_grad_is_broadcast_but_never_enlarges_the_result(rng, name):
    given = arguments(rng, name, shape=(3, 1, 6))
    grad = given.pop("grad")
    for smaller in (grad[0], grad[0, 0], grad[..., :1], grad[0, 0, 0]):
        check(name, grad=smaller, **given)
    for larger in (np.stack([grad, grad]), grad.repeat(2, axis=1), grad[None], grad[:2]):
        with pytest.raises(ValueError, match="grad") as error:
            getattr(cyact, name)(grad=larger, **given)
        assert str(larger.shape) in str(error.value)


@every_kind
@pytest.mark.parametrize(
    ("kind", "named"),
    [
        (np.complex64, "complex"),
        (np.longdouble, f"{np.dtype(np.longdouble).name}|long ?double"),
        ("U3", "U3|str|text"),
        (object, "object"),
        ("timedelta64[s]", "timedelta"),
    ],
)
def test_other_dtypes_are_refused_by_name(rng, name, kind, named):
    if kind is np.longdouble and np.dtype(kind).itemsize == 8:
        pytest.skip("long double is float64 here")
    given = arguments(rng, name, shape=(2, 4))
    for argument, value in given.items():
        with pytest.raises(TypeError, match=named) as error:
            getattr(cyact, name)(**given | {argument: np.ones(value.shape, int).astype(kind)})
        error.match(rf"\b{argument}\b")


@every_kind
def test_things_that_are_not_arrays_are_refused_by_name(rng, name):
    sparse = pytest.importorskip("scipy.sparse")
    given = arguments(rng, name, shape=(2, 4))
    for thing, named in [
        (sparse.csr_matrix(np.ones((2, 4))), "csr|sparse"),
        (None, "None"),
        ("1.5", "str|text|U3"),
        (1j, "complex"),
    ]:
        with pytest.raises(TypeError, match=named):
            getattr(cyact, name)(*first_replaced(given, thing))


@every_function
def test_every_layout_gives_the_same_result_and_is_left_unchanged(rng, name, dtype):
    function, given = getattr(cyact, name), list(arguments(rng, name, dtype=dtype).values())
    expected = function(*given)
    for layout in LAYOUTS.values():
        laid_out = [layout(a) for a in given]
        for mixed in (laid_out, [laid_out[0], *given[1:]], [given[0], *laid_out[1:]]):
            if name in ELEMENTWISE:
                assert_same_bits(function(*mixed), expected)
            else:
                assert_close(function(*mixed), expected, scale=4)
        assert all(np.array_equal(*pair) for pair in zip(laid_out, given, strict=True))


@every_kind
def test_read_only_memory_maps(rng, name, tmp_path):
    given = arguments(rng, name)
    for argument, value in given.items():
        np.save(tmp_path / argument, value)
    check(name, **{a: np.load(tmp_path / f"{a}.npy", mmap_mode="r") for a in given})


@every_kind
def test_broadcast_inputs(rng, name):
    given = arguments(rng, name).values()
    check(name, *(np.broadcast_to(a[:1], a.shape) for a in given))
    scale = 300 if name == "layer_norm_backward" else 4  # A constant row's slope is 1 / √eps.
    check(name, *(np.broadcast_to(a[..., :1], a.shape) for a in given), scale=scale)


@pytest.mark.parametrize("name", [n for n in ONE_OF_EACH_KIND if n not in LOSS_FUNCTIONS[::3]])
@pytest.mark.parametrize("layout", ["c", "fortran", "transposed"])
def test_the_result_keeps_the_inputs_axis_order(rng, name, layout, dtype):
    given = [LAYOUTS[layout](a) for a in arguments(rng, name, dtype=dtype).values()]
    options = {"keepdims": True} if name == "logsumexp" else {}
    result = max(parts(getattr(cyact, name)(*given, **options)), key=np.size)
    assert result.transpose(np.argsort(given[0].strides)[::-1]).flags.c_contiguous
    assert not any(np.shares_memory(result, a) for a in given)


@every_function
def test_empty_arrays(rng, name, dtype):
    for shape in [(0, 4), (3, 0, 4), *([] if name.startswith("cross") else [(3, 0), (0,)])]:
        check(name, **arguments(rng, name, shape, dtype))


@every_function
def test_nothing_warns_and_the_floating_point_mode_is_kept(rng, name, dtype):
    given = arguments(rng, name, shape=(30, 38), dtype=dtype)
    for argument in given.keys() - {"target", "alpha"}:
        given[argument] = rng.choice(special_values(dtype), given[argument].shape)
    with np.errstate(all="raise"):
        getattr(cyact, name)(**given)
        getattr(cyact, name)(*map(LAYOUTS["strided"], given.values()))
        assert set(np.geterr().values()) == {"raise"}
    smallest, one = float(np.finfo(np.float64).smallest_subnormal), 1.0
    assert (smallest * 2).hex() == "0x0.0000000000002p-1022", "subnormals are flushed"
    assert one + 1e-20 == one - 1e-20, "rounding is not to nearest"


class Variable:
    """Reads as a masked array, as a netCDF variable does."""

    def __array__(self, dtype=None, copy=None):
        return np.ma.array([1.0, 9e36], mask=[False, True])


def test_a_mask_is_never_dropped():
    with pytest.raises(ForeignArray):
        checked_array(Variable(), "x")
    with pytest.raises(TypeError, match="masked"):
        cyact.relu([[Variable()], [Variable()]])
    hidden = np.ma.array(0, mask=True)
    with pytest.raises(TypeError, match="alpha"):
        cyact.elu(1.0, hidden)
    with pytest.raises(TypeError, match="axis"):
        cyact.softmax([1.0], hidden)
    with pytest.raises(TypeError, match="ignore_index"):
        cyact.cross_entropy([[1.0, 2.0]], [0], ignore_index=hidden)


@pytest.mark.parametrize("name", [n for n in ONE_OF_EACH_KIND if n != "output_gradients"])
def test_more_than_32_dimensions(rng, name):
    given = arguments(rng, name)
    deep = {key: a if key in ("alpha", "bias") else a[(None,) * 40] for key, a in given.items()}
    function = getattr(cyact, name)
    for result, expected in zip(parts(function(**deep)), parts(function(**given)), strict=True):
        assert_close(result.reshape(expected.shape), expected)


@pytest.mark.parametrize("length", [1, 2047, 2048, 4097, 70_001])
def test_every_route_gives_the_same_bits(rng, length, dtype):
    x, grad = normal(rng, (2, length), dtype)
    expected = cyact.gelu_backward(x, grad)
    assert_same_bits(cyact.gelu_backward(x[::-1], grad[::-1])[::-1], expected)
    assert_same_bits(cyact.gelu_backward(x[None, :, None], grad[:, None])[0, :, 0], expected)
    assert_same_bits(cyact.gelu_backward(x[-1], grad[-1]), expected[-1])
