/* A stretch of a log line. */
#ifndef WIKIFLOW_LOGS_SPAN_H
#define WIKIFLOW_LOGS_SPAN_H

#include "buffer.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef struct {
    const uint8_t *start, *end; /* both NULL where the line has no such field */
} Span;

#define span_is(span, literal) \
    (span_size(span) == sizeof(literal) - 1 && !memcmp((span).start, literal, sizeof(literal) - 1))

static inline size_t span_size(Span span) { return span.start ? (size_t)(span.end - span.start) : 0; }

static inline bool is_digit(uint8_t c) { return (uint8_t)(c - '0') < 10; }

static inline bool is_letter(uint8_t c) { return (uint8_t)((c | 32) - 'a') < 26; }

static inline bool is_blank(uint8_t c) { return c == ' ' || c == '\t' || c == '\r'; }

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

/* The first quote from `at` that no backslash escapes, or `end`. */
static inline const uint8_t *find_quote(const uint8_t *at, const uint8_t *end) {
    while (true) {
        const uint8_t *quote = find_byte(at, end, '"'), *slashes = quote;
        while (slashes > at && slashes[-1] == '\\') slashes--;
        if (quote == end || (quote - slashes) % 2 == 0) return quote;
        at = quote + 1;
    }
}

#endif
