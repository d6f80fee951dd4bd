/* Sorting, merging and partitioning the shuffle's rows (rows.h). Equal keys keep their order. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <unistd.h>

#include "keytable.h"
#include "rows.h"

/* A window on a key, and below it a number that breaks ties: a row's offset, or a run's position. */
typedef unsigned __int128 Entry;
typedef uint64_t __attribute__((may_alias)) Half;

enum { SORT_WINDOW = 12, MERGE_WINDOW = 14, MAX_RUNS = 0xFFFF, FEW_ENTRIES = 20, SLACK = 32 };

/* Each level of the sort uses up its digit's bits, which bounds the counters of all levels together. */
enum { MAX_DIGIT_BITS = 16, MAX_COUNTERS = (8 * SORT_WINDOW / MAX_DIGIT_BITS) << MAX_DIGIT_BITS };

/* `width` bytes of the key from `depth` on, padded with zeros. No byte from `limit` on is read. */
static inline Entry window_of(const Row *row, size_t depth, size_t width, const uint8_t *limit) {
    if (unlikely(row->key_size <= depth)) return 0;
    const uint8_t *from = row->key + depth;
    size_t size = row->key_size - depth < width ? row->key_size - depth : width;
    uint8_t padded[16];
    if (unlikely(limit - from < 16)) from = memcpy(memset(padded, 0, 16), from, size);
    uint64_t head = load64(from) & first_bytes(size), tail = load64(from + 8) & first_bytes((ptrdiff_t)size - 8);
    return (Entry)__builtin_bswap64(head) << 64 | __builtin_bswap64(tail);
}

/* Most rows are short, and one fixed copy beats a call. `out` has SLACK bytes to spare. */
static inline uint8_t *copy_row(uint8_t *out, const uint8_t *start, const uint8_t *end, const uint8_t *limit) {
    if (likely(end - start <= SLACK && limit - start >= SLACK)) memcpy(out, start, SLACK);
    else memcpy(out, start, end - start);
    return out + (end - start);
}

static PyObject *damaged_rows(void) { return PyErr_Format(PyExc_ValueError, "the shuffle's rows are damaged"); }

/* Sorting */

/* For entries that are all within FEW_ENTRIES of their place. `to` may be `from`. */
static inline void insert_entries(const Entry *from, Entry *to, size_t count) {
    if (!count) return;
    Entry largest = to[0] = from[0];
    for (size_t i = 1; i < count; i++) {
        Entry entry = from[i];
        if (entry >= largest) {
            largest = to[i] = entry;
            continue;
        }
        size_t at = i;
        do to[at] = to[at - 1];
        while (--at && entry < to[at - 1]);
        to[at] = entry;
    }
}

/* A radix sort on the highest bits that vary. The result ends in `sorted`, which is `entries` or `scratch`. */
static void sort_entries(Entry *entries, Entry *scratch, Entry *sorted, size_t count, uint32_t *ends) {
    Entry varying = 0;
    for (size_t i = 1; count > FEW_ENTRIES && i < count; i++) varying |= entries[i] ^ entries[0];
    if (!(varying >> 32)) return insert_entries(entries, sorted, count);
    size_t half = varying >> 64 ? 1 : 0;
    int top = 64 - __builtin_clzll((uint64_t)(varying >> 64 * half)), floor = half ? 0 : 32;
    int bits = 64 - __builtin_clzll(count);
    if (bits > MAX_DIGIT_BITS) bits = MAX_DIGIT_BITS;
    if (bits > top - floor) bits = top - floor;
    int shift = top - bits;
    uint32_t mask = (1u << bits) - 1, largest = 0;
    memset(ends, 0, (mask + 1) * sizeof *ends);
    const Half *halves = (const Half *)entries + half;
    for (size_t i = 0; i < count; i++) ends[halves[2 * i] >> shift & mask]++;
    for (uint32_t digit = 0, start = 0; digit <= mask; digit++) {
        uint32_t size = ends[digit];
        ends[digit] = start;
        start += size;
        if (size > largest) largest = size;
    }
    for (size_t i = 0; i < count; i++) scratch[ends[halves[2 * i] >> shift & mask]++] = entries[i];
    uint32_t done = 0;
    for (uint32_t digit = 0, start = 0; largest > FEW_ENTRIES && digit <= mask; start = ends[digit++]) {
        if (likely(ends[digit] - start <= FEW_ENTRIES)) continue;
        insert_entries(scratch + done, sorted + done, start - done);
        sort_entries(scratch + start, entries + start, sorted + start, ends[digit] - start, ends + mask + 1);
        done = ends[digit];
    }
    insert_entries(scratch + done, sorted + done, count - done);
}

typedef struct {
    const uint8_t *start, *limit;
    Entry *scratch;
    uint32_t *counters;
} Sorting;

static inline Row row_of(const Sorting *sorting, Entry entry) {
    Row row = {0};
    read_row(sorting->start + (uint32_t)entry, sorting->limit, &row);
    return row;
}

/* How far two keys agree, given that they do up to `depth`; at most `most`. */
static inline size_t shared_length(const Row *left, const Row *right, size_t depth, size_t most) {
    if (most > right->key_size) most = right->key_size;
    while (depth + 8 <= most && load64(left->key + depth) == load64(right->key + depth)) depth += 8;
    while (depth < most && left->key[depth] == right->key[depth]) depth++;
    return depth < most ? depth : most;
}

static void sort_from(const Sorting *sorting, Entry *entries, size_t count, size_t depth);

/* Sorts entries by their windows, which end at `depth`, and any that tie by what follows. */
static void sort_windows(const Sorting *sorting, Entry *entries, size_t count, size_t depth, size_t longest_key) {
    sort_entries(entries, sorting->scratch, entries, count, sorting->counters);
    for (size_t start = 0, end; longest_key > depth && start < count; start = end) {
        for (end = start + 1; end < count && !((entries[end] ^ entries[start]) >> 32);) end++;
        if (end + 8 < count) __builtin_prefetch(sorting->start + (uint32_t)entries[end + 8]);
        if (end - start > 1) sort_from(sorting, entries + start, end - start, depth);
    }
}

/* Sorts entries whose keys agree up to `depth`. */
static void sort_from(const Sorting *sorting, Entry *entries, size_t count, size_t depth) {
    Row first = row_of(sorting, entries[0]);
    size_t shared = first.key_size, longest = 0;
    for (size_t i = 1; i < count && shared > depth; i++) {
        if (i + 8 < count) __builtin_prefetch(sorting->start + (uint32_t)entries[i + 8] + depth);
        Row row = row_of(sorting, entries[i]);
        shared = shared_length(&first, &row, depth, shared);
    }
    if (shared >= first.key_size) return;
    if (shared > depth) depth = shared;
    for (size_t i = 0; i < count; i++) {
        if (i + 8 < count) __builtin_prefetch(sorting->start + (uint32_t)entries[i + 8] + depth);
        Row row = row_of(sorting, entries[i]);
        entries[i] = window_of(&row, depth, SORT_WINDOW, sorting->limit) | (uint32_t)entries[i];
        if (row.key_size > longest) longest = row.key_size;
    }
    sort_windows(sorting, entries, count, depth + SORT_WINDOW, longest);
}

/* False if the rows are not `count` whole ones. */
static bool sort_into(uint8_t *out, const Sorting *sorting, Entry *entries, size_t count) {
    const uint8_t *start = sorting->start, *limit = sorting->limit, *at = start;
    size_t found = 0, longest = 0;
    for (Row row; found < count && read_row(at, limit, &row); at = row.end) {
        entries[found++] = window_of(&row, 0, SORT_WINDOW, limit) | (uint32_t)(at - start);
        if (row.key_size > longest) longest = row.key_size;
    }
    if (found != count || at != limit) return false;
    sort_windows(sorting, entries, count, SORT_WINDOW, longest);
    for (size_t i = 0; i < count; i++) {
        if (i + 24 < count) {
            __builtin_prefetch(start + (uint32_t)entries[i + 24]);
            __builtin_prefetch(start + (uint32_t)entries[i + 24] + SLACK - 1);
        }
        Row row = {0};
        read_row(at = start + (uint32_t)entries[i], limit, &row);
        out = copy_row(out, at, row.end, limit);
    }
    return true;
}

static PyObject *sort_rows(PyObject *module, PyObject *args) {
    const char *rows;
    Py_ssize_t size, count;
    if (!PyArg_ParseTuple(args, "y#n", &rows, &size, &count)) return NULL;
    if (size >= UINT32_MAX || count < 0 || count > size) return damaged_rows();
    PyObject *sorted = PyBytes_FromStringAndSize(NULL, size + SLACK);
    size_t entry_bytes = (count + 1) * sizeof(Entry);
    Entry *entries = prefer_huge_pages(malloc(entry_bytes), entry_bytes), *scratch = prefer_huge_pages(malloc(entry_bytes), entry_bytes);
    uint32_t *counters = malloc(MAX_COUNTERS * sizeof *counters);
    bool allocated = sorted && entries && scratch && counters, whole = false;
    if (allocated) {
        Sorting sorting = {(const uint8_t *)rows, (const uint8_t *)rows + size, scratch, counters};
        Py_BEGIN_ALLOW_THREADS
        whole = sort_into((uint8_t *)PyBytes_AS_STRING(sorted), &sorting, entries, count);
        Py_END_ALLOW_THREADS
    }
    free(entries), free(scratch), free(counters);
    if (whole) return _PyBytes_Resize(&sorted, size) ? NULL : sorted;
    Py_XDECREF(sorted);
    return allocated ? damaged_rows() : PyErr_NoMemory();
}

/* Walking rows */

static PyObject *index_rows(PyObject *module, PyObject *args) {
    const uint8_t *rows;
    Py_ssize_t size, block_size;
    uint64_t run;
    if (!PyArg_ParseTuple(args, "y#nK", &rows, &size, &block_size, &run)) return NULL;
    const uint8_t *at = rows, *limit = rows + size;
    Buffer index = {0};
    Py_BEGIN_ALLOW_THREADS
    for (Row first, row; read_row(at, limit, &first);) {
        uint64_t block[3] = {run, at - rows};
        for (at = first.end; at - first.key < block_size && read_row(at, limit, &row);) at = row.end;
        block[2] = at - rows;
        uint8_t header[MAX_ROW_HEADER];
        uint8_t *header_end = put_row_header(header, first.group_size, first.key_size - first.group_size, sizeof block);
        buffer_append(&index, header, header_end - header);
        buffer_append(&index, first.key, first.key_size);
        buffer_append(&index, block, sizeof block);
    }
    Py_END_ALLOW_THREADS
    if (at == limit) return bytes_of(&index);
    buffer_free(&index);
    return damaged_rows();
}

static PyObject *split_rows(PyObject *module, PyObject *args) {
    const uint8_t *at;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &at, &size)) return NULL;
    const uint8_t *limit = at + size;
    PyObject *parts = PyList_New(0);
    for (Row row; parts && read_row(at, limit, &row); at = row.end) {
        const uint8_t *order = row.key + row.group_size, *value = row.key + row.key_size;
        PyObject *part = Py_BuildValue("y#y#y#", row.key, order - row.key, order, value - order, value, row.end - value);
        if (!part || PyList_Append(parts, part)) Py_CLEAR(parts);
        Py_XDECREF(part);
    }
    if (!parts || at == limit) return parts;
    Py_DECREF(parts);
    return damaged_rows();
}

static PyObject *partition_rows(PyObject *module, PyObject *args) {
    const uint8_t *at;
    Py_ssize_t size, count;
    if (!PyArg_ParseTuple(args, "y#n", &at, &size, &count)) return NULL;
    if (count < 1) return PyErr_Format(PyExc_ValueError, "expected at least one partition");
    const uint8_t *limit = at + size;
    Buffer *buffers = calloc(count, sizeof(Buffer));
    if (!buffers) return PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    for (Row row; read_row(at, limit, &row); at = row.end)
        buffer_append(&buffers[home_of(count, hash_bytes(row.key, row.group_size))], at, row.end - at);
    Py_END_ALLOW_THREADS
    PyObject *partitions = at == limit ? PyList_New(count) : damaged_rows();
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *partition = partitions ? bytes_of(&buffers[i]) : NULL;
        if (partition) PyList_SET_ITEM(partitions, i, partition);
        else Py_CLEAR(partitions);
        buffer_free(&buffers[i]);
    }
    free(buffers);
    return partitions;
}

/* Merging */

enum { QUEUED = 32 };

/* A run's next rows are looked at many at a time, which keeps that work out of the tournament's way. */
typedef struct {
    Entry upcoming; /* entries[at + 1], one load nearer */
    Entry entries[QUEUED + 1];
    const uint8_t *starts[QUEUED + 1];
    size_t at, count;
    const uint8_t *limit, *last_block; /* in the buffer; only the last block can pass the range's end */
    Buffer buffer;
    int64_t next_offset, last_block_offset, end_offset;
} Cursor;

typedef struct {
    PyObject_HEAD
    int descriptor, error;
    size_t run_count, leaves, read_size, depth; /* all keys in the range agree up to `depth` */
    Cursor *cursors;
    Entry *losers; /* a tournament tree, with the winner at 0 */
    Buffer low, high;
    bool started, long_keys;
} Merger;

#define EXHAUSTED (~(Entry)0)

/* Reads on until a whole row lies at the cursor's first start. False at the run's end, or on an error. */
static bool read_on(Merger *merger, Cursor *cursor) {
    Buffer *buffer = &cursor->buffer;
    for (Row row; !read_row(cursor->starts[0], cursor->limit, &row);) {
        size_t kept = cursor->limit - cursor->starts[0], wanted = kept > merger->read_size ? kept : merger->read_size;
        if ((int64_t)wanted > cursor->end_offset - cursor->next_offset) wanted = cursor->end_offset - cursor->next_offset;
        if (!wanted) {
            if (kept) merger->error = EBADMSG;
            return false;
        }
        if (kept) memmove(buffer->data, cursor->starts[0], kept);
        buffer->size = kept;
        uint8_t *room = buffer_reserve(buffer, wanted + SLACK);
        ssize_t got = room ? pread(merger->descriptor, room, wanted, cursor->next_offset) : -1;
        if (got <= 0) {
            merger->error = !room ? ENOMEM : got ? errno : EBADMSG;
            return false;
        }
        cursor->next_offset += got;
        cursor->starts[0] = buffer->data;
        cursor->limit = room + got;
        int64_t within = cursor->next_offset - cursor->last_block_offset;
        cursor->last_block = within < 0 ? cursor->limit : within > (int64_t)kept + got ? buffer->data : cursor->limit - within;
    }
    return true;
}

static inline bool is_below(const Row *row, const Buffer *bound) {
    return compare_bytes(row->key, row->key_size, bound->data, bound->size) < 0;
}

/* Queues the rows from the cursor's first start on, and returns the first's entry. */
static Entry fill_queue(Merger *merger, size_t run) {
    Cursor *cursor = &merger->cursors[run];
    if (!read_on(merger, cursor)) return EXHAUSTED;
    const uint8_t *at = cursor->starts[0], *limit = cursor->limit, *checked = merger->high.size ? cursor->last_block : limit;
    size_t count = 0, longest = 0, depth = merger->depth;
    for (Row row; count < QUEUED && read_row(at, limit, &row); cursor->starts[++count] = at = row.end) {
        if (unlikely(at >= checked) && !is_below(&row, &merger->high)) break;
        cursor->entries[count] = window_of(&row, depth, MERGE_WINDOW, limit + SLACK) | run;
        if (row.key_size > longest) longest = row.key_size;
    }
    merger->long_keys |= longest > depth + MERGE_WINDOW;
    cursor->at = 0, cursor->count = count, cursor->upcoming = cursor->entries[1];
    return count ? cursor->entries[0] : EXHAUSTED;
}

static Entry first_in_range(Merger *merger, size_t run) {
    if (run >= merger->run_count) return EXHAUSTED;
    Cursor *cursor = &merger->cursors[run];
    for (Row row; merger->low.size && read_on(merger, cursor); cursor->starts[0] = row.end)
        if (!read_row(cursor->starts[0], cursor->limit, &row) || !is_below(&row, &merger->low)) break;
    return merger->error ? EXHAUSTED : fill_queue(merger, run);
}

static inline Row current_row(const Merger *merger, Entry entry) {
    const Cursor *cursor = &merger->cursors[(uint16_t)entry];
    Row row = {0};
    read_row(cursor->starts[cursor->at], cursor->limit, &row);
    return row;
}

static inline bool precedes(const Merger *merger, Entry left, Entry right, bool long_keys) {
    if (long_keys && !((left ^ right) >> 16) && left != EXHAUSTED && right != EXHAUSTED) {
        Row one = current_row(merger, left), other = current_row(merger, right);
        size_t shared = shared_length(&one, &other, merger->depth + MERGE_WINDOW, one.key_size);
        if (shared < one.key_size && shared < other.key_size) return one.key[shared] < other.key[shared];
    }
    return left < right;
}

/* Fills the tree below `node`, and returns that part's winner. */
static Entry play(Merger *merger, size_t node) {
    if (node >= merger->leaves) return first_in_range(merger, node - merger->leaves);
    Entry left = play(merger, 2 * node), right = play(merger, 2 * node + 1);
    bool left_wins = precedes(merger, left, right, true);
    merger->losers[node] = left_wins ? right : left;
    return left_wins ? left : right;
}

static inline Entry replay(const Merger *merger, size_t run, Entry entry, bool long_keys) {
    Half *tree = (Half *)merger->losers;
    uint64_t low = (uint64_t)entry, high = entry >> 64;
    for (size_t node = (run + merger->leaves) / 2; node; node /= 2) {
        uint64_t other_low = tree[2 * node], other_high = tree[2 * node + 1];
        /* Swapping by mask, since which side wins can't be predicted. */
        uint64_t swap = -(uint64_t)precedes(merger, (Entry)other_high << 64 | other_low, (Entry)high << 64 | low, long_keys);
        uint64_t low_change = (other_low ^ low) & swap, high_change = (other_high ^ high) & swap;
        tree[2 * node] = other_low ^ low_change, tree[2 * node + 1] = other_high ^ high_change;
        low ^= low_change, high ^= high_change;
    }
    return (Entry)high << 64 | low;
}

static uint8_t *merge_into(Merger *merger, uint8_t *out, const uint8_t *limit) {
    Entry winner = merger->losers[0];
    while (winner != EXHAUSTED) {
        size_t run = (uint16_t)winner;
        Cursor *cursor = &merger->cursors[run];
        size_t next = cursor->at + 1;
        const uint8_t *start = cursor->starts[next - 1], *end = cursor->starts[next];
        if (end - start > limit - out) break;
        out = copy_row(out, start, end, end + SLACK);
        Entry entry = cursor->upcoming;
        if (likely(next < cursor->count)) cursor->at = next, cursor->upcoming = cursor->entries[next + 1];
        else cursor->starts[0] = end, entry = fill_queue(merger, run);
        winner = merger->long_keys ? replay(merger, run, entry, true) : replay(merger, run, entry, false);
    }
    merger->losers[0] = winner;
    return out;
}

static PyObject *merger_read(Merger *self, PyObject *args) {
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "n", &size)) return NULL;
    if (!self->started) {
        self->started = true;
        Py_BEGIN_ALLOW_THREADS
        self->losers[0] = play(self, 1);
        Py_END_ALLOW_THREADS
    }
    if (self->losers[0] == EXHAUSTED) {
        size = 0;
    } else {
        const Cursor *first = &self->cursors[(uint16_t)self->losers[0]];
        Py_ssize_t row_size = first->starts[first->at + 1] - first->starts[first->at];
        if (size < row_size) size = row_size;
    }
    PyObject *rows = PyBytes_FromStringAndSize(NULL, size + SLACK);
    if (!rows) return NULL;
    uint8_t *out = (uint8_t *)PyBytes_AS_STRING(rows);
    Py_BEGIN_ALLOW_THREADS
    size = merge_into(self, out, out + size) - out;
    Py_END_ALLOW_THREADS
    if (!self->error) return _PyBytes_Resize(&rows, size) ? NULL : rows;
    Py_DECREF(rows);
    errno = self->error;
    return PyErr_SetFromErrno(PyExc_OSError);
}

static void merger_dealloc(Merger *self) {
    for (size_t run = 0; self->cursors && run < self->run_count; run++) buffer_free(&self->cursors[run].buffer);
    free(self->cursors), free(self->losers), buffer_free(&self->low), buffer_free(&self->high);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *merger_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static const uint8_t nothing[1];
    PyObject *extents;
    const uint8_t *low, *high;
    Py_ssize_t low_size, high_size, read_size;
    int descriptor;
    if (!PyArg_ParseTuple(args, "iO!y#y#n", &descriptor, &PyList_Type, &extents, &low, &low_size, &high, &high_size,
                          &read_size))
        return NULL;
    if (PyList_GET_SIZE(extents) > MAX_RUNS || read_size < 1)
        return PyErr_Format(PyExc_ValueError, "expected at most %d runs, and a positive read size", MAX_RUNS);
    Merger *self = (Merger *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->descriptor = descriptor, self->read_size = read_size, self->run_count = PyList_GET_SIZE(extents);
    self->cursors = calloc(self->run_count + 1, sizeof(Cursor));
    for (self->leaves = 1; self->leaves < self->run_count;) self->leaves *= 2; /* so that all paths are equally long */
    self->losers = calloc(self->leaves, sizeof(Entry));
    buffer_append(&self->low, low, low_size);
    buffer_append(&self->high, high, high_size);
    if (!self->cursors || !self->losers || self->low.failed || self->high.failed) PyErr_NoMemory();
    self->depth = shared_length(&(Row){.key = low}, &(Row){.key = high, .key_size = high_size}, 0, low_size);
    for (size_t run = 0; !PyErr_Occurred() && run < self->run_count; run++) {
        Cursor *cursor = &self->cursors[run];
        cursor->starts[0] = cursor->limit = nothing;
        PyArg_Parse(PyList_GET_ITEM(extents, run), "(LLL)", &cursor->next_offset, &cursor->last_block_offset,
                    &cursor->end_offset);
    }
    if (PyErr_Occurred()) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyTypeObject MergerType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "wikiflow.core._fastgroup.Merger",
    .tp_basicsize = sizeof(Merger),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = merger_new,
    .tp_dealloc = (destructor)merger_dealloc,
    .tp_methods = (PyMethodDef[]){{"read", (PyCFunction)merger_read, METH_VARARGS}, {NULL}},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_fastgroup", .m_size = -1,
    .m_methods = (PyMethodDef[]){{"sort_rows", sort_rows, METH_VARARGS},
                                 {"index_rows", index_rows, METH_VARARGS},
                                 {"split_rows", split_rows, METH_VARARGS},
                                 {"partition_rows", partition_rows, METH_VARARGS},
                                 {NULL}},
};

PyMODINIT_FUNC PyInit__fastgroup(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &MergerType)) Py_CLEAR(module);
    return module;
}
