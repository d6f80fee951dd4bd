/* A stretch of bytes, and what the dump and log scanners both ask of one. */
#ifndef WIKIFLOW_SPAN_H
#define WIKIFLOW_SPAN_H

#include "buffer.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define INLINE [[gnu::always_inline]] static inline

typedef struct {
    const uint8_t *start, *end; /* both nullptr where a record has no such field */
} Span;

#define span_is(span, literal) \
    (span_size(span) == sizeof(literal) - 1 && !memcmp((span).start, literal, sizeof(literal) - 1))

static inline size_t span_size(Span span) { return span.start ? (size_t)(span.end - span.start) : 0; }

static inline bool is_digit(uint8_t c) { return (uint8_t)(c - '0') < 10; }

static inline bool is_letter(uint8_t c) { return (uint8_t)((c | 32) - 'a') < 26; }

static inline bool is_blank(uint8_t c) { return c == ' ' || c == '\t' || c == '\r'; }

/* memcmp, without the call, for sizes of names. */
INLINE bool same_bytes(const uint8_t *a, const uint8_t *b, size_t size) {
    if (size > 32) return !memcmp(a, b, size);
    if (size > 16) return !memcmp(a, b, 16) && !memcmp(a + size - 16, b + size - 16, 16);
    if (size >= 8) return load64(a) == load64(b) && load64(a + size - 8) == load64(b + size - 8);
    if (size >= 4) return !memcmp(a, b, 4) && !memcmp(a + size - 4, b + size - 4, 4);
    return !size || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

/* The first `c` from `at`, or `end`. */
static inline const uint8_t *find_byte(const uint8_t *at, const uint8_t *end, uint8_t c) {
#ifdef __SSE2__
    if (end - at >= 16) { /* most fields are so short that a call would cost more than the search */
        int hits = _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)at), _mm_set1_epi8((char)c)));
        if (hits) return at + __builtin_ctz(hits);
    }
#endif
    const uint8_t *found = memchr(at, c, (size_t)(end - at));
    return found ? found : end;
}

/* The size of the UTF-8 sequence of two or more bytes at `at`; 0 if there is none. */
static inline size_t utf8_size(const uint8_t *at, const uint8_t *end) {
    size_t size = *at < 0xC2 ? 0 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : *at < 0xF5 ? 4 : 0;
    if (!size || (size_t)(end - at) < size) return 0;
    uint8_t low = *at == 0xE0 ? 0xA0 : *at == 0xF0 ? 0x90 : 0x80, high = *at == 0xED ? 0x9F : *at == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < size; i++, low = 0x80, high = 0xBF)
        if (at[i] < low || at[i] > high) return 0;
    return size;
}

#endif
