/* Hadoop's typed bytes, to and from Python objects. A module that includes this calls typed_init first. */
#ifndef WIKIFLOW_TYPEDBYTES_H
#define WIKIFLOW_TYPEDBYTES_H

#include <Python.h>

#include "buffer.h"

#define MAX_NESTING 200
#define MAX_VALUE_BYTES (256 << 20)

enum {
    TYPED_BYTES, TYPED_BYTE, TYPED_BOOL, TYPED_INT, TYPED_LONG, TYPED_FLOAT, TYPED_DOUBLE, TYPED_STRING,
    TYPED_VECTOR, TYPED_LIST, TYPED_MAP,
    TYPED_FIRST_CUSTOM = 50, TYPED_PICKLE = 100, TYPED_LAST_CUSTOM = 200, TYPED_END = 255,
};

static const char PICKLED_NONE[4] = "\x80\x02N.";

/* From custom.py: the codes 50 to 200, which Hadoop carries untouched. */
static PyObject *encode_custom, *decode_custom, *TypedBytesError;

static int typed_init(void) {
    PyObject *custom = PyImport_ImportModule("wikiflow.core.records.custom");
    if (!custom) return -1;
    bool found = (encode_custom = PyObject_GetAttrString(custom, "encode_custom")) &&
                 (decode_custom = PyObject_GetAttrString(custom, "decode_custom")) &&
                 (TypedBytesError = PyObject_GetAttrString(custom, "TypedBytesError"));
    Py_DECREF(custom);
    return found ? 0 : -1;
}

static inline uint32_t load_big32(const uint8_t *from) {
    uint32_t word;
    memcpy(&word, from, 4);
    return __builtin_bswap32(word);
}

static inline int no_memory(void) {
    PyErr_NoMemory();
    return -1;
}

static int too_deep(void) {
    PyErr_Format(TypedBytesError, "a value is nested deeper than the limit of %d levels", MAX_NESTING);
    return -1;
}

static int too_long(void) {
    PyErr_Format(TypedBytesError, "a value is longer than the limit of %d MB", MAX_VALUE_BYTES >> 20);
    return -1;
}

/* ---- Writing. Each function returns 0, or -1 with an exception set. ---- */

/* A code, then the last `width` bytes of `number`, big-endian. */
static inline int put_number(Buffer *out, uint8_t code, uint64_t number, int width) {
    uint8_t *room = buffer_reserve(out, 9);
    if (unlikely(!room)) return no_memory();
    room[0] = code;
    if (width) store64(room + 1, __builtin_bswap64(number << (64 - 8 * width)));
    out->size += 1 + width;
    return 0;
}

static inline int put_integer(Buffer *out, int64_t number) {
    return number == (int32_t)number ? put_number(out, TYPED_INT, number, 4) : put_number(out, TYPED_LONG, number, 8);
}

static inline int put_sized(Buffer *out, uint8_t code, const char *data, Py_ssize_t size) {
    if (unlikely(size > MAX_VALUE_BYTES)) return too_long();
    if (put_number(out, code, size, 4) < 0) return -1;
    buffer_append(out, data, size);
    return unlikely(out->failed) ? no_memory() : 0;
}

static int put_custom(Buffer *out, PyObject *object) {
    PyObject *coded = PyObject_CallOneArg(encode_custom, object);
    if (!coded) return -1;
    uint8_t code;
    const char *data;
    Py_ssize_t size;
    int status = PyArg_ParseTuple(coded, "by#", &code, &data, &size) ? put_sized(out, code, data, size) : -1;
    Py_DECREF(coded);
    return status;
}

static int put_text(Buffer *out, PyObject *text) {
    Py_ssize_t size;
    const char *data = PyUnicode_AsUTF8AndSize(text, &size);
    if (data) return put_sized(out, TYPED_STRING, data, size);
    if (!PyErr_ExceptionMatches(PyExc_UnicodeEncodeError)) return -1;
    PyErr_Clear();
    return put_custom(out, text);
}

static int typed_put(Buffer *out, PyObject *object, int depth);

/* Pickling an item runs Python code, which could drop it from its container. */
static inline int put_held(Buffer *out, PyObject *item, int depth) {
    Py_INCREF(item);
    int status = typed_put(out, item, depth);
    Py_DECREF(item);
    return status;
}

static int put_items(Buffer *out, PyObject *sequence, int depth) {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence); i++)
        if (put_held(out, PySequence_Fast_GET_ITEM(sequence, i), depth) < 0) return -1;
    return 0;
}

static int put_map(Buffer *out, PyObject *dict, int depth) {
    PyObject *items = PyDict_Items(dict);
    if (!items) return -1;
    int status = put_number(out, TYPED_MAP, PyList_GET_SIZE(items), 4);
    for (Py_ssize_t i = 0; !status && i < PyList_GET_SIZE(items); i++)
        status = put_items(out, PyList_GET_ITEM(items, i), depth);
    Py_DECREF(items);
    return status;
}

/* Only exact types have a code: a subclass is pickled, so that it comes back as itself. */
static int typed_put(Buffer *out, PyObject *object, int depth) {
    PyTypeObject *type = Py_TYPE(object);
    if (type == &PyLong_Type) {
        int overflow;
        int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
        return overflow ? put_custom(out, object) : put_integer(out, number);
    }
    if (type == &PyUnicode_Type) return put_text(out, object);
    if (type == &PyFloat_Type) return put_number(out, TYPED_DOUBLE, load64(&((PyFloatObject *)object)->ob_fval), 8);
    if (type == &PyBool_Type) return put_number(out, TYPED_BOOL, object == Py_True, 1);
    if (type == &PyBytes_Type) return put_sized(out, TYPED_BYTES, PyBytes_AS_STRING(object), PyBytes_GET_SIZE(object));
    if (object == Py_None) return put_sized(out, TYPED_PICKLE, PICKLED_NONE, sizeof PICKLED_NONE);
    if (type != &PyTuple_Type && type != &PyList_Type && type != &PyDict_Type) return put_custom(out, object);

    if (++depth > MAX_NESTING) return too_deep();
    size_t start = out->size;
    bool failed;
    if (type == &PyTuple_Type)
        failed = put_number(out, TYPED_VECTOR, PyTuple_GET_SIZE(object), 4) || put_items(out, object, depth);
    else if (type == &PyList_Type)
        failed = put_number(out, TYPED_LIST, 0, 0) || put_items(out, object, depth) || put_number(out, TYPED_END, 0, 0);
    else
        failed = put_map(out, object, depth);
    return failed ? -1 : out->size - start > MAX_VALUE_BYTES ? too_long() : 0;
}

/* New references to the halves of what user code yielded. */
static inline int split_pair(PyObject *pair, PyObject **key, PyObject **value) {
    if (unlikely(!(PyTuple_Check(pair) || PyList_Check(pair)) || PySequence_Fast_GET_SIZE(pair) != 2)) {
        PyErr_Format(TypedBytesError, "expected a (key, value) pair, but got %.200R", pair);
        return -1;
    }
    *key = Py_NewRef(PySequence_Fast_GET_ITEM(pair, 0));
    *value = Py_NewRef(PySequence_Fast_GET_ITEM(pair, 1));
    return 0;
}

/* ---- Reading ---- */

typedef struct {
    const uint8_t *at, *end;
    bool allow_pickle;
} Cursor;

enum { TYPED_DAMAGED = -1, TYPED_WHOLE, TYPED_CUT_SHORT };

/* Passes a value's code and fixed part. `number` is then its bits, or the length or count that it claims. */
static inline int take_head(Cursor *in, uint8_t *code, uint64_t *number) {
    static const uint8_t WIDTHS[] = {4, 1, 1, 4, 8, 4, 8, 4, 4, 0, 4};
    if (unlikely(in->at == in->end)) return TYPED_CUT_SHORT;
    *code = *in->at;
    if (unlikely(*code > TYPED_MAP && (*code < TYPED_FIRST_CUSTOM || *code > TYPED_LAST_CUSTOM))) {
        PyErr_Format(TypedBytesError, "%d is not a type code of typed bytes", *code);
        return TYPED_DAMAGED;
    }
    int width = *code <= TYPED_MAP ? WIDTHS[*code] : 4;
    if (unlikely(in->end - in->at <= width)) return TYPED_CUT_SHORT;
    const uint8_t *data = in->at + 1;
    *number = width == 4 ? load_big32(data) : width == 8 ? __builtin_bswap64(load64(data)) : width ? *data : 0;
    in->at = data + width;
    if (*code >= TYPED_BYTE && *code <= TYPED_DOUBLE) return TYPED_WHOLE;
    if (unlikely(*number > MAX_VALUE_BYTES)) {
        PyErr_Format(TypedBytesError, "a value claims a length of %d, outside the limit of 0 to %d MB",
                     (int32_t)*number, MAX_VALUE_BYTES >> 20);
        return TYPED_DAMAGED;
    }
    return *number > (uint64_t)(in->end - in->at) ? TYPED_CUT_SHORT : TYPED_WHOLE;
}

static inline bool take_list_end(Cursor *in) {
    bool ended = in->at < in->end && *in->at == TYPED_END;
    in->at += ended;
    return ended;
}

/* Passes one value without building it, so a false claim costs no memory. */
[[maybe_unused]] static int typed_skip(Cursor *in, int depth) {
    uint8_t code;
    uint64_t number;
    int status = take_head(in, &code, &number);
    if (status || (code >= TYPED_BYTE && code <= TYPED_DOUBLE)) return status;
    if (code < TYPED_VECTOR || code > TYPED_MAP) {
        in->at += number;
        return TYPED_WHOLE;
    }
    if (++depth > MAX_NESTING) return too_deep();
    if (code == TYPED_LIST)
        while (!status && !take_list_end(in)) status = typed_skip(in, depth);
    else
        for (number <<= code == TYPED_MAP; !status && number; number--) status = typed_skip(in, depth);
    return status;
}

static PyObject *typed_take(Cursor *in, int depth);

static PyObject *take_vector(Cursor *in, Py_ssize_t count, int depth) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++) {
        PyObject *item = typed_take(in, depth);
        if (item) PyTuple_SET_ITEM(tuple, i, item);
        else Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *take_list(Cursor *in, int depth) {
    PyObject *list = PyList_New(0);
    while (list && !take_list_end(in)) {
        PyObject *item = typed_take(in, depth);
        if (!item || PyList_Append(list, item) < 0) Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

static PyObject *take_map(Cursor *in, Py_ssize_t count, int depth) {
    PyObject *dict = PyDict_New();
    while (dict && count--) {
        PyObject *key = typed_take(in, depth), *value = key ? typed_take(in, depth) : nullptr;
        if (!value || PyDict_SetItem(dict, key, value) < 0) {
            if (value && PyErr_ExceptionMatches(PyExc_TypeError))
                PyErr_SetString(TypedBytesError, "a map's key holds a list or a map, which a Python dict's can't");
            Py_CLEAR(dict);
        }
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    return dict;
}

static PyObject *take_sized(Cursor *in, uint8_t code, Py_ssize_t size) {
    const char *data = (const char *)in->at;
    in->at += size;
    /* Python 2 wrote any bytes as a string. Escaped, they are written back as they came. */
    if (code == TYPED_STRING) return PyUnicode_DecodeUTF8(data, size, "surrogateescape");
    if (code == TYPED_BYTES) return PyBytes_FromStringAndSize(data, size);
    if (code == TYPED_PICKLE && size == sizeof PICKLED_NONE && !memcmp(data, PICKLED_NONE, size)) Py_RETURN_NONE;
    return PyObject_CallFunction(decode_custom, "iy#O", code, data, size, in->allow_pickle ? Py_True : Py_False);
}

static PyObject *typed_take(Cursor *in, int depth) {
    uint8_t code;
    uint64_t number;
    int status = take_head(in, &code, &number);
    if (unlikely(status))
        return status == TYPED_CUT_SHORT ? PyErr_Format(TypedBytesError, "the data ends within a value") : nullptr;
    union { uint64_t bits; float narrow; double wide; } real = {number};
    switch (code) {
    case TYPED_INT: return PyLong_FromLong((int32_t)number);
    case TYPED_LONG: return PyLong_FromLongLong((int64_t)number);
    case TYPED_BYTE: return PyLong_FromLong((int8_t)number);
    case TYPED_BOOL: return PyBool_FromLong(number);
    case TYPED_FLOAT: return PyFloat_FromDouble(real.narrow);
    case TYPED_DOUBLE: return PyFloat_FromDouble(real.wide);
    case TYPED_VECTOR: case TYPED_LIST: case TYPED_MAP: break;
    default: return take_sized(in, code, number);
    }
    if (++depth > MAX_NESTING) return too_deep(), nullptr;
    if (code == TYPED_LIST) return take_list(in, depth);
    return code == TYPED_VECTOR ? take_vector(in, number, depth) : take_map(in, number, depth);
}

#endif
