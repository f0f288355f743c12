cimport numpy as cnp

from cyact._calls.loss cimport Loss

cdef Loss checked_loss(name, tuple samples, Py_ssize_t outputs, target, reduction, dict given)
cdef cnp.ndarray rows_of(cnp.ndarray array, tuple samples, Py_ssize_t start, Py_ssize_t count)
cdef Py_ssize_t copied_bytes(Loss loss, tuple samples) except -1


cdef inline cnp.ndarray part(cnp.ndarray array, Py_ssize_t start, Py_ssize_t count):
    return array if count >= array.shape[0] and not start else array[start:start + count]
