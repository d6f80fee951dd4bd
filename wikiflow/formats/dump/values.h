/* What an element or attribute holds: references resolved, CDATA unwrapped, line ends made LF. */
#ifndef WIKIFLOW_DUMP_VALUES_H
#define WIKIFLOW_DUMP_VALUES_H

#include "../times.h"
#include "xml.h"

static inline bool word_has(uint64_t word, uint8_t c) {
    word ^= EACH_BYTE(c);
    return (word - EACH_BYTE(1)) & ~word & EACH_BYTE(0x80);
}

static inline bool is_utf8(const uint8_t *at, const uint8_t *end) {
    while (at < end) {
        if (end - at >= 8 && !(load64(at) & EACH_BYTE(0x80))) at += 8;
        else if (*at < 0x80) at++;
        else {
            size_t size = utf8_size(at, end);
            if (!size) return false;
            at += size;
        }
    }
    return true;
}

static inline uint8_t *put_utf8(uint8_t *out, uint32_t code) {
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (uint8_t)(more ? 0xFF80 >> more | code >> 6 * more : code);
    while (more--) *out++ = 0x80 | (code >> 6 * more & 0x3F);
    return out;
}

/* The character that the reference at the start of `text` stands for; 0 if there is none. */
static inline uint32_t take_reference(Span *text) {
    const uint8_t *at = text->start, *end = text->end;
    if (starts_with(at, end, "&quot;")) return text->start += 6, '"';
    if (starts_with(at, end, "&lt;")) return text->start += 4, '<';
    if (starts_with(at, end, "&gt;")) return text->start += 4, '>';
    if (starts_with(at, end, "&amp;")) return text->start += 5, '&';
    if (starts_with(at, end, "&apos;")) return text->start += 6, '\'';
    if (!starts_with(at, end, "&#")) return 0;
    bool hexadecimal = starts_with(at, end, "&#x");
    uint32_t code = 0, base = hexadecimal ? 16 : 10;
    for (at += 2 + hexadecimal; at < end && *at != ';'; at++) {
        uint32_t digit = is_digit(*at) ? (uint32_t)(*at - '0') : is_letter(*at) ? (*at | 32u) - 'a' + 10 : base;
        if (digit >= base || (code = code * base + digit) > 0x10FFFF) return 0;
    }
    if (at == end || (code >= 0xD800 && code <= 0xDFFF)) return 0;
    text->start = at + 1;
    return code;
}

static inline uint8_t *put_line_end(uint8_t *out, Span *text) {
    text->start += 1 + starts_with(text->start, text->end, "\r\n");
    *out = '\n';
    return out + 1;
}

/* Passes over the markup at the start of `text`, apart from what a CDATA section holds. */
[[gnu::noinline]] static uint8_t *put_markup(uint8_t *out, Span *text) {
    const uint8_t *at = text->start;
    Cursor cursor = {.at = at, .end = text->end};
    if (starts_with(at, text->end, "<!") || starts_with(at, text->end, "<?")) {
        if (!(text->start = after_special(at, text->end))) return nullptr;
        if (!starts_with(at, text->end, "<![CDATA[")) return out;
        for (Span held = {at + 9, text->start - 3}; held.start < held.end;)
            if (*held.start == '\r') out = put_line_end(out, &held);
            else *out++ = *held.start++;
        return out;
    }
    Tag tag;
    long depth = 0;
    do {
        if (!next_tag(&cursor, &tag)) return nullptr;
        depth += tag.closing ? -1 : !tag.empty;
    } while (depth > 0);
    text->start = cursor.at;
    return out;
}

/* Writes the value, which is never longer than `text`, and gives its end; nullptr at a bad reference. */
static inline uint8_t *decode(uint8_t *out, Span text) {
    while (out && text.start != text.end) {
        uint64_t word;
        while (text.end - text.start > 8 &&
               !(word = load64(text.start), word_has(word, '&') | word_has(word, '<') | word_has(word, '\r'))) {
            store64(out, word);
            out += 8, text.start += 8;
        }
        uint8_t c;
        while ((c = *text.start) != '&' && c != '<' && c != '\r') {
            *out++ = c;
            if (++text.start == text.end) return out;
        }
        uint32_t code;
        if (c == '&') out = (code = take_reference(&text)) ? put_utf8(out, code) : nullptr;
        else out = c == '<' ? put_markup(out, &text) : put_line_end(out, &text);
    }
    return out;
}

/* The decoded value without the space around it, in `scratch`. A null span if it can't be decoded. */
static inline Span decoded_token(Span text, Buffer *scratch) {
    uint8_t *room = buffer_reserve(scratch, span_size(text) + 1), *end = room ? decode(room, text) : nullptr;
    if (!end) return (Span){0};
    while (room < end && is_space(*room)) room++;
    while (room < end && is_space(end[-1])) end--;
    return (Span){room, end};
}

static inline bool plain_number(Span text, int64_t *number) {
    bool negative = take_byte(&text, '-');
    if (!span_size(text) || span_size(text) > 18) return false;
    int64_t value = 0;
    for (; text.start < text.end; text.start++) {
        if (!is_digit(*text.start)) return false;
        value = value * 10 + (*text.start - '0');
    }
    *number = negative ? -value : value;
    return true;
}

#define NO_NUMBER INT64_MIN

/* NO_NUMBER if the value is absent or empty; false if it is something else. */
static inline bool read_number(Span text, Buffer *scratch, int64_t *number) {
    *number = NO_NUMBER;
    if (!text.start || likely(plain_number(text, number))) return true;
    text = decoded_token(text, scratch);
    return text.start && (!span_size(text) || plain_number(text, number));
}

static inline bool plain_time(Span text, int64_t *microseconds) {
    Time time;
    if (!text.start || !take_time(&text, &time) || span_size(text)) return false;
    *microseconds = time.microseconds;
    return true;
}

static inline bool read_time(Span text, Buffer *scratch, int64_t *microseconds) {
    return likely(plain_time(text, microseconds)) || plain_time(decoded_token(text, scratch), microseconds);
}

#endif
