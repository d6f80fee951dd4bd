/* A stable merge of sorted runs in a file, by a tournament tree. */
#ifndef WIKIFLOW_MERGING_H
#define WIKIFLOW_MERGING_H

#include "entries.h"

#include <errno.h>
#include <unistd.h>

enum { MERGE_WINDOW = 14, MAX_RUNS = 0xFFFF, QUEUED = 32 };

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

#endif
