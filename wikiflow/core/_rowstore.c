/* The shuffle's rows (rows.h) kept in memory, to be picked by number. */
#include "rows.h"

enum { AHEAD = 16, SLACK = 32 };

typedef struct {
    PyObject_HEAD
    Buffer rows, starts; /* a size_t for each row, and one for the end */
} RowStore;

static Py_ssize_t store_length(RowStore *self) { return self->starts.size ? self->starts.size / sizeof(size_t) - 1 : 0; }

static PyObject *store_add(RowStore *self, PyObject *args) {
    const uint8_t *rows;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &rows, &size)) return NULL;
    buffer_pad(&self->starts, sizeof(size_t));
    const uint8_t *at = rows;
    for (Row row; read_row(at, rows + size, &row); at = row.end) {
        size_t end = self->rows.size + (row.end - rows);
        buffer_append(&self->starts, &end, sizeof end);
    }
    buffer_append(&self->rows, rows, at - rows);
    buffer_reserve(&self->rows, SLACK);
    if (self->rows.failed || self->starts.failed) return self->starts.size = 0, PyErr_NoMemory();
    Py_RETURN_NONE;
}

/* Where a row lies and the row itself are each a cache miss, so both are fetched ahead. */
static size_t pick(const RowStore *store, const uint32_t *numbers, size_t count, size_t most_bytes, Buffer *out) {
    const size_t *starts = (const size_t *)store->starts.data;
    size_t done = 0;
    for (; done < count && out->size < most_bytes; done++) {
        if (done + 2 * AHEAD < count) {
            const uint8_t *soon = store->rows.data + starts[numbers[done + AHEAD]];
            __builtin_prefetch(&starts[numbers[done + 2 * AHEAD]]);
            __builtin_prefetch(soon), __builtin_prefetch(soon + SLACK - 1);
        }
        size_t start = starts[numbers[done]], size = starts[numbers[done] + 1] - start;
        uint8_t *room = buffer_reserve(out, size + SLACK);
        if (!room) break;
        if (size <= SLACK) memcpy(room, store->rows.data + start, SLACK);
        else memcpy(room, store->rows.data + start, size);
        out->size += size;
    }
    return done;
}

static PyObject *store_take(RowStore *self, PyObject *args) {
    Py_buffer view;
    Py_ssize_t most_bytes;
    if (!PyArg_ParseTuple(args, "y*n", &view, &most_bytes)) return NULL;
    const uint32_t *numbers = view.buf;
    size_t count = view.len / sizeof *numbers, length = store_length(self), done = 0;
    bool valid = most_bytes > 0 && (!count || (uintptr_t)numbers % sizeof *numbers == 0);
    Buffer rows = {0};
    Py_BEGIN_ALLOW_THREADS
    uint32_t highest = 0;
    for (size_t i = 0; valid && i < count; i++) highest = numbers[i] > highest ? numbers[i] : highest;
    valid &= !count || highest < length;
    size_t expected = valid && count ? count * (self->rows.size / length + 2) : 0;
    buffer_reserve(&rows, expected < (size_t)most_bytes ? expected : 0);
    if (valid) done = pick(self, numbers, count, most_bytes, &rows);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    if (valid) return Py_BuildValue("Nn", bytes_of(&rows), (Py_ssize_t)done);
    buffer_free(&rows);
    return PyErr_Format(PyExc_ValueError, "expected the numbers of stored rows, and a positive size");
}

static void store_dealloc(RowStore *self) {
    buffer_free(&self->rows), buffer_free(&self->starts);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject RowStoreType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "wikiflow.core._rowstore.RowStore",
    .tp_basicsize = sizeof(RowStore),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)store_dealloc,
    .tp_as_sequence = &(PySequenceMethods){.sq_length = (lenfunc)store_length},
    .tp_methods = (PyMethodDef[]){{"add", (PyCFunction)store_add, METH_VARARGS},
                                  {"take", (PyCFunction)store_take, METH_VARARGS},
                                  {NULL}},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_rowstore", .m_size = -1};

PyMODINIT_FUNC PyInit__rowstore(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &RowStoreType)) Py_CLEAR(module);
    return module;
}
