/* A compact table that gathers Python pairs by key, and turns them into the shuffle's rows (rows.h).
 *
 * A row's value is typed bytes: the key as it was first yielded, then some of that key's values.
 */
#include "keys.h"
#include "keytable.h"
#include "rows.h"

#include <stdckdint.h>

/* Pairs wait in a stage while their slots are fetched. A key's values are cut into rows of about ROW_BYTES. */
enum { STAGE = 32, ROW_BYTES = 16 << 10, TYPED_LONG_BYTES = 9, SORT_ENTRY_BYTES = 32 };
#define SUMMED SIZE_MAX

typedef struct {
    PyObject *key;
    Probe probe;
    size_t key_offset, group_size, log_offset; /* SUMMED if the value is `addend`, and not in the log */
    int64_t addend;
} Staged;

/* In `heads`, before a key's ordered bytes and its typed bytes. */
typedef struct {
    uint32_t group_size, key_size, typed_size;
} Head;

typedef struct {
    KeyTable ids;
    Buffer heads; /* in the order of the ids */
    Buffer sums;  /* an int64 for each id, when summing */
    Buffer log;   /* for each value: a 4-byte id, a varint size, and typed bytes */
} Gathered;

typedef struct {
    PyObject_HEAD
    Py_ssize_t group_by, limit;
    int summing;
    bool busy; /* Python code that runs meanwhile, to pickle say, must not use the table */
    Gathered all;
    KeyWriter keys;
    Staged staged[STAGE];
    size_t staged_count;
} Table;

static void gathered_free(Gathered *all) {
    keytable_free(&all->ids);
    buffer_free(&all->heads), buffer_free(&all->sums), buffer_free(&all->log);
}

/* Gathering */

/* Logs a value under an id that is filled in later. Nearly all sizes take one byte, so that is assumed. */
static inline int log_value(Buffer *log, PyObject *value) {
    size_t start = log->size + 5;
    if (unlikely(!buffer_reserve(log, 5))) return no_memory();
    log->size = start;
    if (typed_put(log, value, 0) < 0) return -1;
    size_t size = log->size - start;
    if (likely(size < 0x80)) return log->data[start - 1] = size, 0;
    uint8_t varint[MAX_VARINT];
    size_t extra = put_varint(varint, size) - varint - 1;
    if (!buffer_reserve(log, extra)) return no_memory();
    memmove(log->data + start + extra, log->data + start, size);
    memcpy(log->data + start - 1, varint, extra + 1);
    log->size += extra;
    return 0;
}

static int add_head(Table *self, const Staged *pair) {
    Buffer *heads = &self->all.heads;
    size_t start = heads->size;
    Head head = {pair->group_size, pair->probe.size};
    buffer_append(heads, &head, sizeof head);
    buffer_append(heads, pair->probe.key, pair->probe.size);
    if (self->summing) buffer_pad(&self->all.sums, self->all.sums.size + 8);
    if (heads->failed || self->all.sums.failed) return no_memory();
    if (typed_put(heads, pair->key, 0) < 0) return -1;
    head.typed_size = heads->size - start - sizeof head - head.key_size;
    memcpy(heads->data + start, &head, sizeof head);
    return 0;
}

static inline int add_to_sum(Table *self, uint32_t id, int64_t addend) {
    int64_t *sum = (int64_t *)self->all.sums.data + id, total;
    if (likely(!ckd_add(&total, *sum, addend))) return *sum = total, 0;
    Buffer *log = &self->all.log;
    buffer_append(log, &id, 4);
    buffer_append(log, &(uint8_t){TYPED_LONG_BYTES}, 1);
    return log->failed ? no_memory() : put_number(log, TYPED_LONG, addend, 8);
}

static void clear_stage(Table *self) {
    while (self->staged_count) Py_DECREF(self->staged[--self->staged_count].key);
    self->keys.out.size = 0;
    self->keys.may_change = false;
}

static int settle(Table *self) {
    uint32_t ids[STAGE];
    size_t count = self->staged_count;
    for (size_t i = 0; i < count; i++) {
        Staged *pair = &self->staged[i];
        pair->probe = make_probe(self->keys.out.data + pair->key_offset, pair->probe.size);
        keytable_prefetch(&self->all.ids, &pair->probe);
    }
    for (size_t i = 0; i < count; i++) {
        /* A long key lies outside its slot. For a short one this fetches the heap's start, with no branch. */
        const KeyTable *table = &self->all.ids;
        const Slot *home = &table->slots[home_of(table->capacity, self->staged[i].probe.hash)];
        __builtin_prefetch((void *)((uintptr_t)table->heap.data + (home->tail & -((uint8_t)home->head == LONG_KEY))));
    }
    for (size_t i = 0; i < count; i++) {
        size_t known = self->all.ids.count;
        ids[i] = keytable_add(&self->all.ids, &self->staged[i].probe);
        if (unlikely(ids[i] == NO_KEY)) return no_memory();
        if (ids[i] == known && add_head(self, &self->staged[i]) < 0) return -1;
        if (self->summing) __builtin_prefetch((int64_t *)self->all.sums.data + ids[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const Staged *pair = &self->staged[i];
        if (pair->log_offset != SUMMED) memcpy(self->all.log.data + pair->log_offset, &ids[i], 4);
        else if (add_to_sum(self, ids[i], pair->addend) < 0) return -1;
    }
    clear_stage(self);
    return 0;
}

static inline int stage_key(Table *self, Staged *pair) {
    KeyWriter *keys = &self->keys;
    PyObject *key = pair->key;
    pair->key_offset = keys->out.size;
    if (self->group_by && !(PyTuple_Check(key) && PyTuple_GET_SIZE(key) >= self->group_by)) {
        PyErr_Format(TypedBytesError, "with group_by=%zd a key must be a tuple of at least that many items, not %.200R",
                     self->group_by, key);
        return -1;
    }
    if (self->group_by ? put_key_items(keys, KEY_TUPLE, key, 0, self->group_by, 0) : put_key(keys, key, 0)) return -1;
    pair->group_size = keys->out.size - pair->key_offset;
    if (self->group_by && put_key_items(keys, KEY_TUPLE, key, self->group_by, PY_SSIZE_T_MAX, 0)) return -1;
    pair->probe.size = keys->out.size - pair->key_offset;
    return unlikely(pair->probe.size > MAX_VALUE_BYTES) ? too_long() : 0;
}

static inline int stage_value(Table *self, Staged *pair, PyObject *value) {
    int overflow = 1;
    if (self->summing && PyLong_CheckExact(value)) pair->addend = PyLong_AsLongLongAndOverflow(value, &overflow);
    pair->log_offset = overflow ? self->all.log.size : SUMMED;
    return overflow ? log_value(&self->all.log, value) : 0;
}

/* What the table takes now, or else the rows while they are sorted. */
static size_t peak_bytes(const Gathered *all) {
    size_t rows = all->heads.size + all->sums.size + all->log.size;
    size_t sorting = SORT_ENTRY_BYTES * all->ids.count, slots = keytable_bytes(&all->ids);
    return 2 * rows + (sorting > slots ? sorting : slots);
}

static int add_pair(Table *self, PyObject *yielded) {
    Staged *pair = &self->staged[self->staged_count];
    PyObject *value;
    if (split_pair(yielded, &pair->key, &value) < 0) return -1;
    self->staged_count++;
    bool failed = stage_key(self, pair) || stage_value(self, pair, value);
    Py_DECREF(value);
    if (failed) return -1;
    bool large = self->keys.out.size > ROW_BYTES || (pair->log_offset != SUMMED && self->all.log.size - pair->log_offset > ROW_BYTES);
    return self->staged_count == STAGE || self->keys.may_change || large ? settle(self) : 0;
}

static bool claim(Table *self) {
    if (self->busy) return PyErr_SetString(PyExc_RuntimeError, "the table is in use, or failed earlier"), false;
    if (!self->all.ids.slots && !keytable_reserve(&self->all.ids, 1 << 10)) return PyErr_NoMemory(), false;
    return self->busy = true;
}

/* The iterator may drain the table between pairs. After a failure the table stays busy: it is half written. */
static PyObject *table_fill(Table *self, PyObject *args) {
    PyObject *pairs, *pair;
    Py_ssize_t most;
    if (!PyArg_ParseTuple(args, "On", &pairs, &most)) return nullptr;
    if (!PyIter_Check(pairs)) return PyErr_Format(PyExc_TypeError, "expected an iterator");
    while ((pair = PyIter_Next(pairs))) {
        bool failed = !claim(self) || add_pair(self, pair) < 0;
        Py_DECREF(pair);
        if (failed) return nullptr;
        self->busy = false;
        if (--most == 0 || (!self->staged_count && peak_bytes(&self->all) >= (size_t)self->limit)) Py_RETURN_TRUE;
    }
    return PyErr_Occurred() ? nullptr : Py_NewRef(Py_False);
}

/* Draining */

typedef struct {
    uint32_t head, size; /* `size` counts the values' bytes, and later says where the next value goes */
    uint32_t newest;     /* in a key's first row: the row that takes its next value */
} Plan;

typedef struct {
    uint8_t *entry;
    const uint8_t *data;
    size_t size;
    uint32_t id;
} Logged;

/* Reads up to STAGE values from `offset` on, and fetches their plans meanwhile. Returns how many. */
static inline size_t read_log(const Gathered *all, size_t *offset, const Plan *plans, Logged *values) {
    Logged *value = values;
    for (; value < values + STAGE && *offset < all->log.size; value++) {
        uint8_t *entry = value->entry = all->log.data + *offset;
        memcpy(&value->id, entry, 4);
        __builtin_prefetch(plans + value->id, 1);
        value->size = entry[4];
        value->data = likely(entry[4] < 0x80) ? entry + 5 : get_varint(entry + 4, entry + 4 + MAX_VARINT, &value->size);
        *offset = value->data + value->size - all->log.data;
    }
    return value - values;
}

static Head head_at(const Gathered *all, size_t offset) {
    Head head;
    memcpy(&head, all->heads.data + offset, sizeof head);
    return head;
}

/* A plan for each row, a key's first at its id. Each logged id becomes the number of the value's row. */
static void plan_rows(Gathered *all, Buffer *plans) {
    for (size_t id = 0, offset = 0; id < all->ids.count; id++) {
        buffer_append(plans, &(Plan){.head = offset, .newest = id}, sizeof(Plan));
        Head head = head_at(all, offset);
        offset += sizeof head + head.key_size + head.typed_size;
    }
    Logged values[STAGE];
    for (size_t offset = 0, count; !plans->failed && (count = read_log(all, &offset, (Plan *)plans->data, values));) {
        for (const Logged *value = values; !plans->failed && value < values + count; value++) {
            Plan *plan = (Plan *)plans->data;
            uint32_t row = plan[value->id].newest;
            if (likely(plan[row].size < ROW_BYTES)) {
                plan[row].size += value->size;
            } else {
                row = plan[value->id].newest = plans->size / sizeof(Plan);
                buffer_append(plans, &(Plan){.head = plan[value->id].head, .size = value->size}, sizeof(Plan));
            }
            memcpy(value->entry, &row, 4);
        }
    }
}

static uint8_t *write_rows(const Gathered *all, Plan *plans, size_t count, uint8_t *rows) {
    uint8_t *out = rows;
    for (size_t row = 0; row < count; row++) {
        Head head = head_at(all, plans[row].head);
        size_t sum_size = row < all->sums.size / 8 ? TYPED_LONG_BYTES : 0;
        out = put_row_header(out, head.group_size, head.key_size - head.group_size, head.typed_size + sum_size + plans[row].size);
        memcpy(out, all->heads.data + plans[row].head + sizeof head, head.key_size + head.typed_size);
        out += head.key_size + head.typed_size + sum_size;
        if (sum_size) out[-9] = TYPED_LONG, store64(out - 8, __builtin_bswap64(load64(all->sums.data + 8 * row)));
        size_t values_size = plans[row].size;
        plans[row].size = out - rows;
        out += values_size;
    }
    Logged values[STAGE];
    for (size_t offset = 0, logged; (logged = read_log(all, &offset, plans, values));) {
        for (size_t i = 0; i < logged; i++) __builtin_prefetch(rows + plans[values[i].id].size, 1);
        for (const Logged *value = values; value < values + logged; value++) {
            uint8_t *place = rows + plans[value->id].size;
            plans[value->id].size += value->size;
            if (value->size == 5) memcpy(place, value->data, 5); /* an int, copied with no call */
            else memcpy(place, value->data, value->size);
        }
    }
    return out;
}

static PyObject *rows_of(Gathered *all) {
    Buffer planned = {0};
    Py_BEGIN_ALLOW_THREADS
    plan_rows(all, &planned);
    keytable_free(&all->ids);
    Py_END_ALLOW_THREADS
    Plan *plans = (Plan *)planned.data;
    size_t count = planned.size / sizeof(Plan), size = 0;
    for (size_t row = 0; row < count; row++) {
        Head head = head_at(all, plans[row].head);
        size += MAX_ROW_HEADER + head.key_size + head.typed_size + TYPED_LONG_BYTES + plans[row].size;
    }
    PyObject *rows = planned.failed || size >= UINT32_MAX ? PyErr_NoMemory() : PyBytes_FromStringAndSize(nullptr, size);
    if (rows) {
        uint8_t *start = (uint8_t *)PyBytes_AS_STRING(rows);
        Py_BEGIN_ALLOW_THREADS
        size = write_rows(all, plans, count, start) - start;
        Py_END_ALLOW_THREADS
    }
    buffer_free(&planned);
    return rows && !_PyBytes_Resize(&rows, size) ? Py_BuildValue("Nn", rows, count) : nullptr;
}

static PyObject *table_drain(Table *self, PyObject *unused) {
    if (!claim(self) || settle(self) < 0) return nullptr;
    PyObject *rows = rows_of(&self->all);
    gathered_free(&self->all);
    self->busy = false;
    return rows;
}

static PyObject *table_all_summed(Table *self, PyObject *unused) {
    if (!claim(self) || settle(self) < 0) return nullptr;
    self->busy = false;
    return PyBool_FromLong(self->summing && !self->all.log.size);
}

static PyObject *table_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    Table *self = (Table *)type->tp_alloc(type, 0);
    if (self && PyArg_ParseTuple(args, "nnp", &self->limit, &self->group_by, &self->summing)) {
        if (self->limit >= 0 && self->limit <= 1 << 30 && self->group_by >= 0) return (PyObject *)self;
        PyErr_SetString(PyExc_ValueError, "expected a limit of up to 1 GB, and a group_by of 0 or more");
    }
    Py_XDECREF(self);
    return nullptr;
}

static void table_dealloc(Table *self) {
    clear_stage(self);
    gathered_free(&self->all);
    buffer_free(&self->keys.out);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject TableType = {
    PyVarObject_HEAD_INIT(nullptr, 0)
    .tp_name = "wikiflow.core.records._pairtable.PairTable",
    .tp_basicsize = sizeof(Table),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = table_new,
    .tp_dealloc = (destructor)table_dealloc,
    .tp_methods = (PyMethodDef[]){{"fill", (PyCFunction)table_fill, METH_VARARGS},
                                  {"drain", (PyCFunction)table_drain, METH_NOARGS},
                                  {"all_summed", (PyCFunction)table_all_summed, METH_NOARGS},
                                  {nullptr}},
};

static PyObject *key_bytes(PyObject *module, PyObject *object) {
    KeyWriter key = {0};
    PyObject *bytes = put_key(&key, object, 0) ? nullptr : PyBytes_FromStringAndSize((char *)key.out.data, key.out.size);
    buffer_free(&key.out);
    return bytes;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_pairtable", .m_size = -1,
    .m_methods = (PyMethodDef[]){{"key_bytes", key_bytes, METH_O}, {nullptr}},
};

PyMODINIT_FUNC PyInit__pairtable(void) {
    PyObject *module = typed_init() || keys_init() ? nullptr : PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &TableType)) Py_CLEAR(module);
    return module;
}
