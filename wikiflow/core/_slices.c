/* Hands slices of a buffer, as NumPy code finds or makes them, to Polars as a column. */
#include "columns.h"

static bool add_slices(Column *column, const Py_buffer *data, const int64_t *starts, const int64_t *ends, size_t rows) {
    const uint8_t *bytes = data->buf;
    for (size_t row = 0; row < rows; row++) {
        int64_t start = starts[row], end = ends[row];
        if (unlikely(start < 0 || end > data->len)) return false;
        if (unlikely(end <= start)) {
            column_add_null(column);
            continue;
        }
        size_t size = (size_t)(end - start);
        uint8_t *room = column_begin_text(column, size + 32);
        if (unlikely(!room)) break;
        if (likely(size <= 32 && data->len - start >= 32)) memcpy(room, bytes + start, 32); /* needs no call */
        else memcpy(room, bytes + start, size);
        column_end_text(column, size);
    }
    return true;
}

static PyObject *slices(PyObject *module, PyObject *arguments) {
    Py_buffer data, starts, ends;
    int is_text;
    if (!PyArg_ParseTuple(arguments, "y*y*y*p", &data, &starts, &ends, &is_text)) return NULL;
    size_t rows = (size_t)starts.len / 8;
    bool valid = starts.len == ends.len && (!rows || ((uintptr_t)starts.buf | (uintptr_t)ends.buf) % 8 == 0);
    Table *table = table_new(1);
    if (table && valid) {
        Py_BEGIN_ALLOW_THREADS
        column_init(&table->columns[0], "", is_text ? TEXT : BINARY, rows);
        valid = add_slices(&table->columns[0], &data, starts.buf, ends.buf, rows);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&data), PyBuffer_Release(&starts), PyBuffer_Release(&ends);
    if (valid) return table_export(table);
    table_free(table);
    return PyErr_Format(PyExc_ValueError, "expected as many starts as ends, all within the data");
}

static PyMethodDef methods[] = {{"slices", slices, METH_VARARGS, NULL}, {0}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_slices", .m_methods = methods};

PyMODINIT_FUNC PyInit__slices(void) { return PyModule_Create(&definition); }
