/* Hands slices of a buffer, as NumPy code finds or makes them, to Polars as a column. */
#include "columns.h"

/* Short slices, and most of the others, are copied as whole words: a call to memcpy costs more than they do. */
enum { SLACK = 32 };
enum { AHEAD = 24 };

/* False if a slice lies outside the data. */
static bool add_slices(Column *column, const Py_buffer *data, const int64_t *starts, const int64_t *ends, size_t rows) {
    const uint8_t *bytes = data->buf;
    const int64_t length = data->len;
    View *views = (View *)column->cells.data;
    for (size_t row = 0; views && row < rows; row++) {
        const int64_t start = starts[row], end = ends[row];
        /* In long rows, each slice is in a cache line of its own. */
        if (rows - row > AHEAD) __builtin_prefetch((const void *)((uintptr_t)bytes + (uintptr_t)starts[row + AHEAD]));
        if (unlikely(start < 0 || end > length)) return false;
        const size_t size = end > start ? (size_t)(end - start) : 0;
        if (unlikely(!size || size > SLACK || length - start < SLACK || column->heap.capacity - column->heap.size < SLACK)) {
            column->length = row, column->cells.size = row * sizeof(View);
            if (size) column_add_text(column, bytes + start, size);
            else column_add_null(column);
            if (column->heap.failed) break;
            continue;
        }
        const uint64_t head = load64(bytes + start);
        if (size <= VIEW_INLINE) {
            store64(&views[row], size | (head & first_bytes(size)) << 32);
            store64(views[row].text + 4, load64(bytes + start + 4) & first_bytes((ptrdiff_t)size - 4));
        } else {
            store64(&views[row], size | head << 32);
            store64(views[row].text + 4, (uint64_t)column->heap.size << 32);
            memcpy(column->heap.data + column->heap.size, bytes + start, SLACK);
            column->heap.size += size;
        }
    }
    column->length = rows, column->cells.size = rows * sizeof(View);
    return true;
}

/* The bytes of the slices that their views can't hold, so that the heap is allocated once. */
static size_t heap_bytes(const int64_t *starts, const int64_t *ends, size_t rows) {
    uint64_t total = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t size = (uint64_t)ends[row] - (uint64_t)starts[row];
        total += size > VIEW_INLINE && size <= INT32_MAX ? size : 0;
    }
    return total;
}

static PyObject *slices(PyObject *module, PyObject *arguments) {
    Py_buffer data, starts, ends;
    int is_text;
    if (!PyArg_ParseTuple(arguments, "y*y*y*p", &data, &starts, &ends, &is_text)) return nullptr;
    size_t rows = (size_t)starts.len / 8;
    bool valid = starts.len == ends.len && (!rows || ((uintptr_t)starts.buf | (uintptr_t)ends.buf) % 8 == 0);
    Table *table = table_new(1);
    if (table && valid) {
        Py_BEGIN_ALLOW_THREADS
        column_init(&table->columns[0], "", is_text ? TEXT : BINARY, rows);
        size_t heap = heap_bytes(starts.buf, ends.buf, rows);
        if (heap > INT32_MAX - 2 * SLACK) table->columns[0].heap.failed = true;
        else if (buffer_reserve(&table->columns[0].heap, heap + SLACK))
            valid = add_slices(&table->columns[0], &data, starts.buf, ends.buf, rows);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&data), PyBuffer_Release(&starts), PyBuffer_Release(&ends);
    if (valid) return table_export(table);
    table_free(table);
    return PyErr_Format(PyExc_ValueError, "expected as many starts as ends, all within the data");
}

static PyMethodDef methods[] = {{"slices", slices, METH_VARARGS, nullptr}, {0}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_slices", .m_methods = methods};

PyMODINIT_FUNC PyInit__slices(void) { return PyModule_Create(&definition); }
