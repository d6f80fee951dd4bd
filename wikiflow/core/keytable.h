/* A compact hash table that numbers byte keys from 0, in the order they were added.
 *
 * A short key lies in its 16-byte slot, so finding it costs one cache miss. To hide that too, make the
 * probes of several keys and prefetch them before using any.
 */
#ifndef WIKIFLOW_KEYTABLE_H
#define WIKIFLOW_KEYTABLE_H

#include "buffer.h"

enum { SLOT_INLINE = 11, LONG_KEY = 0xFF };
#define NO_KEY UINT32_MAX

/* Short key: its size + 1, then its bytes. Long key: LONG_KEY, 7 bytes of hash, and its place in the heap. */
typedef struct {
    uint64_t head;
    uint32_t tail, id;
} Slot;

typedef struct {
    Slot *slots;
    size_t capacity, count;
    Buffer heap; /* each long key, after its 4-byte size */
} KeyTable;

typedef struct {
    const uint8_t *key;
    size_t size;
    Slot slot;
    uint64_t hash;
} Probe;

static inline uint64_t mix(uint64_t left, uint64_t right) {
    unsigned __int128 product = (unsigned __int128)(left ^ 0x9E3779B97F4A7C15u) * (right ^ 0xD6E8FEB86659FD93u);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Up to 8 bytes as a little-endian number, reading none past them. */
static inline uint64_t load_short(const uint8_t *from, size_t size) {
    if (size >= 4) {
        uint32_t low, high;
        memcpy(&low, from, 4);
        memcpy(&high, from + size - 4, 4);
        return low | (uint64_t)high << 8 * (size - 4);
    }
    if (!size) return 0;
    return from[0] | (uint64_t)from[size / 2] << 8 * (size / 2) | (uint64_t)from[size - 1] << 8 * (size - 1);
}

/* The same on every machine, since it also picks a key's partition. */
static inline uint64_t hash_bytes(const uint8_t *key, size_t size) {
    uint64_t hash = size;
    for (; size > 8; key += 8, size -= 8) hash = mix(load64(key), hash) + hash;
    return mix(mix(load_short(key, size), hash), hash);
}

static inline uint64_t slot_hash(Slot slot) {
    return (uint8_t)slot.head == LONG_KEY ? slot.head : mix(mix(slot.head, slot.tail), slot.tail);
}

static inline Probe make_probe(const uint8_t *key, size_t size) {
    Slot slot = {0};
    if (size > SLOT_INLINE) {
        slot.head = hash_bytes(key, size) | LONG_KEY;
    } else if (size > 7) {
        slot.head = load64(key) << 8 | (size + 1);
        slot.tail = (uint32_t)(load64(key + size - 8) >> 8 * (15 - size));
    } else {
        slot.head = load_short(key, size) << 8 | (size + 1);
    }
    return (Probe){.key = key, .size = size, .slot = slot, .hash = slot_hash(slot)};
}

static inline size_t home_of(size_t capacity, uint64_t hash) { return (unsigned __int128)hash * capacity >> 64; }

static inline void keytable_prefetch(const KeyTable *table, const Probe *probe) {
    __builtin_prefetch(&table->slots[home_of(table->capacity, probe->hash)]);
}

/* The key of an occupied slot, whose `head` is not 0. */
static inline const uint8_t *slot_key(const KeyTable *table, const Slot *slot, size_t *size) {
    if ((uint8_t)slot->head != LONG_KEY) {
        *size = (uint8_t)slot->head - 1;
        return (const uint8_t *)slot + 1;
    }
    uint32_t stored_size;
    memcpy(&stored_size, table->heap.data + slot->tail, 4);
    *size = stored_size;
    return table->heap.data + slot->tail + 4;
}

/* The key's slot, or the empty one where it belongs. */
static inline Slot *keytable_slot(const KeyTable *table, const Probe *probe) {
    for (size_t at = home_of(table->capacity, probe->hash);; at = at + 1 == table->capacity ? 0 : at + 1) {
        Slot *slot = &table->slots[at];
        if (slot->head == probe->slot.head) {
            if (probe->size <= SLOT_INLINE) {
                if (slot->tail == probe->slot.tail) return slot;
                continue;
            }
            size_t size;
            const uint8_t *key = slot_key(table, slot, &size);
            if (size == probe->size && !memcmp(key, probe->key, size)) return slot;
        } else if (!slot->head) {
            return slot;
        }
    }
}

/* Makes room for `keys` keys; a zeroed table needs this before any other use. False if memory ran out. */
static inline bool keytable_reserve(KeyTable *table, size_t keys) {
    size_t capacity = keys + keys / 2 + 16;
    if (capacity <= table->capacity) return true;
    Slot *slots = prefer_huge_pages(calloc(capacity, sizeof(Slot)), capacity * sizeof(Slot));
    if (!slots) return false;
    for (size_t i = 0; i < table->capacity; i++) {
        if (!table->slots[i].head) continue;
        size_t at = home_of(capacity, slot_hash(table->slots[i]));
        while (slots[at].head) at = at + 1 == capacity ? 0 : at + 1;
        slots[at] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->capacity = capacity;
    return true;
}

static inline uint32_t keytable_find(const KeyTable *table, const Probe *probe) {
    const Slot *slot = keytable_slot(table, probe);
    return slot->head ? slot->id : NO_KEY;
}

/* The key's number, which is the old `count` if the key is new; NO_KEY if memory ran out. */
static inline uint32_t keytable_add(KeyTable *table, const Probe *probe) {
    Slot *slot = keytable_slot(table, probe);
    if (likely(slot->head)) return slot->id;
    if (table->count + table->count / 2 + 8 > table->capacity) {
        if (table->count >= INT32_MAX || !keytable_reserve(table, table->count * 2)) return NO_KEY;
        slot = keytable_slot(table, probe);
    }
    Slot added = probe->slot;
    if (probe->size > SLOT_INLINE) {
        if (table->heap.size + probe->size >= UINT32_MAX) return NO_KEY;
        uint32_t size = (uint32_t)probe->size;
        added.tail = (uint32_t)table->heap.size;
        buffer_append(&table->heap, &size, 4);
        buffer_append(&table->heap, probe->key, size);
        if (table->heap.failed) return NO_KEY;
    }
    added.id = (uint32_t)table->count++;
    *slot = added;
    return added.id;
}

static inline size_t keytable_bytes(const KeyTable *table) {
    return table->capacity * sizeof(Slot) + table->heap.capacity;
}

static inline void keytable_free(KeyTable *table) {
    free(table->slots);
    buffer_free(&table->heap);
    *table = (KeyTable){0};
}

#endif
