/* Typed bytes for Python: blocks of values, or of pairs of values. */
#include "typedbytes.h"

static PyObject *finish(Buffer *out, bool failed) {
    if (failed) buffer_free(out);
    return failed ? nullptr : bytes_of(out);
}

static PyObject *dumps(PyObject *module, PyObject *object) {
    Buffer out = {0};
    return finish(&out, typed_put(&out, object, 0) < 0);
}

static int put_pair(Buffer *out, PyObject *pair) {
    PyObject *key, *value;
    if (split_pair(pair, &key, &value) < 0) return -1;
    bool failed = typed_put(out, key, 0) || typed_put(out, value, 0);
    Py_DECREF(key);
    Py_DECREF(value);
    return -failed;
}

static PyObject *dump_block(PyObject *module, PyObject *args) {
    PyObject *records, *record;
    int paired;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "Opn", &records, &paired, &size)) return nullptr;
    if (!PyIter_Check(records)) return PyErr_Format(PyExc_TypeError, "expected an iterator");
    Buffer out = {0};
    int status = 0;
    while (!status && (Py_ssize_t)out.size < size && (record = PyIter_Next(records))) {
        status = paired ? put_pair(&out, record) : typed_put(&out, record, 0);
        Py_DECREF(record);
    }
    return finish(&out, PyErr_Occurred());
}

static int skip_record(Cursor *in, bool paired) {
    int status = typed_skip(in, 0);
    return status || !paired ? status : typed_skip(in, 0);
}

/* Gives the error in hand an `offset`: where the record at fault starts. */
static void blame(Py_ssize_t offset) {
    if (!PyErr_ExceptionMatches(TypedBytesError)) return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    PyObject *number = PyLong_FromSsize_t(offset);
    if (number) PyObject_SetAttrString(error, "offset", number);
    Py_XDECREF(number);
    PyErr_Restore(type, error, traceback);
}

static PyObject *whole_length(PyObject *module, PyObject *args) {
    Py_buffer view;
    int paired, status;
    if (!PyArg_ParseTuple(args, "y*p", &view, &paired)) return nullptr;
    const uint8_t *data = view.buf;
    Cursor in = {data, data + view.len};
    Py_ssize_t whole = 0;
    while (!(status = skip_record(&in, paired))) whole = in.at - data;
    PyBuffer_Release(&view);
    if (status == TYPED_CUT_SHORT) return PyLong_FromSsize_t(whole);
    blame(whole);
    return nullptr;
}

static PyObject *count_pairs(PyObject *module, PyObject *args) {
    Cursor in = {0};
    Py_ssize_t size, count = 0;
    int status;
    if (!PyArg_ParseTuple(args, "y#", &in.at, &size)) return nullptr;
    in.end = in.at + size;
    while (!(status = skip_record(&in, true))) count++;
    return status == TYPED_CUT_SHORT ? PyLong_FromSsize_t(count) : nullptr;
}

static PyObject *value_ends(PyObject *module, PyObject *args) {
    const uint8_t *data;
    Py_ssize_t size;
    int status = 0;
    if (!PyArg_ParseTuple(args, "y#", &data, &size)) return nullptr;
    Cursor in = {data, data + size};
    PyObject *ends = PyList_New(0);
    while (ends && !(status = skip_record(&in, false))) {
        PyObject *end = PyLong_FromSsize_t(in.at - data);
        if (!end || PyList_Append(ends, end) < 0) Py_CLEAR(ends);
        Py_XDECREF(end);
    }
    if (status != TYPED_CUT_SHORT) Py_CLEAR(ends);
    return ends;
}

static PyObject *load_block(PyObject *module, PyObject *args) {
    Py_buffer view;
    Py_ssize_t offset, size;
    int paired, allow_pickle;
    if (!PyArg_ParseTuple(args, "y*nnpp", &view, &offset, &size, &paired, &allow_pickle)) return nullptr;
    const uint8_t *data = view.buf;
    bool inside = offset >= 0 && offset <= view.len;
    PyObject *records = inside ? PyList_New(0) : PyErr_Format(PyExc_IndexError, "the offset is outside the data");
    for (Py_ssize_t start = offset; records && offset < view.len && offset - start < size;) {
        Cursor in = {data + offset, data + view.len, allow_pickle}, ahead = in;
        int status = skip_record(&ahead, paired);
        if (status == TYPED_CUT_SHORT) PyErr_SetString(TypedBytesError, "the data ends within a record");
        PyObject *record = status ? nullptr : paired ? take_vector(&in, 2, 0) : typed_take(&in, 0);
        if (!record || PyList_Append(records, record) < 0) {
            blame(offset);
            Py_CLEAR(records);
        }
        Py_XDECREF(record);
        offset = in.at - data;
    }
    PyBuffer_Release(&view);
    return records ? Py_BuildValue("Nn", records, offset) : nullptr;
}

static PyMethodDef methods[] = {
    {"dumps", dumps, METH_O, "One value as typed bytes."},
    {"dump_block", dump_block, METH_VARARGS, nullptr},
    {"whole_length", whole_length, METH_VARARGS, nullptr},
    {"count_pairs", count_pairs, METH_VARARGS, nullptr},
    {"value_ends", value_ends, METH_VARARGS, nullptr},
    {"load_block", load_block, METH_VARARGS, nullptr},
    {nullptr},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "wikiflow.core.records._typedbytes", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__typedbytes(void) {
    PyObject *module = typed_init() < 0 ? nullptr : PyModule_Create(&definition);
    if (module && (PyModule_AddIntMacro(module, MAX_NESTING) || PyModule_AddIntMacro(module, MAX_VALUE_BYTES)))
        Py_CLEAR(module);
    return module;
}
