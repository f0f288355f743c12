"""Checks the losses' targets and weights in a compiled pass. NumPy then finds the culprit."""

import numpy as np

cimport numpy as cnp
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport isnan
from libc.stdint cimport int64_t

from cyact._calls.arguments cimport (
    as_array, fill_view, format_of, is_dense, shape_of, size_of, working_precision,
)
from cyact._engine.blocks cimport Kernel
from cyact._calls.map_call cimport run_on_arrays
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop
from cyact._calls.teachers cimport refuse_probabilities, total_slack
from cyact._engine.iterator cimport FLOAT64, FORMATS, MAX_AXES, ArrayView
from cyact._engine.validator cimport REAL, broadcasts_to, domain_range, probability_slack, promote
from cyact._kernels.interface cimport CountLabels, ElementLoop, Labelling

cnp.import_array()

ONE = np.ones((), np.float32)
cdef ElementLoop[2] within = [
    <ElementLoop>find_loop("within", SINGLE), <ElementLoop>find_loop("within", DOUBLE)
]
cdef ElementLoop[2] strays = [
    <ElementLoop>find_loop("strays", SINGLE), <ElementLoop>find_loop("strays", DOUBLE)
]
cdef ElementLoop product = <ElementLoop>find_loop("product", DOUBLE)
cdef ElementLoop counted_labels = <ElementLoop>find_loop("labels", DOUBLE)
cdef CountLabels count_int64 = <CountLabels>find_loop("count_labels", SINGLE)
cdef ElementLoop label_weights = <ElementLoop>find_loop("label_weights", DOUBLE)


cdef bint same_samples(tuple shape, tuple other) except -1:
    # A column and a vector are the same samples.
    return (shape == other or len(shape) == 1 and other == shape + (1,)
            or len(other) == 1 and shape == other + (1,))


cdef double check_bounds(
    const ElementLoop* loops, cnp.ndarray values, double low, double high
) except? -1:
    cdef Precision precision = working_precision(values)
    cdef double largest = FLT_MAX if precision == SINGLE else DBL_MAX
    cdef double[2] bounds = [max(low, -largest), min(high, largest)]
    cdef Kernel kernel = Kernel(loops[<int>precision], precision, 1, 2, &bounds[0])
    return run_on_arrays(kernel, (values, None), values)


cdef double total_within(cnp.ndarray values, double low, double high) except? -1:
    # The sum of the magnitudes, or NaN if any value is outside the bounds.
    return check_bounds(within, values, low, high)


cdef bint all_within(cnp.ndarray values, double low, double high) except -1:
    # Faster, for bounds that take in 0. Only finite values pass.
    return cnp.PyArray_ISBOOL(values) or not isnan(check_bounds(strays, values, low, high))


cdef double total_of_products(tuple factors, cnp.ndarray full) except? -1:
    return run_on_arrays(Kernel(product, DOUBLE, 3, 4, NULL), factors + (None,), full)


cdef str first_fault(cnp.ndarray array, is_fine):
    # The first value that is not fine, and where it is.
    with np.errstate(invalid="ignore"):
        position = np.unravel_index(np.argmin(is_fine(array.astype(np.float64))), shape_of(array))
    value = array[position].item()
    shown = int(value) if float(value).is_integer() and abs(value) < 1e15 else value
    position = tuple([int(i) for i in position])
    if not position:
        return f"{shown}"
    return f"{shown} at index {position[0] if array.ndim == 1 else position}"


cdef bint within_unit(cnp.ndarray target) except -1:
    cdef double slack = probability_slack(format_of(target.descr))
    return all_within(target, -slack, 1 + slack)


cdef int refuse_outside_unit(cnp.ndarray target, str hint) except -1:
    slack = probability_slack(format_of(target.descr))
    fault = first_fault(target, lambda values: (values >= -slack) & (values <= 1 + slack))
    raise ValueError(f"target must lie in [0, 1], but holds {fault}{hint}")


cdef cnp.ndarray zeroed(cnp.ndarray target, where):
    return np.where(where, np.zeros((), target.descr), target)


cdef cnp.ndarray as_logistic_targets(cnp.ndarray target, cnp.ndarray weights):
    if within_unit(target):
        return target
    target = zeroed(target, weights == 0)  # A target with no weight may hold anything.
    if not within_unit(target):
        signs = np.all((np.abs(target) == 1) | (weights == 0))
        refuse_outside_unit(
            target, ". These look like ±1 labels: pass `target > 0`" if signs else ""
        )
    return target


cdef cnp.ndarray as_counts(cnp.ndarray target, cnp.ndarray weights):
    if all_within(target, 0, DBL_MAX):
        return target
    target = zeroed(target, weights == 0)
    if not all_within(target, 0, DBL_MAX):
        fault = first_fault(target, lambda values: (values >= 0) & np.isfinite(values))
        raise ValueError(f"target must be finite and not negative, but holds {fault}")
    return target


cdef int require_logits(cnp.ndarray target, int axis) except -1:
    # One row is enough to clear raw scores.
    cdef double slack = total_slack(format_of(target.descr))
    if not size_of(target):
        return 0
    first = target[(0,) * axis + (slice(None),) + (0,) * (target.ndim - axis - 1)]
    if (within_unit(first) and abs(total_within(first, -2, 2) - 1) <= slack and within_unit(target)
            and np.all(np.abs(target.sum(axis, np.float64) - 1) <= slack)):
        refuse_probabilities()
    return 0


cdef cnp.ndarray as_probabilities(cnp.ndarray target, cnp.ndarray row_weights, int axis):
    cdef bint fine = within_unit(target)
    if not fine and row_weights is not ONE:  # A row with no weight may hold anything.
        target = zeroed(target, np.expand_dims(row_weights == 0, axis))
        fine = within_unit(target)
    if not fine:
        refuse_outside_unit(target, (
            ". With the shape of scores it means probabilities, but these look like labels, which "
            "must leave out the class axis"
        ) if np.all(np.isfinite(target) & (np.round(target) == target)) else "")
    cdef double total = total_within(target, -2, 2) if target.ndim == 1 else 0
    if total > 1.01:
        raise ValueError(
            f"scores and target both have shape {shape_of(target)}, which means one sample's "
            f"classes, but target adds up to {total:g}. For binary samples use logistic_loss"
        )
    return target


cdef double count_labels(cnp.ndarray labels, Py_ssize_t classes, double ignored) except? -1:
    # How many are not ignored, or NaN if one is no class.
    cdef double[2] parameters = [classes, ignored]
    cdef Py_ssize_t n = size_of(labels)
    if is_dense(labels, cnp.NPY_INT64) and n < 1 << 20 and abs(ignored) < 1e15:
        return count_int64(<int64_t*>labels.data, n, classes, <int64_t>ignored)
    return run_on_arrays(  # On all threads, and without the GIL.
        Kernel(counted_labels, DOUBLE, 1, 2, &parameters[0]), (labels, None), labels
    )


cdef cnp.ndarray as_known_labels(
    cnp.ndarray labels, cnp.ndarray weights, Py_ssize_t classes, double ignored
):
    # For labels that count_labels refused. Only a missing one with no weight is excused.
    labels = zeroed(labels, (labels != labels) & (weights == 0))
    if isnan(count_labels(labels, classes, ignored)):
        refuse_labels(labels, classes, ignored)
    return labels


cdef int refuse_labels(cnp.ndarray labels, classes, ignored) except -1:
    fault = first_fault(labels, lambda values: (values == ignored) | (
        (values >= 0) & (values < classes) & (np.floor(values) == values)
    ))
    raise ValueError(
        f"target holds the label {fault}, but with {classes} class{'es' * (classes != 1)} a label "
        f"must be a whole number in [0, {classes}), or ignore_index"
        + (". For one score a sample, as in binary data, use logistic_loss" if classes == 1 else "")
    )


cdef double weigh_labels(
    cnp.ndarray labels, cnp.ndarray weights, Py_ssize_t classes, double ignored,
    const double* class_weights,
) except? -1:
    cdef Labelling labelling = Labelling(classes, ignored, class_weights)
    return run_on_arrays(
        Kernel(label_weights, DOUBLE, 2, 3, <double*>&labelling), (labels, weights, None), labels
    )


cdef tuple as_weights(value, str name, bint for_mean, bint may_be_negative):
    # The array, and the sum of its magnitudes. For a mean, extreme weights are scaled into range.
    cdef cnp.ndarray weights = as_array(value, name)
    cdef double total = total_within(weights, -DBL_MAX if may_be_negative and not for_mean else 0,
                                     DBL_MAX)
    if isnan(total):
        refuse_weights(weights, name, may_be_negative)
    if for_mean and not 1e-12 < total < 1e15 and weights.any():
        with np.errstate(under="ignore"):
            return as_weights(weights / np.float64(weights.max()), name, False, False)
    return weights, total


cdef int refuse_weights(cnp.ndarray weights, str name, bint may_be_negative) except -1:
    if isnan(total_within(weights, -DBL_MAX, DBL_MAX)):
        raise ValueError(f"{name} must be finite, but holds {first_fault(weights, np.isfinite)}")
    fault = first_fault(weights, lambda values: values >= 0)
    raise ValueError(
        f"{name} must not be negative{' for a mean' * may_be_negative}, but holds {fault}"
        + '. A mean divides by the total weight; reduction="sum" takes any sign' * may_be_negative
    )


cdef cnp.ndarray per_sample(cnp.ndarray weights, tuple shape):
    # Sample weights with the axes of `shape`, that of the unreduced loss. They lie along the first.
    cdef tuple given = shape_of(weights)
    cdef Py_ssize_t[<int>MAX_AXES] lengths
    if given == shape:
        return weights
    if len(given) < len(shape):
        weights = weights.reshape(given + (1,) * (len(shape) - len(given)))
    elif same_samples(given, shape):
        weights = weights.reshape(shape)
    for axis, length in enumerate(shape):
        lengths[axis] = length
    cdef ArrayView view
    fill_view(&view, weights)
    if not broadcasts_to(&view, <int>len(shape), lengths):
        raise ValueError(
            f"sample_weight has shape {given}, which does not broadcast to the shape of the "
            f"losses, {shape}" + ", along its first axes" * (len(given) < len(shape))
        )
    return weights


def require_finite(cnp.ndarray values, str name, cnp.dtype dtype):
    """Refuse values that are not finite in the precision that this dtype is computed in."""
    cdef Precision precision = DOUBLE if promote(FORMATS, format_of(dtype)) == FLOAT64 else SINGLE
    largest = domain_range(REAL, precision)[1]
    if isnan(total_within(values, -largest, largest)):
        fault = first_fault(values, lambda given: abs(given) <= largest)
        raise ValueError(f"{name} must be finite in the working precision, but holds {fault}")
