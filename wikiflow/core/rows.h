/* The shuffle's row: three varint lengths, then that many group, order and value bytes.
 *
 * Group and order bytes together are the key. Rows sort by it as unsigned bytes, and no key may be the
 * start of another.
 */
#ifndef WIKIFLOW_ROWS_H
#define WIKIFLOW_ROWS_H

#include "buffer.h"

enum { MAX_VARINT = 5, MAX_ROW_HEADER = 3 * MAX_VARINT };

typedef struct {
    const uint8_t *key, *end;
    size_t group_size, key_size; /* the value starts at key + key_size */
} Row;

static inline uint8_t *put_varint(uint8_t *out, size_t number) {
    for (; number >= 0x80; number >>= 7) *out++ = (uint8_t)number | 0x80;
    *out++ = (uint8_t)number;
    return out;
}

/* nullptr if the varint doesn't end before `limit`. */
static inline const uint8_t *get_varint(const uint8_t *at, const uint8_t *limit, size_t *number) {
    *number = 0;
    for (int shift = 0; at < limit && shift < 7 * MAX_VARINT; shift += 7) {
        *number |= (size_t)(*at & 0x7F) << shift;
        if (*at++ < 0x80) return at;
    }
    return nullptr;
}

static inline uint8_t *put_row_header(uint8_t *out, size_t group_size, size_t order_size, size_t value_size) {
    return put_varint(put_varint(put_varint(out, group_size), order_size), value_size);
}

/* False if no whole row lies between `at` and `limit`. */
static inline bool read_row(const uint8_t *at, const uint8_t *limit, Row *row) {
    size_t group, order, value;
    if (likely(limit - at >= 3 && (at[0] | at[1] | at[2]) < 0x80)) {
        group = at[0], order = at[1], value = at[2];
        at += 3;
    } else if (!(at = get_varint(at, limit, &group)) || !(at = get_varint(at, limit, &order)) ||
               !(at = get_varint(at, limit, &value))) {
        return false;
    }
    if (unlikely(group + order + value > (size_t)(limit - at))) return false;
    *row = (Row){.key = at, .end = at + group + order + value, .group_size = group, .key_size = group + order};
    return true;
}

static inline PyObject *damaged_rows(void) { return PyErr_Format(PyExc_ValueError, "the shuffle's rows are damaged"); }

static inline int compare_bytes(const uint8_t *left, size_t left_size, const uint8_t *right, size_t right_size) {
    int order = memcmp(left, right, left_size < right_size ? left_size : right_size);
    return order ? order : (left_size > right_size) - (left_size < right_size);
}

#endif
