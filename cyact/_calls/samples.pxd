cimport numpy as cnp

from cyact._calls.loss cimport Loss

cdef Loss checked_loss(name, tuple shape, cnp.dtype dtype, target, reduction, dict given)
cdef cnp.ndarray rows_of(cnp.ndarray array, tuple samples, Py_ssize_t start, Py_ssize_t count)
cdef cnp.ndarray rows_at(cnp.ndarray array, tuple samples, index)
cdef Py_ssize_t copied_bytes(Loss loss, tuple samples, bint gathers) except -1


cdef inline cnp.ndarray part(cnp.ndarray array, Py_ssize_t start, Py_ssize_t count):
    return array if count >= array.shape[0] and not start else array[start:start + count]
