"""The Python entry points of the losses.

A Loss is a target and options that have been checked against a shape of scores. It is apart from
the scores themselves so that the output layer can feed those a few samples at a time.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport NAN

from cyact._core.arguments cimport (
    apart_from, as_array, as_axes, as_real, attach, attach_per_row, float_dtype, precision_of,
    result_array, returned, shape_of, working_dtype,
)
from cyact._core.elements cimport Kernel
from cyact._core.elementwise cimport run_on_arrays
from cyact._core.isa cimport DOUBLE, SINGLE, Precision, find_loop
from cyact._core.rows cimport start_rows
from cyact._core.rowwise cimport one_per_row, run_on_rows
from cyact._core.targets cimport (
    as_weights, check_logistic_targets, check_probabilities, count_labels, per_sample, same_samples,
    total_of_products, weigh_labels,
)
from cyact._core.tiles cimport LABELS, ROW_RESULTS, ROW_WEIGHTS, WEIGHED, RowJob
from cyact._loops.interface cimport (
    FILTER, FIRST, GRADIENT_SCALE, HESSIAN, RESULT, SECOND, TARGET_FLOOR, TARGET_SCALE, ElementLoop,
    RowLoops,
)

cdef extern from "numpy/arrayobject.h":
    object scalar_from "PyArray_Scalar"(void* data, cnp.dtype dtype, void* base)

cnp.import_array()

cdef cnp.ndarray ONE = np.ones((), np.float32)
cdef const RowLoops* cross_entropy_loops[2][2]  # By whether the target is dense, and by precision.
cdef ElementLoop element_loops[2][2][3][2]  # By loss, weighting, form and precision.

for precision in SINGLE, DOUBLE:
    for dense, kind in enumerate(("labels", "targets")):
        cross_entropy_loops[dense][precision] = <RowLoops*>find_loop(
            f"cross_entropy_of_{kind}", precision
        )
    for logistic, loss in enumerate(("squared_error", "logistic_loss")):
        for weighted, prefix in enumerate(("", "weighted_")):
            for form, suffix in enumerate(("", "_and_gradient", "_gradient_and_hessian")):
                element_loops[logistic][weighted][form][precision] = <ElementLoop>find_loop(
                    prefix + loss + suffix, precision
                )


cdef inline cnp.dtype loss_dtype(cnp.ndarray scores):
    # Never half precision, in which a mean's gradient underflows.
    return working_dtype(precision_of(float_dtype(scores)))


cdef class Loss:
    cdef cnp.ndarray target
    cdef cnp.ndarray weights  # They broadcast to the unreduced loss.
    cdef bint mean, unreduced
    cdef readonly double divisor  # The total weight for a mean, else 1.

    cdef int choose(self, reduction) except -1:
        if not isinstance(reduction, str) or reduction not in ("mean", "sum", "none"):
            raise ValueError(f"reduction must be 'mean', 'sum' or 'none'; got {reduction!r}")
        self.mean, self.unreduced, self.divisor = reduction == "mean", reduction == "none", 1
        return 0

    cdef cnp.ndarray new_losses(self, cnp.ndarray scores):
        raise NotImplementedError

    cdef double compute(
        self, cnp.ndarray scores, cnp.ndarray target, cnp.ndarray weights, cnp.ndarray losses,
        cnp.ndarray gradient, cnp.ndarray hessian, double scale,
    ) except? -1:
        # Fills the outputs that are not None, and returns the sum if `losses` is None.
        raise NotImplementedError

    cdef object evaluate(self, cnp.ndarray scores, cnp.ndarray gradient):
        cdef cnp.ndarray losses = self.new_losses(scores) if self.unreduced else None
        cdef double total = self.compute(scores, self.target, self.weights, losses, gradient, None,
                                         1 / self.divisor if self.divisor else 0)
        if self.unreduced:
            return returned(losses, None)
        total = total / self.divisor if self.divisor else 0
        cdef cnp.dtype dtype = loss_dtype(scores)
        cdef float single = <float>total
        return scalar_from(<void*>&single if precision_of(dtype) == SINGLE else &total, dtype, NULL)

    def value(self, cnp.ndarray scores):
        return self.evaluate(scores, None)

    def value_and_gradient(self, cnp.ndarray scores, out):
        cdef cnp.ndarray gradient = result_array(out, scores, loss_dtype(scores))
        if out is not None:
            self.keep_apart_from(gradient)
            scores = apart_from(scores, gradient, True)
        return self.evaluate(scores, gradient), returned(gradient, out)

    def gradient_and_hessian(self, cnp.ndarray scores):
        cdef cnp.ndarray gradient = result_array(None, scores, loss_dtype(scores))
        cdef cnp.ndarray hessian = result_array(None, scores, loss_dtype(scores))
        self.compute(scores, self.target, self.weights, None, gradient, hessian, 1)
        return returned(gradient, None), returned(hessian, None)

    def flatten_samples(self, tuple samples):
        """Merge the leading axes, whose shape is `samples`, into one."""
        count = np.prod(samples, dtype=int)
        rest = shape_of(self.target)[len(samples):]
        self.target = self.target.reshape(count, *rest)
        if self.weights.ndim:
            rest = shape_of(self.weights)[len(samples):]
            self.weights = np.broadcast_to(self.weights, samples + rest).reshape(count, *rest)

    def turn_into_gradient(self, cnp.ndarray scores, Py_ssize_t start, double scale):
        """Overwrite the scores of the samples from `start` on. Returns their losses or their sum."""
        cdef cnp.ndarray target = self.target, weights = self.weights
        cdef cnp.ndarray losses = self.new_losses(scores) if self.unreduced else None
        if scores.shape[0] != target.shape[0]:
            target = target[start:start + scores.shape[0]]
            weights = weights[start:start + scores.shape[0]] if weights.ndim else weights
        total = self.compute(scores, target, weights, losses, scores, None, scale)
        return losses if self.unreduced else total

    cdef int keep_apart_from(self, cnp.ndarray gradient) except -1:
        raise NotImplementedError


@cython.final
cdef class ElementLoss(Loss):
    """The squared error, or with a positive_weight the logistic loss."""

    cdef bint logistic
    cdef cnp.ndarray positive_weight

    def __init__(self, tuple shape, target, sample_weight, positive_weight, reduction, bint logistic):
        self.choose(reduction)
        self.logistic, self.weights, self.positive_weight = logistic, ONE, ONE
        self.target = as_array(target, "target")
        if shape_of(self.target) != shape:
            if not same_samples(shape_of(self.target), shape):
                raise ValueError(
                    f"target has shape {shape_of(self.target)}, but scores has shape {shape}. "
                    "They must match, as targets are never broadcast"
                )
            self.target = self.target.reshape(shape)
        if logistic:
            check_logistic_targets(self.target)
        if logistic and not (type(positive_weight) is float and positive_weight == 1):
            self.positive_weight = as_weights(positive_weight, "positive_weight", False)[0]
            columns = shape[len(shape) - 1] if len(shape) > 1 else 1
            if shape_of(self.positive_weight) not in ((), (1,), (columns,)):
                raise ValueError(
                    f"positive_weight has shape {shape_of(self.positive_weight)}, but must be a "
                    f"scalar or have one weight for each column of scores, of shape {shape}"
                )
            self.positive_weight = self.positive_weight.squeeze()

        cdef double total = cnp.PyArray_SIZE(self.target), weight
        if sample_weight is not None:
            weights, weight = as_weights(sample_weight, "sample_weight", self.mean)
            self.weights = per_sample(weights, shape)
            total = weight * (total / cnp.PyArray_SIZE(self.weights)) if total else 0
        if self.mean:
            self.divisor = total

    cdef cnp.ndarray new_losses(self, cnp.ndarray scores):
        return result_array(None, scores, loss_dtype(scores))

    cdef int keep_apart_from(self, cnp.ndarray gradient) except -1:
        self.target = apart_from(self.target, gradient, True)
        self.weights = apart_from(self.weights, gradient, True)
        self.positive_weight = apart_from(self.positive_weight, gradient, True)
        return 0

    cdef double compute(
        self, cnp.ndarray scores, cnp.ndarray target, cnp.ndarray weights, cnp.ndarray losses,
        cnp.ndarray gradient, cnp.ndarray hessian, double scale,
    ) except? -1:
        cdef Precision precision = precision_of(loss_dtype(scores))
        cdef bint weighted = weights is not ONE or self.positive_weight is not ONE
        cdef int form = (gradient is not None) + (hessian is not None)
        cdef list arrays = [scores, target]
        if weighted:
            arrays += [weights, self.positive_weight]
        cdef int inputs = len(arrays)
        arrays += [gradient, hessian] if form == 2 else [losses, gradient] if form else [losses]
        cdef ElementLoop loop = element_loops[self.logistic][weighted][form][<int>precision]
        return run_on_arrays(Kernel(loop, precision, inputs, len(arrays), &scale), arrays, scores)


@cython.final
cdef class CrossEntropy(Loss):
    cdef int axis
    cdef bint has_labels
    cdef double ignored, smoothing
    cdef cnp.ndarray class_weights  # They broadcast to the scores.

    def __init__(
        self, tuple shape, target, axis, sample_weight, class_weight, ignore_index, label_smoothing,
        reduction,
    ):
        self.choose(reduction)
        cdef int ndim = len(shape)
        if not ndim:
            raise ValueError("scores must have an axis of classes; got a scalar")
        if axis is None or isinstance(axis, (tuple, list)):
            raise TypeError(f"axis must be one integer, the axis of the classes; got {axis!r}")
        as_axes(axis, ndim)
        cdef int position = (<int>axis + ndim) % ndim
        self.axis = position - ndim  # From the end, which flatten_samples leaves alone.
        self.smoothing = as_real(label_smoothing, "label_smoothing")
        if not 0 <= self.smoothing <= 1:
            raise ValueError(f"label_smoothing must lie in [0, 1]; got {label_smoothing!r}")
        if ignore_index is not None and not isinstance(ignore_index, (int, np.integer)):
            raise TypeError(f"ignore_index must be an integer or None; got {ignore_index!r}")
        self.ignored = NAN if ignore_index is None else ignore_index

        cdef Py_ssize_t classes = shape[position]
        cdef tuple rows = shape[:position] + shape[position + 1:]
        cdef double total = self.take_target(as_array(target, "target"), shape, rows, position)
        self.weights = self.class_weights = ONE
        if sample_weight is not None:
            self.weights = per_sample(as_weights(sample_weight, "sample_weight", self.mean)[0], rows)
            if shape_of(self.weights) != rows:
                self.weights = np.broadcast_to(self.weights, rows)
        if class_weight is not None:
            self.take_class_weights(class_weight, classes)
        if self.mean:
            weighted = sample_weight is not None or class_weight is not None
            self.divisor = self.total_weight(classes) if weighted else total

    cdef double take_target(self, cnp.ndarray target, tuple shape, tuple rows, int axis) except -1:
        # Returns the number of rows that count.
        cdef tuple given = shape_of(target)
        cdef double count = 1
        self.has_labels = given != shape or shape[axis] == 1
        if not self.has_labels:
            check_probabilities(target)
            self.target = target
            for length in rows:
                count *= length
            return count
        if given != rows:
            if not (given == shape[:axis] + (1,) + shape[axis + 1:] or same_samples(given, rows)):
                raise ValueError(
                    f"target has shape {given}, but scores of shape {shape} need labels of shape "
                    f"{rows} or probabilities of shape {shape}"
                    + (". For binary samples use logistic_loss" if same_samples(given, shape) else "")
                )
            target = target.reshape(rows)
        self.target = target
        return count_labels(target, shape[axis], self.ignored)

    cdef int take_class_weights(self, given, Py_ssize_t classes) except -1:
        cdef cnp.ndarray weights = as_weights(given, "class_weight", self.mean)[0]
        if shape_of(weights) != (classes,):
            raise ValueError(
                f"class_weight has shape {shape_of(weights)}, but needs one weight for each class, "
                f"shape {(classes,)}"
            )
        if self.has_labels:  # They are looked up by label.
            weights = cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
        self.class_weights = weights.reshape((classes,) + (1,) * (-1 - self.axis))
        return 0

    cdef const double* label_weights(self) noexcept:
        return NULL if self.class_weights is ONE else <double*>self.class_weights.data

    cdef double total_weight(self, Py_ssize_t classes) except? -1:
        if self.has_labels:
            return weigh_labels(self.target, self.weights, classes, self.ignored, self.label_weights())
        if self.class_weights is ONE:
            return total_of_products([self.weights, ONE, ONE], self.weights, DOUBLE)
        weights = self.weights if self.weights is ONE else np.expand_dims(self.weights, self.axis)
        return total_of_products([self.target, weights, self.class_weights], self.target,
                                 precision_of(loss_dtype(self.target)))

    cdef cnp.ndarray new_losses(self, cnp.ndarray scores):
        return one_per_row(scores, 1ULL << (scores.ndim + self.axis), False, loss_dtype(scores), None)

    cdef int keep_apart_from(self, cnp.ndarray gradient) except -1:
        self.target = apart_from(self.target, gradient, False)
        self.weights = apart_from(self.weights, gradient, False)
        self.class_weights = apart_from(self.class_weights, gradient, False)
        return 0

    cdef double compute(
        self, cnp.ndarray scores, cnp.ndarray target, cnp.ndarray weights, cnp.ndarray losses,
        cnp.ndarray gradient, cnp.ndarray hessian, double scale,
    ) except? -1:
        cdef Precision precision = precision_of(loss_dtype(scores))
        cdef int ndim = scores.ndim
        cdef unsigned long long axes = 1ULL << (ndim + self.axis)
        cdef bint dense = not self.has_labels or self.smoothing != 0
        cdef double total
        cdef RowJob job
        start_rows(&job, cross_entropy_loops[dense][<int>precision], precision)
        job.settings[<int>GRADIENT_SCALE], job.ignored_label = scale, self.ignored
        attach(&job.operands[<int>FIRST], scores, ndim, precision, False)
        attach_per_row(&job.operands[<int>ROW_WEIGHTS], weights, scores, axes, precision, False)
        if self.has_labels:
            attach_per_row(&job.operands[<int>LABELS], target, scores, axes, DOUBLE, False)
        else:
            attach(&job.operands[<int>SECOND], target, ndim, precision, False)
        if dense and (self.smoothing or self.class_weights is not ONE):
            job.filtering = WEIGHED
            job.settings[<int>TARGET_SCALE] = 1 - self.smoothing
            job.settings[<int>TARGET_FLOOR] = self.smoothing / scores.shape[ndim + self.axis]
            attach(&job.operands[<int>FILTER], self.class_weights, ndim, precision, False)
        elif not dense:
            job.label_weights = self.label_weights()
        if gradient is not None:
            attach(&job.operands[<int>RESULT], gradient, ndim, precision, True)
        if hessian is not None:
            attach(&job.operands[<int>HESSIAN], hessian, ndim, precision, True)
        if losses is not None:
            attach_per_row(&job.operands[<int>ROW_RESULTS], losses, scores, axes, precision, True)
        run_on_rows(&job, scores, axes, &total)
        return total


def loss_dtype_of(cnp.ndarray first, cnp.ndarray second):
    """The working precision for two arrays together."""
    return working_dtype(<Precision>(precision_of(loss_dtype(first)) | precision_of(loss_dtype(second))))
