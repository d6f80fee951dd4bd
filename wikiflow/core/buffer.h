/* A growing array of bytes that needs no GIL. Check `failed` once, at the end. */
#ifndef WIKIFLOW_BUFFER_H
#define WIKIFLOW_BUFFER_H

#include <Python.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "wikiflow needs a little-endian processor"
#endif

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

typedef struct {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} Buffer;

static inline uint64_t load64(const void *from) {
    uint64_t word;
    memcpy(&word, from, 8);
    return word;
}

static inline void store64(void *to, uint64_t word) { memcpy(to, &word, 8); }

/* A mask of a word's first `count` bytes, for a count from -8 to 16. It is looked up, since that needs no branch. */
static inline uint64_t first_bytes(ptrdiff_t count) {
    static const uint8_t masks[32] = {[0 ... 15] = 0xFF};
    return load64(masks + 16 - count);
}

/* For a large array that is read at random: with small pages, finding the page costs as much as the read. */
static inline void *prefer_huge_pages(void *array, size_t size) {
#ifdef MADV_HUGEPAGE
    uintptr_t huge = 2 << 20, start = ((uintptr_t)array + huge - 1) & -huge, end = ((uintptr_t)array + size) & -huge;
    if (array && start < end) madvise((void *)start, end - start, MADV_HUGEPAGE);
#endif
    return array;
}

[[gnu::noinline, maybe_unused]] static uint8_t *buffer_grow(Buffer *buffer, size_t more) {
    size_t capacity = buffer->size + more + 64;
    if (capacity < buffer->capacity * 2) capacity = buffer->capacity * 2;
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return nullptr;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

/* The end of the buffer, with room for `more` bytes; nullptr if memory ran out. */
static inline uint8_t *buffer_reserve(Buffer *buffer, size_t more) {
    return likely(buffer->capacity - buffer->size > more) ? buffer->data + buffer->size : buffer_grow(buffer, more);
}

static inline void buffer_append(Buffer *buffer, const void *data, size_t size) {
    uint8_t *room = buffer_reserve(buffer, size);
    if (unlikely(!room || !size)) return;
    memcpy(room, data, size);
    buffer->size += size;
}

/* Appends zeros until the buffer is `size` long. */
static inline void buffer_pad(Buffer *buffer, size_t size) {
    uint8_t *room = size > buffer->size ? buffer_reserve(buffer, size - buffer->size) : nullptr;
    if (!room) return;
    memset(room, 0, size - buffer->size);
    buffer->size = size;
}

static inline void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

/* Frees the buffer and returns its content. This alone needs the GIL. */
static inline PyObject *bytes_of(Buffer *buffer) {
    PyObject *bytes = buffer->failed ? PyErr_NoMemory() : PyBytes_FromStringAndSize((char *)buffer->data, buffer->size);
    buffer_free(buffer);
    return bytes;
}

#endif
