cimport numpy as cnp

cdef cnp.ndarray ONE  # Stands for weights that were not given.

cdef bint same_samples(tuple shape, tuple other) except -1
cdef double total_within(cnp.ndarray values, double low, double high) except? -1
cdef bint all_within(cnp.ndarray values, double low, double high) except -1
cdef double total_of_products(tuple factors, cnp.ndarray full) except? -1
cdef cnp.ndarray as_logistic_targets(cnp.ndarray target, cnp.ndarray weights)
cdef cnp.ndarray as_counts(cnp.ndarray target, cnp.ndarray weights)
cdef int require_logits(cnp.ndarray target, int axis) except -1
cdef cnp.ndarray as_probabilities(cnp.ndarray target, cnp.ndarray row_weights, int axis)
cdef double count_labels(cnp.ndarray labels, Py_ssize_t classes, double ignored) except? -1
cdef cnp.ndarray as_known_labels(
    cnp.ndarray labels, cnp.ndarray weights, Py_ssize_t classes, double ignored
)
cdef double weigh_labels(
    cnp.ndarray labels, cnp.ndarray weights, Py_ssize_t classes, double ignored,
    const double* class_weights,
) except? -1
cdef tuple as_weights(value, str name, bint for_mean, bint may_be_negative)
cdef cnp.ndarray per_sample(cnp.ndarray weights, tuple shape)
