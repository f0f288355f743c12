"""The Python entry point of the losses that have a value for each score."""

from numbers import Real

cimport cython
cimport numpy as cnp

from cyact._calls.arguments cimport (
    as_array, copy_if_overlap, fill_view, loss_dtype, require_broadcast, result_array, same_shape,
    shape_of, size_of, working_precision,
)
from cyact._engine.blocks cimport Kernel
from cyact._calls.map_call cimport run_on_views
from cyact._engine.iterator cimport ArrayView
from cyact._kernels.interface cimport MAX_ARRAYS, MAX_PARAMETERS, ElementLoop
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop
from cyact._calls.loss cimport Loss, LossKind
from cyact._calls.targets cimport ONE, as_counts, as_logistic_targets, per_sample, same_samples

from cyact._spec import Operand, loss_operations

cnp.import_array()


@cython.final
cdef class ElementLossKind(LossKind):
    """The loops of an element-wise loss."""

    cdef ElementLoop loops[2][2][3][2]  # By generality, weighting, form and precision.
    cdef bint takes_probabilities, takes_counts
    cdef str operand  # The name of the array that its math takes as an option, or None.
    cdef Py_ssize_t specialised  # The place of the option that is, or 0.
    cdef double usual  # Its default.

    def __init__(self, spec):
        super().__init__(spec)
        self.takes_probabilities = spec.target.holds == "probabilities"
        self.takes_counts = spec.target.holds == "counts"
        if spec.specialised:
            self.specialised = spec.options.index(spec.specialised)
            self.usual = spec.specialised.default
        for option in spec.options[1:]:
            if isinstance(option, Operand):
                self.operand = option.name
        for form, operation in enumerate(loss_operations(spec)):
            for general in range(1 + bool(spec.specialised)):
                for weighted in range(2):
                    name = "weighted_" * weighted + "general_" * general + operation.kernel
                    self.loops[general][weighted][form][0] = <ElementLoop>find_loop(name, SINGLE)
                    self.loops[general][weighted][form][1] = <ElementLoop>find_loop(name, DOUBLE)

    cdef Loss checked(self, cnp.ndarray scores, target, tuple options, reduction):
        cdef ElementLoss loss = ElementLoss.__new__(ElementLoss)
        loss.choose(reduction)
        loss.kind, loss.weights, loss.operand = self, ONE, ONE
        if self.parameters:
            self.read_parameters(options, working_precision(scores), &loss.parameters[1])
        loss.take_target(scores, target, options[0])
        if self.specialised:
            value = options[self.specialised]
            loss.general = (<double>value != self.usual if type(value) is float
                            else not (isinstance(value, Real) and value == self.usual))
        if self.operand is not None and (loss.general or not self.specialised):
            loss.take_operand(options[1], scores)
        return loss


@cython.final
@cython.no_gc
cdef class ElementLoss(Loss):
    cdef ElementLossKind kind
    cdef cnp.ndarray operand
    cdef bint general
    cdef double parameters[<int>MAX_PARAMETERS]  # The gradient's scale, and then the loss's own.

    cdef int take_target(self, cnp.ndarray scores, target, sample_weight) except -1:
        self.has_factors = self.kind.takes_probabilities or sample_weight is not None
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
        if self.kind.takes_probabilities:
            self.target = as_logistic_targets(self.target, self.weights)
        elif self.kind.takes_counts:
            self.target = as_counts(self.target, self.weights)
        return 0

    cdef int take_operand(self, given, cnp.ndarray scores) except -1:
        cdef cnp.ndarray weights = self.take_weights(given, self.kind.operand, False, False)[0]
        if size_of(weights) == 1:  # A number, even for scores with fewer axes.
            self.operand = weights.squeeze() if weights.ndim else weights
            return 0
        require_broadcast(weights, self.kind.operand, scores)
        self.operand = weights[(None,) * (scores.ndim - weights.ndim)]
        return 0

    cdef tuple sample_arrays(self):
        return self.target, self.operand, self.weights

    cdef cnp.ndarray new_losses(self, cnp.ndarray scores):
        return result_array(None, scores, loss_dtype(scores))

    cdef int copy_overlapping(self, cnp.ndarray gradient) except -1:
        self.target = copy_if_overlap(self.target, gradient, True)
        self.weights = copy_if_overlap(self.weights, gradient, True)
        self.operand = copy_if_overlap(self.operand, gradient, True)
        return 0

    cdef double compute(
        self, cnp.ndarray scores, tuple given, cnp.ndarray losses, cnp.ndarray gradient,
        cnp.ndarray hessian,
    ) except? -1:
        cdef Precision precision = working_precision(scores)
        cdef bint weighted = self.weights is not ONE
        cdef int form = (gradient is not None) + (hessian is not None), inputs = 1
        cdef ArrayView[<int>MAX_ARRAYS] views
        fill_view(&views[0], scores)
        for array in given:
            if array is not ONE:
                fill_view(&views[inputs], <cnp.ndarray>array)
                inputs += 1
        first, second = gradient if form == 2 else losses, hessian if form == 2 else gradient
        views[inputs].data = NULL
        if first is not None:
            fill_view(&views[inputs], <cnp.ndarray>first)
        if second is not None:
            fill_view(&views[inputs + 1], <cnp.ndarray>second)
        self.parameters[0] = self.gradient_scale(precision)
        cdef ElementLoop* loops = self.kind.loops[<int>self.general][<int>weighted][form]
        cdef Kernel kernel = Kernel(loops[<int>precision], precision, inputs,
                                    inputs + 1 + (form > 0), &self.parameters[0])
        cdef bint may_round = precision == SINGLE and views[1].itemsize >= 4
        cdef ElementLoop wide_loop = loops[<int>DOUBLE] if may_round else NULL
        return run_on_views(&kernel, &views[0], &views[0], wide_loop)
