/* A stable radix sort of rows by their keys. */
#ifndef WIKIFLOW_SORTING_H
#define WIKIFLOW_SORTING_H

#include "entries.h"

enum { SORT_WINDOW = 12, FEW_ENTRIES = 20 };

/* Each level of the sort uses up its digit's bits, which bounds the counters of all levels together. */
enum { MAX_DIGIT_BITS = 16, MAX_COUNTERS = (8 * SORT_WINDOW / MAX_DIGIT_BITS) << MAX_DIGIT_BITS };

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

#endif
