/* What sorting and merging compare in place of whole rows. */
#ifndef WIKIFLOW_ENTRIES_H
#define WIKIFLOW_ENTRIES_H

#include "rows.h"

/* A window on a key, and below it a number that breaks ties: a row's offset, or a run's position. */
typedef unsigned __int128 Entry;
typedef uint64_t __attribute__((may_alias)) Half;

enum { SLACK = 32 };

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

/* How far two keys agree, given that they do up to `depth`; at most `most`. */
static inline size_t shared_length(const Row *left, const Row *right, size_t depth, size_t most) {
    if (most > right->key_size) most = right->key_size;
    while (depth + 8 <= most && load64(left->key + depth) == load64(right->key + depth)) depth += 8;
    while (depth < most && left->key[depth] == right->key[depth]) depth++;
    return depth < most ? depth : most;
}

#endif
