"""The output layer: matrix products around a loss, a few samples at a time."""

from contextvars import Context

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from cyact._calls.arguments cimport (
    as_array, is_dense, new_array, new_scalar, precision_of, result_array, shape_of, size_of,
    stored_format, working_dtype,
)
from cyact._calls.columns cimport add_to_rows, add_up_rows
from cyact._engine.iterator cimport FLOAT64, FORMATS, Format
from cyact._engine.validator cimport promote
from cyact._runtime.isa cimport DOUBLE, SINGLE
from cyact._calls.loss cimport Loss
from cyact._calls.samples cimport checked_loss, copied_bytes, part, rows_at, rows_of
from cyact._calls.targets cimport all_within

cdef extern from "numpy/arrayobject.h":
    object dot "PyArray_MatrixProduct2"(object left, object right, cnp.ndarray out)
    object transposed "PyArray_Transpose"(cnp.ndarray array, void* order)

cnp.import_array()

cdef enum:
    CHUNK_BYTES = 70 << 20  # The most that one chunk of samples holds.
    CHUNK_SAMPLES = 2048  # Enough for a chunk's products to dwarf its passes over the weights.
    BLOCK_BYTES = 4 << 20  # Narrow layers fill this much, and weights go in blocks of this size.
    BLOCK_CLASSES = 2048
    SMALL = 4096
    GROUP_SAMPLES = 256
    COPY_COST = 16  # Gathering a number takes about as long as this many multiplications.
    SEARCH_COST = 1 << 20  # Finding the samples that count takes as long as this many.

# In this context NumPy gives no warnings. It is entered ten times faster than np.errstate.
cdef object QUIET = Context()
QUIET.run(np.seterr, all="ignore")


cdef cnp.ndarray product(cnp.ndarray left, cnp.ndarray right, cnp.ndarray out):
    # np.dot starts sooner than np.matmul, but clears its output first.
    if size_of(out) < SMALL and cnp.PyArray_IS_C_CONTIGUOUS(out):
        return <cnp.ndarray>dot(left, right, out)
    return np.matmul(left, right, out)


cdef inline cnp.ndarray flipped(cnp.ndarray matrix):
    return <cnp.ndarray>transposed(matrix, NULL)


cdef cnp.ndarray matrix(Py_ssize_t rows, Py_ssize_t columns, cnp.dtype dtype):
    cdef Py_ssize_t[2] shape = [rows, columns]
    return new_array(2, shape, dtype)


cdef int put_product(cnp.ndarray left, cnp.ndarray right, cnp.ndarray total, bint adds) except -1:
    # A block at a time. NumPy cannot add to a product's output, and each of OpenBLAS's threads
    # would pack up to 32 MiB of a tall one's factor. The blocks cut the longer side, which keeps
    # them fit for BLAS.
    cdef Py_ssize_t rows = total.shape[0], columns = total.shape[1], start = 0
    cdef Py_ssize_t size = max(2 * BLOCK_BYTES // max(min(rows, columns) * total.itemsize, 1), 1)
    cdef cnp.ndarray memory
    if not adds:
        while start < rows:
            product(part(left, start, size), right, part(total, start, size))
            start += size
    elif columns > rows:
        for start in range(0, columns, size):
            total[:, start:start + size] += left @ right[:, start:start + size]
    else:
        memory = matrix(min(size, rows), columns, total.descr)
        for start in range(0, rows, size):
            add_to_rows(part(total, start, size),
                        product(part(left, start, size), right, part(memory, 0, rows - start)))
    return 0


cdef int add_up_products(cnp.ndarray delta, cnp.ndarray chunk, cnp.ndarray totals) except -1:
    # Blocked summation. A narrow layer's chunk is long, and BLAS would add it up in one run.
    cdef Py_ssize_t groups = delta.shape[0] // GROUP_SAMPLES if size_of(totals) <= SMALL else 0
    cdef Py_ssize_t grouped = groups * GROUP_SAMPLES
    if groups:
        products = np.matmul(delta[:grouped].reshape(groups, GROUP_SAMPLES, delta.shape[1]).mT,
                             chunk[:grouped].reshape(groups, GROUP_SAMPLES, chunk.shape[1]))
        add_up_rows(np.ascontiguousarray(products).reshape(groups, size_of(totals)), totals)
    np.add(totals, flipped(delta[grouped:]) @ chunk[grouped:], totals)
    return 0


@cython.final
cdef class OutputLayer:
    cdef cnp.ndarray hidden, weights, bias, for_hidden, for_weights, for_bias
    cdef cnp.ndarray with_bias  # The weights with the bias as one more column, or None.
    cdef cnp.ndarray weight_sums  # Their gradient in float64, or None if it is summed in place.
    cdef cnp.ndarray kept  # The places of the samples that count, or None if all are computed.
    cdef cnp.ndarray losses  # One for each sample, or None if they are reduced.
    cdef cnp.dtype dtype
    cdef Loss loss
    cdef tuple samples
    cdef Py_ssize_t count, outputs, features, block
    cdef bint weights_ready

    def __init__(self, hidden, weights, bias, target, loss, reduction, dict options):
        self.hidden, self.weights = as_array(hidden, "hidden"), as_array(weights, "weights")
        cdef int last = self.hidden.ndim - 1
        self.features = self.hidden.shape[last] if last >= 0 else -1
        if self.weights.ndim != 2 or self.weights.shape[1] != self.features:
            raise ValueError(
                f"hidden has shape {shape_of(self.hidden)} and weights {shape_of(self.weights)}, "
                "but they must be (..., features) and (outputs, features)"
                + ". Pass weights.T" * (self.weights.ndim == 2
                                        and self.weights.shape[0] == self.features)
            )
        self.samples, self.outputs = shape_of(self.hidden)[:last], self.weights.shape[0]
        self.count = cnp.PyArray_MultiplyList(self.hidden.shape, last)
        cdef Format format = promote(FORMATS, stored_format(self.hidden))
        format = promote(format, stored_format(self.weights))
        self.dtype = working_dtype(DOUBLE if format == FLOAT64 else SINGLE)
        if bias is not None:
            self.bias = as_array(bias, "bias")
            if self.bias.ndim != 1 or self.bias.shape[0] != self.outputs:
                raise ValueError(
                    f"bias has shape {shape_of(self.bias)}, but needs shape {(self.outputs,)}, "
                    "one value for each output"
                )
        self.loss = checked_loss(loss, self.samples + (self.outputs,), self.dtype, target,
                                 reduction, options)
        self.block = max(BLOCK_BYTES // ((self.features + 1) * self.dtype.itemsize), 1)
        self.weights_ready = (is_dense(self.weights, self.dtype.type_num)
                              or is_dense(flipped(self.weights), self.dtype.type_num))

    def gradients(self):
        """The loss, and the gradients for the weights, the bias and hidden."""
        return QUIET.copy().run(self.differentiate)

    def loss_alone(self):
        return QUIET.copy().run(self.evaluate, False)

    cdef inline cnp.ndarray working(self, cnp.ndarray array):
        if is_dense(array, self.dtype.type_num):
            return array
        return np.require(array, self.dtype, ["A"] if array.ndim > 1 else ["A", "C"])

    cdef int find_kept(self) except -1:
        # Samples that count for nothing are left out, if that saves more than gathering costs.
        cdef double each = size_of(self.weights)
        if not self.loss.has_factors or not self.samples or each * self.count < SEARCH_COST:
            return 0
        cdef double copied = self.features + copied_bytes(self.loss, self.samples, True) / 4.0
        counting = np.broadcast_to(self.loss.counting(self.samples), self.samples)
        cdef Py_ssize_t kept = np.count_nonzero(counting)
        if (self.count - kept) * each > kept * COPY_COST * (copied + 16):
            self.kept = np.flatnonzero(counting)
        return 0

    cdef Py_ssize_t chunk_size(self, Py_ssize_t count, Py_ssize_t columns) except -1:
        # A sample needs its scores, and may need copies of its hidden values, target and weights.
        cdef Py_ssize_t size = self.dtype.itemsize * (
            columns * (1 + self.loss.unreduced) + 3 * self.features
        ) + copied_bytes(self.loss, self.samples, self.kept is not None) + 64
        cdef Py_ssize_t most = max(CHUNK_SAMPLES, BLOCK_BYTES // size)
        most = max(min(most, CHUNK_BYTES // size), 1)
        cdef Py_ssize_t chunks = max((count + most - 1) // most, 1)
        return max((count + chunks - 1) // chunks, 1)

    cdef inline cnp.ndarray chunk_of(self, cnp.ndarray array, Py_ssize_t start, Py_ssize_t size):
        if self.kept is None:
            return rows_of(array, self.samples, start, size)
        return rows_at(array, self.samples, self.kept[start:start + size])

    cdef inline object places(self, Py_ssize_t start, Py_ssize_t size):
        return slice(start, start + size) if self.kept is None else self.kept[start:start + size]

    def differentiate(self):
        self.for_hidden = matrix(self.count, self.features, self.dtype)
        self.for_weights = result_array(None, self.weights, self.dtype)
        if self.bias is not None:
            self.for_bias = cnp.PyArray_ZEROS(1, self.bias.shape, cnp.NPY_DOUBLE, False)
        if self.count > CHUNK_SAMPLES and 8 * size_of(self.weights) <= BLOCK_BYTES:
            self.weight_sums = np.zeros((self.outputs, self.features))
        loss = self.evaluate(True)
        if self.weight_sums is not None:
            self.for_weights[...] = self.weight_sums
        return (
            loss,
            self.for_weights,
            None if self.bias is None else cnp.PyArray_Cast(self.for_bias, self.dtype.type_num),
            self.for_hidden if self.hidden.ndim == 2
            else self.for_hidden.reshape(shape_of(self.hidden)),
        )

    cpdef evaluate(self, bint differentiates):
        self.find_kept()
        cdef Py_ssize_t count = self.count if self.kept is None else len(self.kept)
        cdef Py_ssize_t size = self.chunk_size(count, self.outputs), start = 0
        # BLAS packs the weights anew for each chunk. Blocks of classes allow longer chunks.
        cdef bint condenses = (self.loss.condenses and not differentiates and size < count
                               and self.outputs > 4 * BLOCK_CLASSES)
        size = self.chunk_size(count, BLOCK_CLASSES) if condenses else size
        cdef cnp.ndarray memory = matrix(size, BLOCK_CLASSES if condenses else self.outputs,
                                         self.dtype), chunk, scores
        cdef double total = 0
        if self.loss.unreduced:
            self.losses = np.zeros(self.count, self.dtype)
        if differentiates and self.kept is not None:
            self.for_hidden.fill(0)
        if self.bias is not None:
            self.bias = self.working(self.bias)
            # With many samples and few weights, copying them saves a pass over the scores.
            if (count > 16 * self.features and not condenses
                    and 4 * self.features < self.outputs < 2 * self.block):
                self.with_bias = np.column_stack((self.working(self.weights), self.bias))
        while start < max(count, 1):
            PyErr_CheckSignals()
            chunk = self.working(self.chunk_of(self.hidden, start, size))
            scores = part(memory, 0, chunk.shape[0])
            if condenses:
                total += self.condensed_loss(chunk, scores, start)
            else:
                self.forward(chunk, self.weights, self.bias, scores)
                total += self.apply_loss(scores, start, scores if differentiates else None)
            if differentiates:
                self.backward(chunk, scores, start)
            start += size
        if self.losses is None:
            return new_scalar(self.loss.reduced(total), precision_of(self.dtype))
        return self.losses.reshape(self.samples)[()]

    cdef int forward(
        self, cnp.ndarray chunk, cnp.ndarray weights, cnp.ndarray bias, cnp.ndarray scores
    ) except -1:
        if self.with_bias is not None:
            ones = np.ones(chunk.shape[0], self.dtype)
            product(np.column_stack((chunk, ones)), flipped(self.with_bias), scores)
            return 0
        if self.weights_ready:
            product(chunk, flipped(weights), scores)
        else:
            for start in range(0, weights.shape[0], self.block):
                product(chunk, flipped(self.working(part(weights, start, self.block))),
                        scores[:, start:start + self.block])
        if bias is not None:
            add_to_rows(scores, bias)
        return 0

    cdef tuple sample_arrays(self, Py_ssize_t start, Py_ssize_t rows):
        cdef tuple whole = self.loss.sample_arrays()
        if rows == self.count and len(self.samples) == 1:
            return whole
        return tuple([self.chunk_of(array, start, rows) for array in whole])

    cdef double condensed_loss(
        self, cnp.ndarray chunk, cnp.ndarray memory, Py_ssize_t start
    ) except? -1:
        # As forward and apply_loss, with the scores of a block of classes at a time.
        cdef Py_ssize_t rows = chunk.shape[0]
        cdef tuple given = self.sample_arrays(start, rows)
        firsts = range(0, self.outputs, BLOCK_CLASSES)
        summary = np.zeros((rows, len(firsts) + 1), self.dtype)
        for k, first in enumerate(firsts):
            weights = part(self.weights, first, BLOCK_CLASSES)
            bias = None if self.bias is None else part(self.bias, first, BLOCK_CLASSES)
            scores = memory.reshape(-1)[:rows * len(weights)].reshape(rows, -1)
            self.forward(chunk, weights, bias, scores)
            self.loss.condense(scores, first, given, summary, k)
        own = self.loss.losses_from(summary, given)
        if self.losses is not None:
            self.losses[self.places(start, rows)] = own
        return own.sum(dtype=np.float64)

    cdef double apply_loss(
        self, cnp.ndarray scores, Py_ssize_t start, cnp.ndarray gradient
    ) except? -1:
        # Returns the chunk's summed loss, or puts each sample's in `losses`.
        cdef Py_ssize_t rows = scores.shape[0]
        cdef cnp.ndarray own = None if self.losses is None else self.loss.new_losses(scores)
        cdef tuple given = self.sample_arrays(start, rows)
        cdef double total = self.loss.compute(scores, given, own, gradient, None)
        if own is not None:
            self.losses[self.places(start, rows)] = own if own.ndim == 1 else own.sum(1)
        return total

    cdef int backward(self, cnp.ndarray chunk, cnp.ndarray delta, Py_ssize_t first) except -1:
        cdef Py_ssize_t rows = delta.shape[0]
        cdef cnp.ndarray for_chunk = (part(self.for_hidden, first, rows) if self.kept is None
                                      else matrix(rows, self.features, self.dtype))
        if self.bias is not None:
            add_up_rows(delta, self.for_bias)

        if self.weights_ready:
            product(delta, self.weights, for_chunk)
        else:
            for_chunk[...] = 0
            for start in range(0, self.outputs, self.block):
                for_chunk += (delta[:, start:start + self.block]
                              @ self.working(part(self.weights, start, self.block)))
        if self.kept is not None:
            self.for_hidden[self.places(first, rows)] = for_chunk

        if self.loss.has_factors and not all_within(chunk, -INFINITY, INFINITY):
            # A sample that counts for nothing may be padding, and in a product 0·NaN is NaN.
            chunk = np.where(delta.any(1, keepdims=True), chunk, 0)
        if self.weight_sums is not None:
            add_up_products(delta, chunk, self.weight_sums)
        elif cnp.PyArray_IS_C_CONTIGUOUS(self.for_weights):
            put_product(flipped(delta), chunk, self.for_weights, first > 0)
        else:
            put_product(flipped(chunk), delta, flipped(self.for_weights), first > 0)
        return 0
