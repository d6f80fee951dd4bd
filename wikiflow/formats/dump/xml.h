/* As much of XML as dumps need: tags, attributes and nesting. Text is only passed over here. */
#ifndef WIKIFLOW_DUMP_XML_H
#define WIKIFLOW_DUMP_XML_H

#include "../span.h"

typedef struct {
    const uint8_t *start; /* its '<' */
    Span name, attributes;
    bool closing, empty;
} Tag;

typedef struct {
    const uint8_t *at, *end;
    const char *problem; /* the first fault; nothing is read after it */
    const uint8_t *problem_at;
} Cursor;

static inline bool is_space(uint8_t c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

[[gnu::cold]] static bool fail(Cursor *cursor, const uint8_t *at, const char *problem) {
    if (!cursor->problem) cursor->problem = problem, cursor->problem_at = at;
    return false;
}

/* find_byte, for where the byte is usually near. */
INLINE const uint8_t *find_near(const uint8_t *at, const uint8_t *end, uint8_t c) {
#ifdef __SSE2__
    for (int round = 0; round < 3 && likely(end - at >= 16); round++, at += 16) {
        int found = _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128((const void *)at), _mm_set1_epi8((char)c)));
        if (found) return at + __builtin_ctz((unsigned)found);
    }
#endif
    return find_byte(at, end, c);
}

INLINE const uint8_t *name_end(const uint8_t *at, const uint8_t *end) {
    while (at < end && (*at > '>' || (*at >= '-' && *at <= ':' && *at != '/'))) at++;
    return at;
}

#define starts_with(at, end, literal) \
    ((size_t)((end) - (at)) >= sizeof(literal) - 1 && !memcmp(at, literal, sizeof(literal) - 1))

static inline const uint8_t *after(const uint8_t *at, const uint8_t *end, const char *literal) {
    const uint8_t *found = memmem(at, (size_t)(end - at), literal, strlen(literal));
    return found ? found + strlen(literal) : nullptr;
}

/* The end of the comment, CDATA section, instruction or declaration at `at`; nullptr if it is unfinished. */
static inline const uint8_t *after_special(const uint8_t *at, const uint8_t *end) {
    if (starts_with(at, end, "<?")) return after(at + 2, end, "?>");
    if (starts_with(at, end, "<!--")) return after(at + 4, end, "-->");
    return starts_with(at, end, "<![CDATA[") ? after(at + 9, end, "]]>") : after(at, end, ">");
}

[[gnu::noinline]] static bool skip_special(Cursor *cursor, const uint8_t *at) {
    const uint8_t *next = after_special(at, cursor->end);
    if (!next) return fail(cursor, at, "unfinished");
    if (starts_with(at, next, "<!DOCTYPE")) {
        if (memchr(at, '[', (size_t)(next - at))) return fail(cursor, at, "entities");
    } else if (at[1] == '!' && !starts_with(at, next, "<!--") && !starts_with(at, next, "<![CDATA[")) {
        return fail(cursor, at, "malformed");
    }
    cursor->at = next;
    return true;
}

/* The rest of a tag whose name is not followed by '>' at once. */
static inline bool read_attributes(Cursor *cursor, Tag *tag) {
    const uint8_t *at = tag->name.end, *end = cursor->end;
    if (at < end && !is_space(*at) && *at != '/') return fail(cursor, tag->start, "malformed");
    for (; at < end && *at != '>'; at++) {
        if (*at == '<' || (tag->closing && !is_space(*at))) return fail(cursor, tag->start, "malformed");
        if ((*at == '"' || *at == '\'') && (at = find_near(at + 1, end, *at)) == end) break;
    }
    if (at == end) return fail(cursor, tag->start, "unfinished");
    tag->empty = at[-1] == '/';
    tag->attributes = (Span){tag->name.end, at};
    cursor->at = at + 1;
    return true;
}

/* Moves past the next tag. False at a fault, and at the end of the bytes. */
INLINE bool next_tag(Cursor *cursor, Tag *tag) {
    const uint8_t *at, *end = cursor->end;
    while (true) {
        at = find_near(cursor->at, end, '<');
        if (unlikely(end - at < 2)) return at == end ? false : fail(cursor, at, "unfinished");
        if (likely(at[1] != '!' && at[1] != '?')) break;
        if (!skip_special(cursor, at)) return false;
    }
    const uint8_t *name = at + 1 + (at[1] == '/'), *stop = name_end(name, end);
    *tag = (Tag){.start = at, .name = {name, stop}, .closing = at[1] == '/'};
    if (unlikely(stop == name)) return fail(cursor, at, stop == end ? "unfinished" : "malformed");
    if (unlikely(stop == end || *stop != '>')) return read_attributes(cursor, tag);
    cursor->at = stop + 1;
    return true;
}

INLINE bool closes(Cursor *cursor, const Tag *closing, const Tag *opening) {
    size_t size = (size_t)(opening->name.end - opening->name.start);
    if (likely(span_size(closing->name) == size && same_bytes(closing->name.start, opening->name.start, size)))
        return true;
    return fail(cursor, closing->start, "misnested");
}

/* Moves past the end of an element that holds only text, and gives where that text ends; otherwise nullptr. */
INLINE const uint8_t *skip_plain(Cursor *cursor, const Tag *tag) {
    size_t size = (size_t)(tag->name.end - tag->name.start);
    const uint8_t *at = find_near(cursor->at, cursor->end, '<');
    if (unlikely((size_t)(cursor->end - at) < size + 3 || at[1] != '/' || at[size + 2] != '>' ||
                 !same_bytes(at + 2, tag->name.start, size)))
        return nullptr;
    cursor->at = at + size + 3;
    return at;
}

/* An attribute's value as written; a null span if the tag has none of that name. */
static inline Span attribute(Span attributes, const char *wanted) {
    const uint8_t *at = attributes.start, *end = attributes.end;
    while (at != end) {
        while (at < end && is_space(*at)) at++;
        Span name = {at, name_end(at, end)};
        for (at = name.end; at < end && *at != '"' && *at != '\''; at++) {}
        if (at == end) break;
        Span value = {at + 1, find_near(at + 1, end, *at)};
        if (span_size(name) == strlen(wanted) && !memcmp(name.start, wanted, span_size(name))) return value;
        at = value.end + (value.end < end);
    }
    return (Span){0};
}

#endif
