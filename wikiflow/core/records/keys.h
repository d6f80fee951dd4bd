/* Python keys as bytes that sort in natural order, are equal for equal keys, and never start one another.
 *
 * None < numbers < text < bytes < tuples < lists < all else. Text is its UTF-8 with each byte raised past
 * the lower tags, so it needs neither a tag nor escapes. A module that includes this calls keys_init first.
 */
#ifndef WIKIFLOW_KEYS_H
#define WIKIFLOW_KEYS_H

#include <math.h>

#include "typedbytes.h"

enum { KEY_END, KEY_NONE, KEY_NUMBER, KEY_TEXT_END, TEXT_SHIFT, KEY_BYTES = 0xF9, KEY_TUPLE, KEY_LIST, KEY_OTHER };

/* What standins.py says of a key that has no tag here. */
enum { EQUAL_TO, JUST_ABOVE, OF_ANOTHER_KIND };

#define MAX_EXACT_INTEGER ((int64_t)1 << 53)

typedef struct {
    Buffer out;
    bool may_change; /* a key had a part that its owner could alter later */
} KeyWriter;

static PyObject *stand_in;
static uint16_t latin_keys[256]; /* the one or two key bytes of each of the first characters */

static int keys_init(void) {
    for (int point = 0; point < 256; point++)
        latin_keys[point] = point < 0x80 ? point + TEXT_SHIFT
                                         : ((0xC0 | point >> 6) + TEXT_SHIFT) | ((0x80 | (point & 0x3F)) + TEXT_SHIFT) << 8;
    PyObject *module = PyImport_ImportModule("wikiflow.core.records.standins");
    stand_in = module ? PyObject_GetAttrString(module, "stand_in") : nullptr;
    Py_XDECREF(module);
    return stand_in ? 0 : -1;
}

static inline int put_tag(KeyWriter *key, uint8_t tag) { return put_number(&key->out, tag, 0, 0); }

/* A tail must follow: KEY_END if the number is exactly this double. All NaNs are one key, and the last. */
static inline int put_key_double(KeyWriter *key, double number) {
    if (number == 0) number = 0;
    uint64_t bits = load64(&number);
    return put_number(&key->out, KEY_NUMBER, isnan(number) ? UINT64_MAX : bits >> 63 ? ~bits : bits | 1ull << 63, 8);
}

static inline int put_key_text(KeyWriter *key, PyObject *text) {
    if (unlikely(PyUnicode_READY(text) < 0)) return -1;
    Py_ssize_t length = PyUnicode_GET_LENGTH(text);
    int kind = PyUnicode_KIND(text);
    const uint8_t *data = PyUnicode_DATA(text);
    if (unlikely(length > MAX_VALUE_BYTES)) return too_long();
    uint8_t *out = buffer_reserve(&key->out, length * (kind == PyUnicode_1BYTE_KIND ? 2 : 4) + 1);
    if (unlikely(!out)) return no_memory();
    if (length >= 32 && PyUnicode_IS_ASCII(text)) {
        for (Py_ssize_t i = 0; i < length; i++) *out++ = data[i] + TEXT_SHIFT;
    } else if (kind == PyUnicode_1BYTE_KIND) {
        /* With no branch, since which letters have accents can't be predicted. */
        for (Py_ssize_t i = 0; i < length; i++) {
            uint16_t bytes = latin_keys[data[i]];
            memcpy(out, &bytes, 2);
            out += 1 + (bytes > 0xFF);
        }
    } else {
        for (Py_ssize_t i = 0; i < length; i++) {
            static const uint8_t LEADS[] = {0, 0xC0, 0xE0, 0xF0};
            Py_UCS4 point = PyUnicode_READ(kind, data, i);
            int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
            *out++ = (LEADS[more] | point >> 6 * more) + TEXT_SHIFT;
            while (more--) *out++ = (0x80 | (point >> 6 * more & 0x3F)) + TEXT_SHIFT;
        }
    }
    *out++ = KEY_TEXT_END;
    key->out.size = out - key->out.data;
    return 0;
}

static int put_key_bytes(KeyWriter *key, PyObject *bytes) {
    const uint8_t *data = (const uint8_t *)PyBytes_AS_STRING(bytes);
    Py_ssize_t size = PyBytes_GET_SIZE(bytes);
    if (unlikely(size > MAX_VALUE_BYTES)) return too_long();
    uint8_t *out = buffer_reserve(&key->out, 2 * size + 2);
    if (unlikely(!out)) return no_memory();
    *out++ = KEY_BYTES;
    for (Py_ssize_t i = 0; i < size; i++) {
        if (data[i] <= 1) *out++ = 1;
        *out++ = data[i] + (data[i] <= 1);
    }
    *out++ = KEY_END;
    key->out.size = out - key->out.data;
    return 0;
}

static int put_key(KeyWriter *key, PyObject *object, int depth);

/* The items from `start` up to `end`, or as many as there are, between a tag and KEY_END. */
static int put_key_items(KeyWriter *key, uint8_t tag, PyObject *items, Py_ssize_t start, Py_ssize_t end, int depth) {
    if (++depth > MAX_NESTING) return too_deep();
    int status = put_tag(key, tag);
    for (Py_ssize_t i = start; !status && i < end && i < PySequence_Fast_GET_SIZE(items); i++) {
        PyObject *item = Py_NewRef(PySequence_Fast_GET_ITEM(items, i));
        status = put_key(key, item, depth);
        Py_DECREF(item);
    }
    return status ? -1 : put_tag(key, KEY_END);
}

static int put_stand_in(KeyWriter *key, PyObject *object, int depth) {
    if (++depth > MAX_NESTING) return too_deep();
    PyObject *answer = PyObject_CallOneArg(stand_in, object), *other;
    int relation;
    double below;
    bool failed = !answer || !PyArg_ParseTuple(answer, "iO|d", &relation, &other, &below) ||
                  (relation == JUST_ABOVE && put_key_double(key, below)) ||
                  (relation == OF_ANOTHER_KIND && put_tag(key, KEY_OTHER)) || put_key(key, other, depth);
    Py_XDECREF(answer);
    return -failed;
}

static int put_key(KeyWriter *key, PyObject *object, int depth) {
    if (PyUnicode_Check(object)) return put_key_text(key, object);
    if (PyLong_Check(object)) {
        int overflow;
        int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
        if (overflow || number > MAX_EXACT_INTEGER || number < -MAX_EXACT_INTEGER) return put_stand_in(key, object, depth);
        return put_key_double(key, (double)number) ? -1 : put_tag(key, KEY_END);
    }
    if (PyTuple_Check(object)) return put_key_items(key, KEY_TUPLE, object, 0, PY_SSIZE_T_MAX, depth);
    if (PyBytes_Check(object)) return put_key_bytes(key, object);
    if (object == Py_None) return put_tag(key, KEY_NONE);
    if (PyFloat_Check(object)) return put_key_double(key, PyFloat_AS_DOUBLE(object)) ? -1 : put_tag(key, KEY_END);
    key->may_change = true;
    if (PyList_Check(object)) return put_key_items(key, KEY_LIST, object, 0, PY_SSIZE_T_MAX, depth);
    return put_stand_in(key, object, depth);
}

#endif
