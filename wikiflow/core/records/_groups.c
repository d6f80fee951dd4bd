/* Reading a record step's rows: as groups for a reducer, keys for a partitioner, or values for a command. */
#include "typedbytes.h"
#include "rows.h"

typedef struct {
    PyObject_HEAD
    PyObject *blocks, *block;
    int by_whole_key;
    bool busy, ended;
    bool waiting; /* `row` is the next group's first */
    Row row;
    Cursor values;
    Buffer current; /* the bytes that the rows of this group share */
    size_t number;  /* of this group, from 1 */
} Groups;

typedef struct {
    PyObject_HEAD
    Groups *groups;
    size_t number;
} Values;

static PyTypeObject ValuesType;

static inline Cursor value_of(const Row *row) { return (Cursor){row->key + row->key_size, row->end, true}; }

static inline size_t grouping_size(const Groups *self) {
    return self->by_whole_key ? self->row.key_size : self->row.group_size;
}

/* Moves to the next row. True if that belongs to this group; false at the end or on an error too. */
static bool next_row(Groups *self) {
    if (self->waiting || self->ended) return false;
    const uint8_t *at = self->row.end;
    self->values = (Cursor){0};
    self->ended = true;
    while (!self->block || at == (uint8_t *)PyBytes_AS_STRING(self->block) + PyBytes_GET_SIZE(self->block)) {
        Py_CLEAR(self->block);
        if (!(self->block = PyIter_Next(self->blocks))) return false;
        if (!PyBytes_Check(self->block)) return PyErr_SetString(PyExc_TypeError, "expected bytes"), false;
        at = (uint8_t *)PyBytes_AS_STRING(self->block);
    }
    if (!read_row(at, (uint8_t *)PyBytes_AS_STRING(self->block) + PyBytes_GET_SIZE(self->block), &self->row))
        return damaged_rows(), false;
    self->ended = false;
    size_t size = grouping_size(self);
    self->waiting = !self->number || size != self->current.size || (size && memcmp(self->row.key, self->current.data, size));
    return !self->waiting;
}

static bool claim(Groups *self) {
    if (self->busy) return PyErr_SetString(PyExc_RuntimeError, "the values are being read already"), false;
    return self->busy = true;
}

static PyObject *next_value(Groups *self) {
    while (self->values.at == self->values.end) {
        if (!next_row(self)) return nullptr;
        self->values = value_of(&self->row);
        int status = typed_skip(&self->values, 0);
        if (status) return status == TYPED_CUT_SHORT ? damaged_rows() : nullptr;
    }
    return typed_take(&self->values, 0);
}

static PyObject *values_next(Values *self) {
    Groups *groups = self->groups;
    if (unlikely(self->number != groups->number))
        return PyErr_Format(PyExc_RuntimeError, "these values have gone by. To keep them, take list(values) before the next key");
    if (!claim(groups)) return nullptr;
    PyObject *value = next_value(groups);
    groups->busy = false;
    return value;
}

static PyObject *next_group(Groups *self) {
    while (next_row(self)) continue;
    if (self->ended) return nullptr;
    self->waiting = false;
    self->number++;
    self->current.size = 0;
    buffer_append(&self->current, self->row.key, grouping_size(self));
    if (self->current.failed) return PyErr_NoMemory();
    self->values = value_of(&self->row);
    PyObject *key = typed_take(&self->values, 0);
    Values *values = key ? PyObject_New(Values, &ValuesType) : nullptr;
    if (values) values->groups = (Groups *)Py_NewRef(self), values->number = self->number;
    PyObject *group = values ? PyTuple_Pack(2, key, values) : nullptr;
    Py_XDECREF(key);
    Py_XDECREF(values);
    return group;
}

static PyObject *groups_next(Groups *self) {
    if (!claim(self)) return nullptr;
    PyObject *group = next_group(self);
    self->busy = false;
    return group;
}

static PyObject *groups_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *blocks;
    Groups *self = (Groups *)type->tp_alloc(type, 0);
    if (self && !(PyArg_ParseTuple(args, "Op", &blocks, &self->by_whole_key) && (self->blocks = PyObject_GetIter(blocks))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void groups_dealloc(Groups *self) {
    Py_XDECREF(self->blocks);
    Py_XDECREF(self->block);
    buffer_free(&self->current);
    Py_TYPE(self)->tp_free(self);
}

static void values_dealloc(Values *self) {
    Py_DECREF(self->groups);
    PyObject_Free(self);
}

static PyTypeObject GroupsType = {
    PyVarObject_HEAD_INIT(nullptr, 0)
    .tp_name = "wikiflow.core.records._groups.Groups",
    .tp_basicsize = sizeof(Groups),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = groups_new,
    .tp_dealloc = (destructor)groups_dealloc,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)groups_next,
};

static PyTypeObject ValuesType = {
    PyVarObject_HEAD_INIT(nullptr, 0)
    .tp_name = "wikiflow.Values",
    .tp_basicsize = sizeof(Values),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = (destructor)values_dealloc,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)values_next,
};

static PyObject *key_at(PyObject *module, PyObject *args) {
    const uint8_t *at;
    Py_ssize_t size, offset;
    if (!PyArg_ParseTuple(args, "y#n", &at, &size, &offset)) return nullptr;
    Row row;
    if (offset < 0 || offset > size || !read_row(at + offset, at + size, &row)) return damaged_rows();
    Cursor value = value_of(&row);
    PyObject *key = typed_take(&value, 0);
    return key ? Py_BuildValue("Nn", key, row.end - at) : nullptr;
}

static PyObject *joined_values(PyObject *module, PyObject *args) {
    const uint8_t *at;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &at, &size)) return nullptr;
    const uint8_t *limit = at + size;
    Buffer values = {0};
    Py_BEGIN_ALLOW_THREADS
    buffer_reserve(&values, size);
    for (Row row; read_row(at, limit, &row); at = row.end)
        buffer_append(&values, row.key + row.key_size, row.end - row.key - row.key_size);
    Py_END_ALLOW_THREADS
    if (at == limit) return bytes_of(&values);
    buffer_free(&values);
    return damaged_rows();
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_groups", .m_size = -1,
    .m_methods = (PyMethodDef[]){{"key_at", key_at, METH_VARARGS}, {"joined_values", joined_values, METH_VARARGS}, {nullptr}},
};

PyMODINIT_FUNC PyInit__groups(void) {
    PyObject *module = typed_init() || PyType_Ready(&ValuesType) ? nullptr : PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &GroupsType)) Py_CLEAR(module);
    return module;
}
