"""The Python entry points of the losses that have a value for each row of classes."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport NAN, isnan

from cyact._calls.arguments cimport (
    as_array, as_axis, as_real, attach, attach_per_row, copy_if_overlap, is_integer, loss_dtype,
    same_shape, shape_of, size_of, working_precision,
)
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop
from cyact._calls.loss cimport Loss, LossKind
from cyact._engine.rows cimport start_rows
from cyact._calls.row_call cimport one_per_row, run_on_rows
from cyact._calls.targets cimport (
    ONE, as_known_labels, as_probabilities, count_labels, per_sample, require_logits, same_samples,
    total_of_products, weigh_labels,
)
from cyact._engine.row_job cimport ROW_INDICES, ROW_INPUTS, ROW_OUTPUTS, RowJob
from cyact._kernels.cross_entropy_arguments cimport (
    CLASS_WEIGHTS, CLASSES, GRADIENT_SCALE, HESSIAN, IGNORED, SMOOTHING, SOME_IGNORED, TARGET,
    TEMPERATURE,
)
from cyact._kernels.interface cimport FIRST_OUTPUT, RowKernel

cnp.import_array()

cdef enum:
    HARD
    SOFT
    DIVERGENCE
    LOGSUMEXP

cdef RowKernel[4][2] kernels  # By the above, and by precision.

for number, name in enumerate(
    ("cross_entropy", "soft_cross_entropy", "kl_divergence", "logsumexp")
):
    for precision in SINGLE, DOUBLE:
        kernels[number][precision] = <RowKernel>find_loop(name, precision)


cdef tuple shape_without(cnp.ndarray scores, int axis):
    return shape_of(scores)[:axis] + shape_of(scores)[axis + 1:]


cdef cnp.ndarray reshaped_labels(cnp.ndarray labels, cnp.ndarray scores, int axis):
    cdef tuple given = shape_of(labels), shape = shape_of(scores)
    cdef tuple rows = shape_without(scores, axis)
    if not (given == shape[:axis] + (1,) + shape[axis + 1:] or same_samples(given, rows)):
        raise ValueError(
            f"target has shape {given}, but scores of shape {shape} need labels of shape {rows} "
            f"or probabilities of shape {shape}"
            + ". For binary samples use logistic_loss" * same_samples(given, shape)
        )
    return labels.reshape(rows)


@cython.no_gc
cdef class RowLoss(Loss):
    cdef int axis  # From the end, since the output layer merges the first axes.

    cdef int take_rows(self, cnp.ndarray scores, axis, sample_weight, reduction) except -1:
        # Returns the axis, counted from the front.
        self.choose(reduction)
        if not scores.ndim:
            raise ValueError("scores must have an axis of classes; got a scalar")
        cdef int position = as_axis(axis, scores.ndim)
        self.axis, self.weights = position - scores.ndim, ONE
        if sample_weight is not None:
            rows = shape_without(scores, position)
            weights = self.take_weights(sample_weight, "sample_weight", self.mean, True)[0]
            self.weights = per_sample(weights, rows)
            if shape_of(self.weights) != rows:
                self.weights = np.broadcast_to(self.weights, rows)
        return position

    cdef inline unsigned long long axes(self, cnp.ndarray scores) noexcept:
        return 1ULL << (scores.ndim + self.axis)

    cdef cnp.ndarray new_losses(self, cnp.ndarray scores):
        return one_per_row(scores, self.axes(scores), False, loss_dtype(scores), None)

    cdef int copy_overlapping(self, cnp.ndarray gradient) except -1:
        self.target = copy_if_overlap(self.target, gradient, False)
        self.weights = copy_if_overlap(self.weights, gradient, False)
        return 0

    cdef inline double run(
        self, RowJob* job, cnp.ndarray scores, cnp.ndarray weights, cnp.ndarray losses,
        cnp.ndarray gradient, cnp.ndarray hessian,
    ) except? -1:
        # The job has its kernel and its target.
        cdef Precision precision = job.precision
        cdef unsigned long long axes = self.axes(scores)
        cdef double total = 0
        job.parameters[GRADIENT_SCALE] = self.gradient_scale(precision)
        attach(&job.operands[0], scores, scores.ndim, precision, False)
        if weights is not ONE:
            attach_per_row(&job.operands[<int>ROW_INPUTS], weights, scores, axes, precision, False)
        if gradient is not None:
            attach(&job.operands[<int>FIRST_OUTPUT], gradient, scores.ndim, precision, True)
        if hessian is not None:
            attach(&job.operands[<int>HESSIAN], hessian, scores.ndim, precision, True)
        if losses is not None:
            attach_per_row(&job.operands[<int>ROW_OUTPUTS], losses, scores, axes, precision, True)
        run_on_rows(job, scores, axes, &total if losses is None and hessian is None else NULL)
        return total


@cython.final
@cython.no_gc
cdef class CrossEntropy(RowLoss):
    cdef bint has_labels
    cdef double ignored, smoothing
    cdef cnp.ndarray class_weights  # They broadcast to the scores.

    cdef int take(self, cnp.ndarray scores, target, tuple options, reduction) except -1:
        axis, sample_weight, class_weight, ignore_index, label_smoothing = options
        cdef int position = self.take_rows(scores, axis, sample_weight, reduction)
        self.smoothing = as_real(label_smoothing, "label_smoothing")
        if not 0 <= self.smoothing <= 1:
            raise ValueError(f"label_smoothing must lie in [0, 1]; got {label_smoothing!r}")
        if ignore_index is not None and not is_integer(ignore_index):
            raise TypeError(f"ignore_index must be an integer or None; got {ignore_index!r}")
        self.ignored = NAN if ignore_index is None else as_real(ignore_index, "ignore_index")

        cdef Py_ssize_t classes = scores.shape[position]
        self.class_weights = ONE
        cdef double total = self.take_target(as_array(target, "target"), scores, position)
        if class_weight is not None:
            self.take_class_weights(class_weight, classes)
        cdef bint weighted = sample_weight is not None or class_weight is not None
        self.has_factors = weighted or not self.has_labels or total < size_of(self.target)
        self.condenses = self.has_labels and not self.smoothing
        if self.mean:
            self.divisor = self.total_weight(classes) if weighted else total
        return 0

    cdef double take_target(self, cnp.ndarray target, cnp.ndarray scores, int axis) except -1:
        # Returns the number of rows that count.
        cdef bint fits = target.ndim == scores.ndim - 1
        cdef double rows = 1
        cdef int k
        for k in range(scores.ndim - 1):
            rows *= scores.shape[k + (k >= axis)]
            fits = fits and target.shape[k] == scores.shape[k + (k >= axis)]
        self.has_labels = not same_shape(target, scores) or scores.shape[axis] == 1
        if not self.has_labels:
            self.target = as_probabilities(target, self.weights, axis)
            return rows
        self.target = target if fits else reshaped_labels(target, scores, axis)
        cdef double counted = count_labels(self.target, scores.shape[axis], self.ignored)
        if not isnan(counted):
            return counted
        self.target = as_known_labels(self.target, self.weights, scores.shape[axis], self.ignored)
        return count_labels(self.target, scores.shape[axis], self.ignored)

    cdef int take_class_weights(self, given, Py_ssize_t classes) except -1:
        cdef cnp.ndarray weights = self.take_weights(given, "class_weight", self.mean, False)[0]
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
            return weigh_labels(
                self.target, self.weights, classes, self.ignored, self.label_weights()
            )
        if self.class_weights is ONE:
            return total_of_products((self.weights, ONE, ONE), self.weights)
        weights = self.weights if self.weights is ONE else np.expand_dims(self.weights, self.axis)
        return total_of_products((self.target, weights, self.class_weights), self.target)

    cdef object counting(self, tuple samples):
        weighty = RowLoss.counting(self, samples)
        return weighty & (self.target != np.float64(self.ignored)) if self.has_labels else weighty

    cdef int copy_overlapping(self, cnp.ndarray gradient) except -1:
        self.class_weights = copy_if_overlap(self.class_weights, gradient, False)
        return RowLoss.copy_overlapping(self, gradient)

    cdef double compute(
        self, cnp.ndarray scores, tuple given, cnp.ndarray losses, cnp.ndarray gradient,
        cnp.ndarray hessian,
    ) except? -1:
        cdef cnp.ndarray target = given[0]
        cdef Precision precision = working_precision(scores)
        cdef int ndim = scores.ndim
        cdef bint soft = not self.has_labels or self.smoothing != 0
        cdef RowJob job
        start_rows(&job, kernels[SOFT if soft else HARD][<int>precision], precision)
        job.parameters[CLASSES] = scores.shape[ndim + self.axis]
        job.parameters[IGNORED], job.parameters[SOME_IGNORED] = self.ignored, self.has_factors
        job.parameters[SMOOTHING] = self.smoothing
        if self.has_labels:
            attach_per_row(&job.operands[<int>ROW_INDICES], target, scores, self.axes(scores),
                           DOUBLE, False)
        else:
            attach(&job.operands[TARGET], target, ndim, precision, False)
        if not soft:
            job.table = self.label_weights()
        elif self.class_weights is not ONE:
            attach(&job.operands[CLASS_WEIGHTS], self.class_weights, ndim, precision, False)
        return self.run(&job, scores, given[1], losses, gradient, hessian)

    cdef int condense(
        self, cnp.ndarray block, Py_ssize_t first, tuple given, cnp.ndarray summary, Py_ssize_t k
    ) except -1:
        # The block's classes act as one, whose score is their logsumexp. The label's class stays
        # apart, in the first column, so that a tiny loss keeps its digits.
        cdef Precision precision = working_precision(block)
        cdef RowJob job
        places = given[0].astype(np.int64) - first
        rows = np.flatnonzero((places >= 0) & (places < block.shape[1]))
        summary[rows, 0] = block[rows, places[rows]]
        block[rows, places[rows]] = -np.inf
        start_rows(&job, kernels[<int>LOGSUMEXP][<int>precision], precision)
        totals = np.empty(block.shape[0], block.descr)
        attach(&job.operands[0], block, 2, precision, False)
        attach_per_row(&job.operands[<int>ROW_OUTPUTS], totals, block, 0b10, precision, True)
        run_on_rows(&job, block, 0b10, NULL)
        summary[:, k + 1] = totals
        return 0

    cdef cnp.ndarray losses_from(self, cnp.ndarray summary, tuple given):
        cdef CrossEntropy condensed = CrossEntropy.__new__(CrossEntropy)
        self.gradient_scale(working_precision(summary))  # It refuses extreme weights.
        counts = given[0] != np.float64(self.ignored)
        weights = counts * given[1].astype(np.float64)
        if self.class_weights is not ONE:
            weights *= self.class_weights[np.where(counts, given[0], 0).astype(np.int64)]
        options = -1, weights, None, None, 0.0
        condensed.take(summary, np.zeros(summary.shape[0], np.int64), options, "none")
        return condensed.evaluate(summary, None)


@cython.final
@cython.no_gc
cdef class Divergence(RowLoss):
    cdef double temperature

    cdef int take(self, cnp.ndarray scores, target, tuple options, reduction) except -1:
        cdef int position = self.take_rows(scores, options[0], options[1], reduction), axis
        cdef double rows = 1
        self.target, self.has_factors = as_array(target, "target"), self.weights is not ONE
        if not same_shape(self.target, scores):
            raise ValueError(
                f"target has shape {shape_of(self.target)}, but scores has shape "
                f"{shape_of(scores)}. They must match, as target holds a teacher's raw scores. "
                "For labels use cross_entropy"
            )
        require_logits(self.target, position)
        for axis in range(scores.ndim):
            rows *= 1 if axis == position else scores.shape[axis]
        if self.mean:
            self.divisor = (rows if self.weights is ONE
                            else total_of_products((self.weights, ONE, ONE), self.weights))
        return 0

    cdef double compute(
        self, cnp.ndarray scores, tuple given, cnp.ndarray losses, cnp.ndarray gradient,
        cnp.ndarray hessian,
    ) except? -1:
        # A small divergence lies in the last digits of the target, which must not be rounded.
        cdef Precision precision = max(working_precision(scores), working_precision(self.target))
        cdef RowJob job
        start_rows(&job, kernels[<int>DIVERGENCE][<int>precision], precision)
        job.parameters[TEMPERATURE] = self.temperature
        attach(&job.operands[TARGET], given[0], scores.ndim, precision, False)
        return self.run(&job, scores, given[1], losses, gradient, hessian)


@cython.final
cdef class CrossEntropyKind(LossKind):
    cdef Loss checked(self, cnp.ndarray scores, target, tuple options, reduction):
        cdef CrossEntropy loss = CrossEntropy.__new__(CrossEntropy)
        loss.take(scores, target, options, reduction)
        return loss


@cython.final
cdef class DivergenceKind(LossKind):
    cdef Loss checked(self, cnp.ndarray scores, target, tuple options, reduction):
        cdef Divergence loss = Divergence.__new__(Divergence)
        self.read_parameters(options, working_precision(scores), &loss.temperature)
        loss.take(scores, target, options, reduction)
        return loss
