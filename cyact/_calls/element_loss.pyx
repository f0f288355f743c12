"""The Python entry point of the squared error and the logistic loss."""

cimport cython
cimport numpy as cnp

from cyact._calls.arguments cimport (
    apart_from, as_array, loss_dtype, precision_of, require_broadcast, result_array, same_shape,
    shape_of, size_of,
)
from cyact._engine.maps cimport Kernel
from cyact._calls.map_call cimport run_on_arrays
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop
from cyact._calls.loss cimport Loss
from cyact._calls.targets cimport ONE, as_logistic_targets, per_sample, same_samples
from cyact._kernels.interface cimport ElementLoop

cnp.import_array()

cdef ElementLoop element_loops[2][2][3][2]  # By loss, weighting, form and precision.

for logistic, loss in enumerate(("squared_error", "logistic_loss")):
    for weighted, prefix in enumerate(("", "weighted_")):
        for form, suffix in enumerate(("", "_and_gradient", "_gradient_and_hessian")):
            for precision in SINGLE, DOUBLE:
                element_loops[logistic][weighted][form][precision] = <ElementLoop>find_loop(
                    prefix + loss + suffix, precision
                )


@cython.final
@cython.no_gc
cdef class ElementLoss(Loss):
    """The squared error, or with a positive_weight the logistic loss."""

    cdef bint logistic
    cdef cnp.ndarray positive_weight

    cdef int take(
        self, cnp.ndarray scores, target, sample_weight, positive_weight, reduction, bint logistic
    ) except -1:
        self.choose(reduction)
        self.logistic, self.weights, self.positive_weight = logistic, ONE, ONE
        self.has_factors = logistic or sample_weight is not None
        self.target = as_array(target, "target")
        if not same_shape(self.target, scores):
            shape = shape_of(scores)
            if not same_samples(shape_of(self.target), shape):
                raise ValueError(
                    f"target has shape {shape_of(self.target)}, but scores has shape {shape}. "
                    "They must match, as targets are never broadcast"
                )
            self.target = self.target.reshape(shape)

        cdef double total = size_of(self.target), weight
        if sample_weight is not None:
            weights, weight = self.take_weights(sample_weight, "sample_weight", self.mean, True)
            self.weights = per_sample(weights, shape_of(scores))
            total = weight * (total / size_of(self.weights)) if total else 0
        if self.mean:
            self.divisor = total
        if logistic:
            self.target = as_logistic_targets(self.target, self.weights)
        if logistic and not (type(positive_weight) is float and positive_weight == 1):
            self.take_positive_weight(positive_weight, scores)
        return 0

    cdef int take_positive_weight(self, given, cnp.ndarray scores) except -1:
        cdef cnp.ndarray weights = self.take_weights(given, "positive_weight", False, False)[0]
        if size_of(weights) == 1:  # A number, even for scores with fewer axes.
            self.positive_weight = weights.squeeze() if weights.ndim else weights
            return 0
        require_broadcast(weights, "positive_weight", scores)
        self.positive_weight = weights[(None,) * (scores.ndim - weights.ndim)]
        return 0

    cdef tuple sample_arrays(self):
        return self.target, self.weights, self.positive_weight

    cdef cnp.ndarray new_losses(self, cnp.ndarray scores):
        return result_array(None, scores, loss_dtype(scores))

    cdef int keep_apart_from(self, cnp.ndarray gradient) except -1:
        self.target = apart_from(self.target, gradient, True)
        self.weights = apart_from(self.weights, gradient, True)
        self.positive_weight = apart_from(self.positive_weight, gradient, True)
        return 0

    cdef double compute(
        self, cnp.ndarray scores, tuple given, cnp.ndarray losses, cnp.ndarray gradient,
        cnp.ndarray hessian,
    ) except? -1:
        cdef Precision precision = precision_of(loss_dtype(scores))
        target, weights, positive_weight = given
        cdef bint weighted = weights is not ONE or positive_weight is not ONE
        cdef int form = (gradient is not None) + (hessian is not None)
        first, second = (gradient, hessian) if form == 2 else (losses, gradient)
        cdef tuple arrays = ((scores, target, weights, positive_weight, first, second)
                             if weighted else (scores, target, first, second))
        cdef int inputs = len(arrays) - 2
        cdef double scale = self.gradient_scale(precision)
        cdef ElementLoop* loops = element_loops[self.logistic][weighted][form]
        cdef Kernel kernel = Kernel(loops[<int>precision], precision, inputs,
                                    inputs + 1 + (form > 0), &scale)
        cdef bint may_round = precision == SINGLE and cnp.PyArray_ITEMSIZE(self.target) >= 4
        return run_on_arrays(kernel, arrays, scores, loops[<int>DOUBLE] if may_round else NULL)


cdef Loss new_element_loss(
    cnp.ndarray scores, target, sample_weight, positive_weight, reduction, bint logistic
):
    cdef ElementLoss loss = ElementLoss.__new__(ElementLoss)
    loss.take(scores, target, sample_weight, positive_weight, reduction, logistic)
    return loss


def squared_error(scores, target, sample_weight, reduction, int order, out):
    cdef cnp.ndarray array = as_array(scores, "scores")
    loss = new_element_loss(array, target, sample_weight, None, reduction, False)
    return loss.answer(array, order, out)


def logistic_loss(scores, target, sample_weight, positive_weight, reduction, int order, out):
    cdef cnp.ndarray array = as_array(scores, "scores")
    loss = new_element_loss(array, target, sample_weight, positive_weight, reduction, True)
    return loss.answer(array, order, out)
