"""What the losses' Python entry points share.

A Loss is a target and options that have been checked against a shape of scores. It is apart from
the scores themselves so that the output layer can feed those a few samples at a time.
"""

cimport cython
cimport numpy as cnp
from libc.float cimport FLT_MAX
from libc.math cimport NAN

from cyact._calls.arguments cimport (
    as_array, as_real, copy_if_overlap, loss_dtype, new_scalar, result_array, returned,
    working_precision,
)
from cyact._engine.validator cimport check_parameter
from cyact._runtime.isa cimport SINGLE
from cyact._calls.targets cimport ONE, as_weights

from cyact._engine.validator import DOMAINS

cnp.import_array()


@cython.no_gc
cdef class Loss:
    cdef int choose(self, reduction) except -1:
        if not isinstance(reduction, str) or reduction not in ("mean", "sum", "none"):
            raise ValueError(f"reduction must be 'mean', 'sum' or 'none'; got {reduction!r}")
        self.mean, self.unreduced, self.divisor = reduction == "mean", reduction == "none", 1
        return 0

    cdef tuple take_weights(self, value, str name, bint for_mean, bint may_be_negative):
        weights, total = as_weights(value, name, for_mean, may_be_negative)
        self.heaviest = max(self.heaviest, total)
        return weights, total

    cdef double gradient_scale(self, Precision precision) except -1:
        if precision == SINGLE and self.heaviest > FLT_MAX:
            raise ValueError(
                f"the weights add up to {self.heaviest:g}, too much for float32 scores"
            )
        if 0 < self.divisor < (1e-30 if precision == SINGLE else 1e-290):
            raise ValueError(
                f"the weights that count add up to {self.divisor:g}, too little beside the largest "
                "weight for a mean in the scores' precision"
            )
        return self.reduced(1)

    cdef double reduced(self, double total) noexcept:
        return total / self.divisor if self.divisor else 0

    cdef object evaluate(self, cnp.ndarray scores, cnp.ndarray gradient):
        cdef cnp.ndarray losses = self.new_losses(scores) if self.unreduced else None
        cdef double total = self.compute(scores, self.sample_arrays(), losses, gradient, None)
        if self.unreduced:
            return returned(losses, None)
        return new_scalar(self.reduced(total), working_precision(scores))

    cdef object answer(self, cnp.ndarray scores, int order, out):
        # By `order`: the loss, the loss and the gradient, or the gradient and the Hessian.
        if order == 0:
            return self.evaluate(scores, None)
        cdef cnp.ndarray gradient = result_array(out, scores, loss_dtype(scores)), hessian
        if out is not None:
            self.copy_overlapping(gradient)
            scores = copy_if_overlap(scores, gradient, True)
        if order == 1:
            return self.evaluate(scores, gradient), returned(gradient, out)
        hessian = result_array(None, scores, gradient.descr)
        self.compute(scores, self.sample_arrays(), None, gradient, hessian)
        return returned(gradient, None), returned(hessian, None)

    cdef tuple sample_arrays(self):
        # The arrays that may differ from sample to sample. `compute` is given these, or parts.
        return self.target, self.weights

    cdef object counting(self, tuple samples):
        # False for each sample that counts for nothing. It broadcasts to these first axes.
        if self.weights is ONE:
            return True
        return self.weights.any(tuple(range(len(samples), self.weights.ndim)))

    cdef cnp.ndarray new_losses(self, cnp.ndarray scores):
        raise NotImplementedError

    cdef int copy_overlapping(self, cnp.ndarray gradient) except -1:
        raise NotImplementedError

    cdef double compute(
        self, cnp.ndarray scores, tuple given, cnp.ndarray losses, cnp.ndarray gradient,
        cnp.ndarray hessian,
    ) except? -1:
        # Fills the outputs that are not None, and returns the sum if `losses` and `hessian` are.
        raise NotImplementedError

    cdef int condense(
        self, cnp.ndarray block, Py_ssize_t first, tuple given, cnp.ndarray summary, Py_ssize_t k
    ) except -1:
        # Takes what it needs from the kth block of columns, which starts at `first`, and may spoil
        # it. The summary has a column for each block, and one more.
        raise NotImplementedError

    cdef cnp.ndarray losses_from(self, cnp.ndarray summary, tuple given):
        raise NotImplementedError


cdef class LossKind:
    """A loss that cyact._spec declares. Its options come as a tuple, in their declared order."""

    def __init__(self, spec):
        self.has_classes = spec.has_classes
        self.parameters = tuple([(p.name, p.name.encode(), p.default) for p in spec.parameters])
        for k, parameter in enumerate(spec.parameters):
            self.domains[k] = DOMAINS[parameter.domain]

    def run(self, scores, target, tuple options, reduction, int order, out, /):
        cdef cnp.ndarray array = as_array(scores, "scores")
        return self.checked(array, target, options, reduction).answer(array, order, out)

    cdef int read_parameters(self, tuple options, Precision precision, double* values) except -1:
        # They are the last of the options.
        cdef Py_ssize_t first = len(options) - len(self.parameters), k
        for k in range(len(self.parameters)):
            name, encoded, default = <tuple>self.parameters[k]
            if options[first + k] is None and default is None:
                values[k] = NAN
            else:
                values[k] = as_real(options[first + k], <str>name)
                check_parameter(<bytes>encoded, self.domains[k], values[k], 0, precision)
        return 0

    cdef Loss checked(self, cnp.ndarray scores, target, tuple options, reduction):
        raise NotImplementedError
