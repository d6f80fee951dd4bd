/* Columns built in C and handed to Polars with no copy, through the Arrow C data interface.
 *
 *     Table *table = table_new(2);                     no GIL needed until table_export
 *     column_init(&table->columns[0], "id", INT64, 0);
 *     column_add_int(&table->columns[0], 7);           running out of memory sets `failed`
 *     return table_export(table);                      core/arrow.py's `to_frame` takes the result
 *
 * Polars trusts TEXT to be UTF-8: check it first, or use BINARY.
 */
#ifndef WIKIFLOW_COLUMNS_H
#define WIKIFLOW_COLUMNS_H

#include "arrow.h"
#include "buffer.h"

typedef enum { INT64, FLOAT64, TIME, TEXT, BINARY } ColumnType; /* TIME: microseconds since 1970, UTC */

typedef struct {
    char *name;
    ColumnType type;
    Buffer cells;   /* eight bytes, or one View, for each row */
    Buffer heap;    /* text too long for its View */
    Buffer nulls;   /* a set bit for each null, up to the last one; inverted on export */
    size_t length, null_count;
    int64_t heap_size;
    const void *exported[4];
} Column;

typedef struct {
    size_t width;
    Column columns[];
} Table;

static inline Table *table_new(size_t width) {
    Table *table = calloc(1, sizeof(Table) + width * sizeof(Column));
    if (table) table->width = width;
    return table;
}

static inline void column_free(Column *column) {
    free(column->name);
    buffer_free(&column->cells);
    buffer_free(&column->heap);
    buffer_free(&column->nulls);
}

static inline void table_free(Table *table) {
    for (size_t i = 0; table && i < table->width; i++) column_free(&table->columns[i]);
    free(table);
}

static inline size_t cell_size(ColumnType type) { return type >= TEXT ? sizeof(View) : 8; }

static inline void column_init(Column *column, const char *name, ColumnType type, size_t expected_rows) {
    column->name = strdup(name);
    column->type = type;
    buffer_reserve(&column->cells, (expected_rows + 1) * cell_size(type));
    if (!column->name) column->cells.failed = true;
}

static inline void column_add_int(Column *column, int64_t value) {
    buffer_append(&column->cells, &value, 8);
    column->length++;
}

static inline void column_add_float(Column *column, double value) {
    buffer_append(&column->cells, &value, 8);
    column->length++;
}

/* Room to write a text of at most `limit` bytes, or nullptr; column_end_text adds what was written. */
static inline uint8_t *column_begin_text(Column *column, size_t limit) {
    if (column->heap.size + limit > INT32_MAX) column->heap.failed = true;
    return column->heap.failed ? nullptr : buffer_reserve(&column->heap, limit + sizeof(View));
}

/* Adds the first `size` bytes of two words, where that is at most VIEW_INLINE. */
static inline void column_add_short_text(Column *column, uint64_t head, uint64_t tail, size_t size) {
    uint8_t *view = buffer_reserve(&column->cells, sizeof(View));
    if (unlikely(!view)) return;
    head &= first_bytes(size), tail &= first_bytes((ptrdiff_t)size - 8);
    store64(view, size | head << 32);
    store64(view + 8, head >> 32 | tail << 32);
    column->cells.size += sizeof(View);
    column->length++;
}

static inline void column_end_text(Column *column, size_t size) {
    const uint8_t *text = column->heap.data + column->heap.size;
    if (size <= VIEW_INLINE) return column_add_short_text(column, load64(text), load64(text + 8), size);
    uint64_t view[2] = {size | load64(text) << 32, (uint64_t)column->heap.size << 32};
    buffer_append(&column->cells, view, sizeof view);
    column->heap.size += size;
    column->length++;
}

static inline void column_add_text(Column *column, const void *text, size_t size) {
    uint8_t *room = column_begin_text(column, size);
    if (!room) return;
    if (size) memcpy(room, text, size);
    column_end_text(column, size);
}

/* Adds row `row` again. Long text is shared, not copied. The row must not be null. */
static inline void column_repeat(Column *column, size_t row) {
    size_t size = cell_size(column->type);
    uint8_t *room = buffer_reserve(&column->cells, size);
    if (!room || (row + 1) * size > column->cells.size) return;
    memcpy(room, column->cells.data + row * size, size);
    column->cells.size += size;
    column->length++;
}

static inline void column_add_null(Column *column) {
    buffer_pad(&column->nulls, column->length / 8 + 1);
    if (!column->nulls.failed) column->nulls.data[column->length / 8] |= 1 << column->length % 8;
    buffer_pad(&column->cells, column->cells.size + cell_size(column->type));
    column->null_count++;
    column->length++;
}

static inline void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release) schema->children[i]->release(schema->children[i]);
    free(schema->private_data);
    schema->release = nullptr;
}

static inline void release_array(struct ArrowArray *array) {
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release) array->children[i]->release(array->children[i]);
    free(array->private_data);
    array->release = nullptr;
}

static inline void release_column(struct ArrowArray *array) {
    column_free(array->private_data);
    release_array(array);
}

static inline void drop_schema_capsule(PyObject *capsule) {
    struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, "arrow_schema");
    if (schema->release) schema->release(schema);
    free(schema);
}

static inline void drop_array_capsule(PyObject *capsule) {
    struct ArrowArray *array = PyCapsule_GetPointer(capsule, "arrow_array");
    if (array->release) array->release(array);
    free(array);
}

/* Moves a column into a schema and an array that a consumer may release on their own. */
static inline bool column_export(Column *source, struct ArrowSchema *schema, struct ArrowArray *array) {
    static const char *const formats[] = {"l", "g", "tsu:UTC", "vu", "vz"};
    if (source->null_count) buffer_pad(&source->nulls, source->length / 8 + 1);
    if (source->type >= TEXT) buffer_reserve(&source->heap, 1);
    if (source->cells.failed || source->heap.failed || source->nulls.failed) return false;
    Column *column = malloc(sizeof(Column));
    if (!column) return false;
    *column = *source;
    memset(source, 0, sizeof(Column));
    for (size_t i = 0; i < column->nulls.size; i++) column->nulls.data[i] ^= 0xFF;
    column->heap_size = (int64_t)column->heap.size;
    column->exported[0] = column->nulls.data;
    column->exported[1] = column->cells.data;
    column->exported[2] = column->heap.data;
    column->exported[3] = &column->heap_size;
    *schema = (struct ArrowSchema){.format = formats[column->type], .name = column->name, .flags = ARROW_NULLABLE,
                                   .release = release_schema, .private_data = column->name};
    column->name = nullptr;
    *array = (struct ArrowArray){.length = (int64_t)column->length, .null_count = (int64_t)column->null_count,
                                 .n_buffers = column->type >= TEXT ? 4 : 2, .buffers = column->exported,
                                 .release = release_column, .private_data = column};
    return true;
}

/* Frees the table, whose columns must be of one length, and returns (schema capsule, array capsule). */
static inline PyObject *table_export(Table *table) {
    static const void *no_nulls[1];
    if (!table) return PyErr_NoMemory();
    size_t width = table->width;
    struct ArrowSchema *schema = calloc(1, sizeof *schema);
    struct ArrowArray *array = calloc(1, sizeof *array);
    struct ArrowSchema **schemas = calloc(width + 1, sizeof *schemas + sizeof **schemas);
    struct ArrowArray **arrays = calloc(width + 1, sizeof *arrays + sizeof **arrays);
    if (!schema || !array || !schemas || !arrays) {
        free(schema), free(array), free(schemas), free(arrays), table_free(table);
        return PyErr_NoMemory();
    }
    *schema = (struct ArrowSchema){.format = "+s", .name = "", .n_children = (int64_t)width, .children = schemas,
                                   .release = release_schema, .private_data = schemas};
    *array = (struct ArrowArray){.length = width ? (int64_t)table->columns[0].length : 0, .n_buffers = 1,
                                 .buffers = no_nulls, .n_children = (int64_t)width, .children = arrays,
                                 .release = release_array, .private_data = arrays};
    bool whole = true;
    for (size_t i = 0; i < width; i++) {
        schemas[i] = (struct ArrowSchema *)(schemas + width) + i;
        arrays[i] = (struct ArrowArray *)(arrays + width) + i;
        whole &= column_export(&table->columns[i], schemas[i], arrays[i]) && arrays[i]->length == array->length;
    }
    table_free(table);
    PyObject *capsules = Py_BuildValue("NN", PyCapsule_New(schema, "arrow_schema", drop_schema_capsule),
                                       PyCapsule_New(array, "arrow_array", drop_array_capsule));
    if (whole || !capsules) return capsules;
    Py_DECREF(capsules);
    return PyErr_NoMemory();
}

#endif
