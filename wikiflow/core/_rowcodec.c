/* Columns to the shuffle's rows (rows.h) and back. Key cells become bytes that sort as their values do. */
#include "columns.h"
#include "rows.h"

/* A column's kind, as core/rowcodec.py names it. */
enum { INTEGER = 'i', FLOAT = 'f', MOMENT = 't', STRING = 's', NATURAL = 'n', BYTES = 'b' };

/* A cell's first byte. Integers use the range about 0x80, and a short number in text SHORT_NUMBER + its digits. */
enum { NULL_TAG, FLOAT_TAG, NEGATIVE_NUMBER, SHORT_NUMBER = 0x10, LONG_NUMBER = 0x1F, TEXT_TAG = 0x20 };

enum { ESCAPE = 1, MAX_FIXED_CELL = 16, SLACK = 32, ROWS_AT_ONCE = 512, MICROSECONDS = 1000000 };

#define USUAL_MOMENT ((uint64_t)0x84) /* the tag of four bytes of seconds */

typedef struct {
    const char *kinds, *descending;
    Py_ssize_t width, key_width, group_width;
} Layout;

static inline bool is_text(char kind) { return kind == STRING || kind == NATURAL || kind == BYTES; }

/* The lowest set bit marks the first byte that is 0 or ESCAPE. */
static inline uint64_t special_bytes(uint64_t word) { return (word - EACH_BYTE(2)) & ~word & EACH_BYTE(0x80); }

/* Encoding */

static inline uint8_t *put_integer(uint8_t *out, int64_t value) {
    uint64_t magnitude = value < 0 ? ~value : value;
    int size = (71 - __builtin_clzll(magnitude | 1)) / 8;
    *out = value < 0 ? 0x7F - size : 0x80 + size;
    store64(out + 1, __builtin_bswap64((uint64_t)value << (64 - 8 * size)));
    return out + 1 + size;
}

/* Seconds, then any fraction: most times have none, and short keys sort faster. */
static inline uint8_t *put_moment(uint8_t *out, int64_t value) {
    uint64_t whole = (uint64_t)value / MICROSECONDS;
    if (likely(whole * MICROSECONDS == (uint64_t)value && whole >> 24 && !(whole >> 32))) {
        /* The same bytes as below, for 1971 to 2105, but of a length that the processor can foresee. */
        store64(out, __builtin_bswap64((USUAL_MOMENT << 32 | whole) << 24));
        return out + 6;
    }
    int64_t seconds = value / MICROSECONDS, fraction = value % MICROSECONDS;
    if (unlikely(fraction < 0)) seconds--, fraction += MICROSECONDS;
    out = put_integer(out, seconds);
    store64(out, fraction ? __builtin_bswap64((uint64_t)(fraction | 0x800000) << 40) : 0);
    return out + (fraction ? 3 : 1);
}

static inline uint8_t *put_float(uint8_t *out, uint64_t bits, bool key) {
    if (key && !(bits << 1)) bits = 0;                                 /* -0.0 equals 0.0 */
    if (key && bits << 1 > 0xFFE0000000000000u) bits = 0x7FF8ull << 48; /* all NaNs are one key, the last */
    *out = FLOAT_TAG;
    store64(out + 1, __builtin_bswap64(bits >> 63 ? ~bits : bits | 1ull << 63));
    return out + 9;
}

/* Ends in 0, which sorts before any more text; bytes 0 and ESCAPE become two. */
static inline uint8_t *put_key_text(uint8_t *out, const View *view, const uint8_t *text) {
    size_t size = view->size, done = 0;
    *out++ = TEXT_TAG;
    if (size <= VIEW_INLINE) {
        uint64_t head = load64(text), tail = load64(text + 4) >> 32;
        if (likely(!(special_bytes(head) & first_bytes(size)) && (size <= 8 || !(special_bytes(tail) & first_bytes(size - 8))))) {
            store64(out, head), store64(out + 8, tail);
            out[size] = 0;
            return out + size + 1;
        }
    } else {
        for (; done + 8 <= size && !special_bytes(load64(text + done)); done += 8) store64(out + done, load64(text + done));
        if (done + 8 > size && !special_bytes(load64(text + size - 8))) store64(out + size - 8, load64(text + size - 8)), done = size;
        out += done;
    }
    for (; done < size; done++) {
        if (text[done] <= ESCAPE) *out++ = ESCAPE;
        *out++ = text[done] + (text[done] <= ESCAPE);
    }
    *out = 0;
    return out + 1;
}

/* Eight digits, one a byte, as four bytes of two. */
static inline uint64_t pack_digits(uint64_t digits) {
    digits = (digits << 4 | digits >> 8) & 0x00FF00FF00FF00FFu;
    digits = (digits | digits >> 8) & 0x0000FFFF0000FFFFu;
    return (digits | digits >> 16) & 0xFFFFFFFFu;
}

static inline uint64_t unpack_digits(uint64_t packed) {
    packed = (packed | packed << 16) & 0x0000FFFF0000FFFFu;
    packed = (packed | packed << 8) & 0x00FF00FF00FF00FFu;
    return ((packed >> 4 | packed << 8) & EACH_BYTE(0x0F)) | EACH_BYTE('0');
}

static bool is_plain_number(const uint8_t *digits, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (digits[i] < '0' || digits[i] > '9') return false;
    return size && digits[0] != '0';
}

/* A plain integer sorts by its number of digits, then by the digits. */
static inline uint8_t *put_natural(uint8_t *out, const View *view, const uint8_t *text) {
    size_t size = view->size;
    if (likely(size && size <= VIEW_INLINE)) {
        uint64_t head = (load64(text) ^ EACH_BYTE('0')) & first_bytes(size);
        uint64_t tail = size > 8 ? (load64(text + 4) ^ EACH_BYTE('0')) >> 32 & first_bytes(size - 8) : 0;
        uint64_t above_nine = (head | tail | (head + EACH_BYTE(6)) | (tail + EACH_BYTE(6))) & EACH_BYTE(0xF0);
        if (!above_nine && (text[0] != '0' || size == 1)) {
            *out = SHORT_NUMBER + size;
            store64(out + 1, pack_digits(head) | (size > 8 ? pack_digits(tail) << 32 : 0));
            return out + 1 + (size + 1) / 2;
        }
    }
    size_t negative = size && text[0] == '-';
    if (!is_plain_number(text + negative, size - negative)) return put_key_text(out, view, text);
    *out = negative ? NEGATIVE_NUMBER : LONG_NUMBER;
    out = put_integer(out + 1, negative ? -(int64_t)size : (int64_t)size);
    for (size_t i = 0; i < size; i++) *out++ = negative ? ~text[i] : text[i];
    return out;
}

static inline uint8_t *put_value_text(uint8_t *out, const View *view, const uint8_t *text) {
    out = put_varint(out, (size_t)view->size + 1);
    if (view->size <= VIEW_INLINE) memcpy(out, text, VIEW_INLINE);
    else memcpy(out, text, view->size);
    return out + view->size;
}

/* One column of a batch, with what its cells need at hand. */
typedef struct {
    const uint8_t *cells, *valid, *const *heaps;
    int64_t first;
    char kind;
    bool descending;
} Input;

static inline bool is_null(const Input *input, int64_t row) {
    return input->valid && !(input->valid[(input->first + row) >> 3] >> ((input->first + row) & 7) & 1);
}

[[gnu::always_inline]] static inline uint8_t *put_cell(uint8_t *out, const Input *input, int64_t row, bool key) {
    char kind = input->kind;
    if (unlikely(is_null(input, row))) return *out = NULL_TAG, out + 1;
    if (kind == MOMENT) return put_moment(out, load64(input->cells + 8 * row));
    if (kind == INTEGER) return put_integer(out, load64(input->cells + 8 * row));
    if (kind == FLOAT) return put_float(out, load64(input->cells + 8 * row), key);
    const View *view = (const View *)input->cells + row;
    const uint8_t *text = view->size <= VIEW_INLINE ? view->text : input->heaps[view->buffer] + view->offset;
    return !key ? put_value_text(out, view, text) : kind == NATURAL ? put_natural(out, view, text) : put_key_text(out, view, text);
}

static inline uint8_t *put_row(uint8_t *out, Layout layout, const Input *restrict inputs, int64_t row) {
    uint8_t *key = out + 3, *order = key, *at = key;
    Py_ssize_t i = 0;
    for (; i < layout.key_width; i++) {
        uint8_t *cell = at;
        at = put_cell(at, &inputs[i], row, true);
        if (unlikely(inputs[i].descending))
            for (; cell < at; cell++) *cell ^= 0xFF;
        if (i < layout.group_width) order = at;
    }
    uint8_t *value = at;
    for (; i < layout.width; i++) at = put_cell(at, &inputs[i], row, false);
    size_t group_size = order - key, order_size = value - order, value_size = at - value;
    if (likely((group_size | order_size | value_size) < 0x80)) {
        out[0] = group_size, out[1] = order_size, out[2] = value_size;
        return at;
    }
    uint8_t header[MAX_ROW_HEADER];
    size_t header_size = put_row_header(header, group_size, order_size, value_size) - header;
    memmove(out + header_size, key, at - key);
    memcpy(out, header, header_size);
    return at + header_size - 3;
}

static size_t longest_encoding(Layout layout, const Input *inputs, int64_t start, int64_t end) {
    size_t size = SLACK + (end - start) * (MAX_ROW_HEADER + layout.width * MAX_FIXED_CELL);
    for (Py_ssize_t i = 0; i < layout.width; i++)
        for (int64_t row = start; is_text(inputs[i].kind) && row < end; row++)
            size += is_null(&inputs[i], row) ? 0 : 2 * (size_t)((const View *)inputs[i].cells)[row].size;
    return size;
}

static void put_rows(Buffer *rows, Layout layout, const struct ArrowArray *batch) {
    Input *inputs = calloc(layout.width + 1, sizeof(Input));
    rows->failed |= !inputs;
    for (Py_ssize_t i = 0; inputs && batch->length && i < layout.width; i++) {
        const struct ArrowArray *column = batch->children[i];
        int64_t first = batch->offset + column->offset;
        inputs[i] = (Input){
            .cells = (const uint8_t *)column->buffers[1] + first * (is_text(layout.kinds[i]) ? sizeof(View) : 8),
            .valid = column->null_count ? column->buffers[0] : nullptr,
            .heaps = (const uint8_t *const *)column->buffers + 2,
            .first = first,
            .kind = layout.kinds[i],
            .descending = i < layout.key_width && layout.descending[i],
        };
    }
    buffer_reserve(rows, batch->length * (3 + 8 * layout.width)); /* a guess that saves most regrowing */
    for (int64_t row = 0; !rows->failed && row < batch->length;) {
        int64_t end = row + ROWS_AT_ONCE < batch->length ? row + ROWS_AT_ONCE : batch->length;
        uint8_t *out = buffer_reserve(rows, longest_encoding(layout, inputs, row, end));
        for (; out && row < end; row++) out = put_row(out, layout, inputs, row);
        if (out) rows->size = out - rows->data;
    }
    free(inputs);
}

static bool matches_layout(struct ArrowArrayStream *stream, const Layout *layout) {
    struct ArrowSchema schema;
    if (stream->get_schema(stream, &schema)) return false;
    bool matches = schema.n_children == layout->width;
    for (Py_ssize_t i = 0; matches && i < layout->width; i++) {
        const char *format = schema.children[i]->format;
        if (is_text(layout->kinds[i])) matches = !strcmp(format, "vu") || !strcmp(format, "vz");
        else matches = strchr("lg", format[0]) || !strncmp(format, "ts", 2) || !strncmp(format, "tD", 2);
    }
    schema.release(&schema);
    return matches;
}

static bool parse_layout(Layout *layout, PyObject *tuple) {
    if (!PyArg_ParseTuple(tuple, "y#y#n", &layout->kinds, &layout->width, &layout->descending, &layout->key_width, &layout->group_width))
        return false;
    if (layout->key_width > layout->width) PyErr_SetString(PyExc_ValueError, "more keys than columns");
    return layout->key_width <= layout->width;
}

static PyObject *encode_rows(PyObject *module, PyObject *args) {
    PyObject *capsule, *tuple;
    Layout layout;
    if (!PyArg_ParseTuple(args, "OO!", &capsule, &PyTuple_Type, &tuple) || !parse_layout(&layout, tuple)) return nullptr;
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    if (!stream) return nullptr;
    if (!matches_layout(stream, &layout)) return PyErr_Format(PyExc_TypeError, "the columns don't match the layout");
    Buffer rows = {0};
    int error;
    Py_BEGIN_ALLOW_THREADS
    for (struct ArrowArray batch; !(error = stream->get_next(stream, &batch)) && batch.release; batch.release(&batch))
        put_rows(&rows, layout, &batch);
    Py_END_ALLOW_THREADS
    if (!error) return bytes_of(&rows);
    buffer_free(&rows);
    return PyErr_Format(PyExc_ValueError, "Polars could not export a batch");
}

/* Decoding. `flip` is all ones for a descending column. Rows come from encode_rows, and are trusted. */

static inline const uint8_t *get_integer(const uint8_t *at, uint64_t flip, int64_t *value) {
    uint8_t tag = *at ^ flip;
    uint64_t sign = tag < 0x80 ? ~(uint64_t)0 : 0;
    int size = (tag ^ sign) & 0x0F;
    *value = __builtin_bswap64(load64(at + 1) ^ flip ^ sign) >> (64 - 8 * size) ^ sign;
    return at + 1 + size;
}

static inline const uint8_t *get_fixed(const uint8_t *at, uint64_t flip, char kind, Column *column) {
    int64_t value;
    uint64_t head = __builtin_bswap64(load64(at) ^ flip);
    if (kind == MOMENT && likely(head >> 56 == USUAL_MOMENT && !(head & 0xFF0000))) {
        column_add_int(column, (int64_t)(uint32_t)(head >> 24) * MICROSECONDS);
        return at + 6;
    }
    if (kind == FLOAT) {
        uint64_t bits = __builtin_bswap64(load64(at + 1) ^ flip);
        value = bits >> 63 ? bits ^ 1ull << 63 : ~bits;
        at += 9;
    } else {
        at = get_integer(at, flip, &value);
    }
    if (kind == MOMENT) {
        uint64_t word = __builtin_bswap64(load64(at) ^ flip);
        value = (uint64_t)value * MICROSECONDS + (word >> 63 ? word >> 40 & 0x7FFFFF : 0);
        at += word >> 63 ? 3 : 1;
    }
    column_add_int(column, value);
    return at;
}

static inline const uint8_t *get_key_text(const uint8_t *at, const uint8_t *end, uint64_t flip, Column *column) {
    uint8_t tag = *at++ ^ flip;
    if (tag > SHORT_NUMBER && tag < LONG_NUMBER) {
        uint64_t packed = load64(at) ^ flip;
        size_t digits = tag - SHORT_NUMBER;
        column_add_short_text(column, unpack_digits(packed & 0xFFFFFFFF), digits > 8 ? unpack_digits(packed >> 32) : 0, digits);
        return at + (digits + 1) / 2;
    }
    uint8_t *text = column_begin_text(column, end - at + SLACK);
    if (unlikely(!text)) return nullptr;
    size_t size = 0;
    if (tag == TEXT_TAG) {
        for (;;) {
            uint64_t word = load64(at) ^ flip, special = special_bytes(word);
            size_t plain = special ? __builtin_ctzll(special) / 8 : 8;
            store64(text + size, word);
            at += plain, size += plain;
            if (!special) continue;
            if (!(uint8_t)(*at++ ^ flip)) break;
            text[size++] = (*at++ ^ flip) - 1;
        }
    } else {
        int64_t signed_size;
        at = get_integer(at, flip, &signed_size);
        for (; size < (size_t)llabs(signed_size); size++) text[size] = *at++ ^ flip ^ (signed_size < 0 ? 0xFF : 0);
    }
    column_end_text(column, size);
    return at;
}

static inline const uint8_t *get_value_text(const uint8_t *at, const uint8_t *end, Column *column) {
    size_t size;
    if (!(at = get_varint(at, end, &size))) return nullptr;
    if (--size <= VIEW_INLINE) column_add_short_text(column, load64(at), load64(at + 8), size);
    else column_add_text(column, at, size);
    return at + size;
}

/* SLACK bytes after the row can be read. */
[[gnu::always_inline]] static inline bool get_row(const Row *row, const Layout *restrict layout, Table *restrict table) {
    const uint8_t *at = row->key;
    for (Py_ssize_t i = 0; at && i < layout->width; i++) {
        Column *column = &table->columns[i];
        uint64_t flip = i < layout->key_width && layout->descending[i] ? ~(uint64_t)0 : 0;
        if (unlikely((uint8_t)(*at ^ flip) == NULL_TAG)) column_add_null(column), at++;
        else if (!is_text(layout->kinds[i])) at = get_fixed(at, flip, layout->kinds[i], column);
        else at = i < layout->key_width ? get_key_text(at, row->end, flip, column) : get_value_text(at, row->end, column);
    }
    return at == row->end;
}

static bool get_rows(const uint8_t *at, const uint8_t *limit, const Layout *layout, Table *table) {
    Row row;
    for (; read_row(at, limit, &row) && limit - row.end >= SLACK; at = row.end)
        if (!get_row(&row, layout, table)) return false;
    size_t rest = limit - at;
    uint8_t *padded = calloc(1, rest + SLACK);
    if (!padded) return false;
    limit = (uint8_t *)memcpy(padded, at, rest) + rest;
    for (at = padded; read_row(at, limit, &row) && get_row(&row, layout, table);) at = row.end;
    bool whole = at == limit;
    free(padded);
    return whole;
}

static PyObject *decode_rows(PyObject *module, PyObject *args) {
    const uint8_t *rows;
    Py_ssize_t size;
    PyObject *tuple, *names;
    Layout layout;
    if (!PyArg_ParseTuple(args, "y#O!O!", &rows, &size, &PyTuple_Type, &tuple, &PyList_Type, &names) || !parse_layout(&layout, tuple))
        return nullptr;
    Table *table = table_new(layout.width);
    if (!table) return PyErr_NoMemory();
    Row first;
    size_t expected_rows = read_row(rows, rows + size, &first) ? size / (first.end - rows) * 9 / 8 : 0;
    for (Py_ssize_t i = 0; i < layout.width; i++) {
        PyObject *item = PyList_GetItem(names, i);
        const char *name = item ? PyUnicode_AsUTF8(item) : nullptr, kind = layout.kinds[i];
        if (!name) return table_free(table), nullptr;
        ColumnType type = kind == INTEGER ? INT64 : kind == FLOAT ? FLOAT64 : kind == MOMENT ? TIME : kind == BYTES ? BINARY : TEXT;
        column_init(&table->columns[i], name, type, expected_rows);
    }
    bool whole;
    Py_BEGIN_ALLOW_THREADS
    whole = get_rows(rows, rows + size, &layout, table);
    Py_END_ALLOW_THREADS
    if (whole) return table_export(table);
    table_free(table);
    return PyErr_Format(PyExc_ValueError, "the shuffle's rows are damaged, or memory ran out");
}

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_rowcodec",
    .m_methods = (PyMethodDef[]){{"encode_rows", encode_rows, METH_VARARGS}, {"decode_rows", decode_rows, METH_VARARGS}, {nullptr}},
};

PyMODINIT_FUNC PyInit__rowcodec(void) { return PyModule_Create(&definition); }
