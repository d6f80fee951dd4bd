/* Python's way to group the shuffle's rows (rows.h): sort, index, partition and merge them. */
#include "keytable.h"
#include "merging.h"
#include "sorting.h"

static PyObject *sort_rows(PyObject *module, PyObject *args) {
    const char *rows;
    Py_ssize_t size, count;
    if (!PyArg_ParseTuple(args, "y#n", &rows, &size, &count)) return nullptr;
    if (size >= UINT32_MAX || count < 0 || count > size) return damaged_rows();
    PyObject *sorted = PyBytes_FromStringAndSize(nullptr, size + SLACK);
    size_t entry_bytes = (count + 1) * sizeof(Entry);
    Entry *entries = prefer_huge_pages(malloc(entry_bytes), entry_bytes), *scratch = prefer_huge_pages(malloc(entry_bytes), entry_bytes);
    uint32_t *counters = malloc(MAX_COUNTERS * sizeof *counters);
    bool allocated = sorted && entries && scratch && counters, whole = false;
    if (allocated) {
        Sorting sorting = {(const uint8_t *)rows, (const uint8_t *)rows + size, scratch, counters};
        Py_BEGIN_ALLOW_THREADS
        whole = sort_into((uint8_t *)PyBytes_AS_STRING(sorted), &sorting, entries, count);
        Py_END_ALLOW_THREADS
    }
    free(entries), free(scratch), free(counters);
    if (whole) return _PyBytes_Resize(&sorted, size) ? nullptr : sorted;
    Py_XDECREF(sorted);
    return allocated ? damaged_rows() : PyErr_NoMemory();
}

static PyObject *index_rows(PyObject *module, PyObject *args) {
    const uint8_t *rows;
    Py_ssize_t size, block_size;
    uint64_t run;
    if (!PyArg_ParseTuple(args, "y#nK", &rows, &size, &block_size, &run)) return nullptr;
    const uint8_t *at = rows, *limit = rows + size;
    Buffer index = {0};
    Py_BEGIN_ALLOW_THREADS
    for (Row first, row; read_row(at, limit, &first);) {
        uint64_t block[3] = {run, at - rows};
        for (at = first.end; at - first.key < block_size && read_row(at, limit, &row);) at = row.end;
        block[2] = at - rows;
        uint8_t header[MAX_ROW_HEADER];
        uint8_t *header_end = put_row_header(header, first.group_size, first.key_size - first.group_size, sizeof block);
        buffer_append(&index, header, header_end - header);
        buffer_append(&index, first.key, first.key_size);
        buffer_append(&index, block, sizeof block);
    }
    Py_END_ALLOW_THREADS
    if (at == limit) return bytes_of(&index);
    buffer_free(&index);
    return damaged_rows();
}

static PyObject *split_rows(PyObject *module, PyObject *args) {
    const uint8_t *at;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &at, &size)) return nullptr;
    const uint8_t *limit = at + size;
    PyObject *parts = PyList_New(0);
    for (Row row; parts && read_row(at, limit, &row); at = row.end) {
        const uint8_t *order = row.key + row.group_size, *value = row.key + row.key_size;
        PyObject *part = Py_BuildValue("y#y#y#", row.key, order - row.key, order, value - order, value, row.end - value);
        if (!part || PyList_Append(parts, part)) Py_CLEAR(parts);
        Py_XDECREF(part);
    }
    if (!parts || at == limit) return parts;
    Py_DECREF(parts);
    return damaged_rows();
}

static PyObject *partition_rows(PyObject *module, PyObject *args) {
    const uint8_t *at;
    Py_ssize_t size, count;
    if (!PyArg_ParseTuple(args, "y#n", &at, &size, &count)) return nullptr;
    if (count < 1) return PyErr_Format(PyExc_ValueError, "expected at least one partition");
    const uint8_t *limit = at + size;
    Buffer *buffers = calloc(count, sizeof(Buffer));
    if (!buffers) return PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    for (Row row; read_row(at, limit, &row); at = row.end)
        buffer_append(&buffers[home_of(count, hash_bytes(row.key, row.group_size))], at, row.end - at);
    Py_END_ALLOW_THREADS
    PyObject *partitions = at == limit ? PyList_New(count) : damaged_rows();
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *partition = partitions ? bytes_of(&buffers[i]) : nullptr;
        if (partition) PyList_SET_ITEM(partitions, i, partition);
        else Py_CLEAR(partitions);
        buffer_free(&buffers[i]);
    }
    free(buffers);
    return partitions;
}

static PyObject *merger_read(Merger *self, PyObject *args) {
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "n", &size)) return nullptr;
    if (!self->started) {
        self->started = true;
        Py_BEGIN_ALLOW_THREADS
        self->losers[0] = play(self, 1);
        Py_END_ALLOW_THREADS
    }
    if (self->losers[0] == EXHAUSTED) {
        size = 0;
    } else {
        const Cursor *first = &self->cursors[(uint16_t)self->losers[0]];
        Py_ssize_t row_size = first->starts[first->at + 1] - first->starts[first->at];
        if (size < row_size) size = row_size;
    }
    PyObject *rows = PyBytes_FromStringAndSize(nullptr, size + SLACK);
    if (!rows) return nullptr;
    uint8_t *out = (uint8_t *)PyBytes_AS_STRING(rows);
    Py_BEGIN_ALLOW_THREADS
    size = merge_into(self, out, out + size) - out;
    Py_END_ALLOW_THREADS
    if (!self->error) return _PyBytes_Resize(&rows, size) ? nullptr : rows;
    Py_DECREF(rows);
    errno = self->error;
    return PyErr_SetFromErrno(PyExc_OSError);
}

static void merger_dealloc(Merger *self) {
    for (size_t run = 0; self->cursors && run < self->run_count; run++) buffer_free(&self->cursors[run].buffer);
    free(self->cursors), free(self->losers), buffer_free(&self->low), buffer_free(&self->high);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *merger_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static const uint8_t nothing[1];
    PyObject *extents;
    const uint8_t *low, *high;
    Py_ssize_t low_size, high_size, read_size;
    int descriptor;
    if (!PyArg_ParseTuple(args, "iO!y#y#n", &descriptor, &PyList_Type, &extents, &low, &low_size, &high, &high_size,
                          &read_size))
        return nullptr;
    if (PyList_GET_SIZE(extents) > MAX_RUNS || read_size < 1)
        return PyErr_Format(PyExc_ValueError, "expected at most %d runs, and a positive read size", MAX_RUNS);
    Merger *self = (Merger *)type->tp_alloc(type, 0);
    if (!self) return nullptr;
    self->descriptor = descriptor, self->read_size = read_size, self->run_count = PyList_GET_SIZE(extents);
    self->cursors = calloc(self->run_count + 1, sizeof(Cursor));
    for (self->leaves = 1; self->leaves < self->run_count;) self->leaves *= 2; /* so that all paths are equally long */
    self->losers = calloc(self->leaves, sizeof(Entry));
    buffer_append(&self->low, low, low_size);
    buffer_append(&self->high, high, high_size);
    if (!self->cursors || !self->losers || self->low.failed || self->high.failed) PyErr_NoMemory();
    self->depth = shared_length(&(Row){.key = low}, &(Row){.key = high, .key_size = high_size}, 0, low_size);
    for (size_t run = 0; !PyErr_Occurred() && run < self->run_count; run++) {
        Cursor *cursor = &self->cursors[run];
        cursor->starts[0] = cursor->limit = nothing;
        PyArg_Parse(PyList_GET_ITEM(extents, run), "(LLL)", &cursor->next_offset, &cursor->last_block_offset,
                    &cursor->end_offset);
    }
    if (PyErr_Occurred()) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyTypeObject MergerType = {
    PyVarObject_HEAD_INIT(nullptr, 0)
    .tp_name = "wikiflow.core._fastgroup.Merger",
    .tp_basicsize = sizeof(Merger),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = merger_new,
    .tp_dealloc = (destructor)merger_dealloc,
    .tp_methods = (PyMethodDef[]){{"read", (PyCFunction)merger_read, METH_VARARGS}, {nullptr}},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_fastgroup", .m_size = -1,
    .m_methods = (PyMethodDef[]){{"sort_rows", sort_rows, METH_VARARGS},
                                 {"index_rows", index_rows, METH_VARARGS},
                                 {"split_rows", split_rows, METH_VARARGS},
                                 {"partition_rows", partition_rows, METH_VARARGS},
                                 {nullptr}},
};

PyMODINIT_FUNC PyInit__fastgroup(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &MergerType)) Py_CLEAR(module);
    return module;
}
