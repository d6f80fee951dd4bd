/* Numbering the distinct keys of the shuffle's rows (rows.h), and looking keys up. */
#include <Python.h>

#include "keytable.h"
#include "rows.h"

enum { PREFETCHED = 32 };

typedef struct {
    PyObject_HEAD
    KeyTable table;
} KeyIndex;

static inline void number_keys(KeyTable *table, const uint8_t *at, const uint8_t *limit, bool add, Buffer *ids) {
    for (size_t count = PREFETCHED; count == PREFETCHED;) {
        Probe probes[PREFETCHED];
        uint32_t found[PREFETCHED];
        count = 0;
        for (Row row; count < PREFETCHED && read_row(at, limit, &row); at = row.end) {
            probes[count] = make_probe(row.key, row.key_size);
            keytable_prefetch(table, &probes[count++]);
        }
        for (size_t i = 0; i < count; i++) {
            found[i] = add ? keytable_add(table, &probes[i]) : keytable_find(table, &probes[i]);
            if (add && found[i] == NO_KEY) ids->failed = true;
        }
        buffer_append(ids, found, count * sizeof *found);
    }
}

static inline PyObject *number(KeyIndex *self, PyObject *args, bool add) {
    const uint8_t *rows;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &rows, &size)) return nullptr;
    Buffer ids = {0};
    Py_BEGIN_ALLOW_THREADS
    number_keys(&self->table, rows, rows + size, add, &ids);
    Py_END_ALLOW_THREADS
    return bytes_of(&ids);
}

static PyObject *index_add(KeyIndex *self, PyObject *args) { return number(self, args, true); }

static PyObject *index_find(KeyIndex *self, PyObject *args) { return number(self, args, false); }

static Py_ssize_t index_length(KeyIndex *self) { return self->table.count; }

static PyObject *index_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    unsigned int expected_keys;
    if (!PyArg_ParseTuple(args, "I", &expected_keys)) return nullptr;
    KeyIndex *self = (KeyIndex *)type->tp_alloc(type, 0);
    if (!self || keytable_reserve(&self->table, expected_keys)) return (PyObject *)self;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static void index_dealloc(KeyIndex *self) {
    keytable_free(&self->table);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject KeyIndexType = {
    PyVarObject_HEAD_INIT(nullptr, 0)
    .tp_name = "wikiflow.core._keyindex.KeyIndex",
    .tp_basicsize = sizeof(KeyIndex),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = index_new,
    .tp_dealloc = (destructor)index_dealloc,
    .tp_as_sequence = &(PySequenceMethods){.sq_length = (lenfunc)index_length},
    .tp_methods = (PyMethodDef[]){{"add", (PyCFunction)index_add, METH_VARARGS},
                                  {"find", (PyCFunction)index_find, METH_VARARGS},
                                  {nullptr}},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_keyindex", .m_size = -1};

PyMODINIT_FUNC PyInit__keyindex(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &KeyIndexType)) Py_CLEAR(module);
    return module;
}
