"""The Python entry point of the squared error and the logistic loss."""

cimport cython
cimport numpy as cnp

from cyact._calls.arguments cimport (
    as_array, copy_if_overlap, fill_view, loss_dtype, require_broadcast, result_array, same_shape,
    shape_of, size_of, working_precision,
)
from cyact._engine.blocks cimport Kernel
from cyact._calls.map_call cimport run_on_views
from cyact._engine.iterator cimport ArrayView
from cyact._kernels.interface cimport MAX_ARRAYS
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop
from cyact._calls.loss cimport Loss
from cyact._calls.targets cimport ONE, as_logistic_targets, per_sample, same_samples

from cyact._spec import LOSSES, loss_operations

cnp.import_array()


@cython.final
cdef class ElementLossKind:
    """The loops of a loss that cyact._spec declares."""

    def __init__(self, loss):
        self.takes_probabilities = loss.target.holds == "probabilities"
        for form, operation in enumerate(loss_operations(loss)):
            for weighted, name in enumerate((operation.kernel, f"weighted_{operation.kernel}")):
                self.loops[weighted][form][0] = <ElementLoop>find_loop(name, SINGLE)
                self.loops[weighted][form][1] = <ElementLoop>find_loop(name, DOUBLE)


KINDS = {loss.name: ElementLossKind(loss) for loss in LOSSES if loss.target.relation == "same"}
cdef ElementLossKind SQUARED_ERROR = KINDS["squared_error"], LOGISTIC_LOSS = KINDS["logistic_loss"]


@cython.final
@cython.no_gc
cdef class ElementLoss(Loss):
    """A loss with a value for each score."""

    cdef ElementLossKind kind
    cdef cnp.ndarray positive_weight

    cdef int take(
        self, ElementLossKind kind, cnp.ndarray scores, target, sample_weight, positive_weight,
        reduction,
    ) except -1:
        self.choose(reduction)
        self.kind, self.weights, self.positive_weight = kind, ONE, ONE
        self.has_factors = kind.takes_probabilities or sample_weight is not None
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
        if kind.takes_probabilities:
            self.target = as_logistic_targets(self.target, self.weights)
        if not (type(positive_weight) is float and positive_weight == 1):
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

    cdef int copy_overlapping(self, cnp.ndarray gradient) except -1:
        self.target = copy_if_overlap(self.target, gradient, True)
        self.weights = copy_if_overlap(self.weights, gradient, True)
        self.positive_weight = copy_if_overlap(self.positive_weight, gradient, True)
        return 0

    cdef double compute(
        self, cnp.ndarray scores, tuple given, cnp.ndarray losses, cnp.ndarray gradient,
        cnp.ndarray hessian,
    ) except? -1:
        cdef Precision precision = working_precision(scores)
        cdef bint weighted = self.weights is not ONE or self.positive_weight is not ONE
        cdef int form = (gradient is not None) + (hessian is not None)
        cdef int inputs = 4 if weighted else 2, k
        cdef ArrayView[<int>MAX_ARRAYS] views
        fill_view(&views[0], scores)
        for k in range(1, inputs):
            fill_view(&views[k], <cnp.ndarray>given[k - 1])
        first, second = gradient if form == 2 else losses, hessian if form == 2 else gradient
        views[inputs].data = NULL
        if first is not None:
            fill_view(&views[inputs], <cnp.ndarray>first)
        if second is not None:
            fill_view(&views[inputs + 1], <cnp.ndarray>second)
        cdef double scale = self.gradient_scale(precision)
        cdef ElementLoop* loops = self.kind.loops[weighted][form]
        cdef Kernel kernel = Kernel(loops[<int>precision], precision, inputs,
                                    inputs + 1 + (form > 0), &scale)
        cdef bint may_round = precision == SINGLE and views[1].itemsize >= 4
        cdef ElementLoop wide_loop = loops[<int>DOUBLE] if may_round else NULL
        return run_on_views(&kernel, &views[0], &views[0], wide_loop)


cdef Loss new_element_loss(
    ElementLossKind kind, cnp.ndarray scores, target, sample_weight, positive_weight, reduction
):
    cdef ElementLoss loss = ElementLoss.__new__(ElementLoss)
    loss.take(kind, scores, target, sample_weight, positive_weight, reduction)
    return loss


def squared_error(scores, target, sample_weight, reduction, int order, out):
    cdef cnp.ndarray array = as_array(scores, "scores")
    loss = new_element_loss(SQUARED_ERROR, array, target, sample_weight, 1.0, reduction)
    return loss.answer(array, order, out)


def logistic_loss(scores, target, sample_weight, positive_weight, reduction, int order, out):
    cdef cnp.ndarray array = as_array(scores, "scores")
    loss = new_element_loss(LOGISTIC_LOSS, array, target, sample_weight, positive_weight, reduction)
    return loss.answer(array, order, out)
