/* Finding the fields of one line, by a template or by JSON keys. layout.py has the same enums, and explains them. */
#ifndef WIKIFLOW_LOGS_FIELDS_H
#define WIKIFLOW_LOGS_FIELDS_H

#include "../times.h"

typedef enum {
    UNUSED, CLIENT, CLIENT_AND_PORT, FORWARDED, MOMENT, DATE, CLOCK, IDENT, USER, ACCESS_LOGGER, TIMER, REQUEST,
    METHOD, URL, STATUS, BYTES, REFERER, USER_AGENT, ROLES
} Role;

typedef enum { NOTHING, WORD, LIST, PHRASE, NAME_BEFORE_TIME, STAMP, SHAPES } Shape;

enum { MAX_KEYS = 64, MAX_KEY_BYTES = 256, ZONED_STAMP_BYTES = 26 };

typedef struct {
    Role role;
    Shape shape;
    Span text; /* in a template, what follows the field; in JSON, its dotted key */
} Field;

typedef struct {
    Span roles[ROLES];
    Time time;
    bool cut_short; /* it ended, or stopped making sense, before the last field */
} Line;

/* The first quote from `at` that no backslash escapes, or `end`. */
INLINE const uint8_t *find_quote(const uint8_t *at, const uint8_t *end) {
    while (true) {
        const uint8_t *quote = find_byte(at, end, '"'), *slashes = quote;
        while (slashes > at && slashes[-1] == '\\') slashes--;
        if (quote == end || (quote - slashes) % 2 == 0) return quote;
        at = quote + 1;
    }
}

/* Neighbouring lines mostly share their "25/Oct/2014:13:02:53 +0000". */
typedef struct {
    uint8_t text[ZONED_STAMP_BYTES];
    Time time;
} LastStamp;

static inline bool take_stamp(Span *text, LastStamp *last, Time *time) {
    const uint8_t *start = text->start;
    if (span_size(*text) >= ZONED_STAMP_BYTES && last->time.zoned && !memcmp(start, last->text, ZONED_STAMP_BYTES)) {
        text->start += ZONED_STAMP_BYTES;
        *time = last->time;
        return true;
    }
    if (!take_time(text, time)) return false;
    if (text->start - start == ZONED_STAMP_BYTES && time->zoned) {
        memcpy(last->text, start, ZONED_STAMP_BYTES);
        last->time = *time;
    }
    return true;
}

/* Whether `literal` stands at `at`. The line may end within it, though not before it. */
static inline bool stands_at(const uint8_t *at, const uint8_t *end, Span literal) {
    if (literal.start == literal.end) return true;
    if (at == end || *at != *literal.start) return false;
    while (++literal.start < literal.end && ++at < end)
        if (*at != *literal.start) return false;
    return true;
}

static inline const uint8_t *find_literal(const uint8_t *at, const uint8_t *end, Span literal) {
    if (literal.start == literal.end) return end;
    for (;; at++) {
        at = *literal.start == '"' ? find_quote(at, end) : find_byte(at, end, *literal.start);
        if (at == end || stands_at(at, end, literal)) return at;
    }
}

static inline const uint8_t *word_end(const uint8_t *at, const uint8_t *end, const Field *field) {
    uint8_t stop = field->text.start < field->text.end ? *field->text.start : ' ';
    if (at < end && *at == '"') {
        const uint8_t *quote = find_quote(at + 1, end);
        if (quote < end && (quote + 1 == end || quote[1] == stop)) return quote + 1;
    }
    const uint8_t *found = find_byte(at, end, stop);
    while (field->shape == LIST && found > at && found < end && found[-1] == ',') found = find_byte(found + 1, end, stop);
    return field->shape == LIST || is_blank(stop) ? found : find_byte(at, found, ' ');
}

/* Visitors choose their own user names, brackets and all, so the name ends where a time begins. */
static const uint8_t *name_end(const uint8_t *at, const uint8_t *end, Span literal) {
    for (; (at = find_literal(at, end, literal)) < end && (size_t)(end - at) > span_size(literal); at++) {
        Time time;
        if (take_time(&(Span){at + span_size(literal), end}, &time)) return at;
    }
    return end;
}

/* Sets the role of every field, found or not, and no other. */
static inline void read_template(Span text, const Field *fields, size_t count, LastStamp *last, Line *line) {
    const uint8_t *at = text.start, *end = text.end;
    const Field *field = fields;
    for (; field < fields + count; field++) {
        const uint8_t *stop = at;
        if (field->shape == STAMP) {
            Span rest = {at, end};
            if (!take_stamp(&rest, last, &line->time)) break;
            stop = rest.start;
        } else if (field->shape != NOTHING) {
            if (end - at > 1 && *at == '-' && field->text.start < field->text.end && stands_at(at + 1, end, field->text))
                stop = at + 1;
            else if (field->shape == PHRASE) stop = find_literal(at, end, field->text);
            else if (field->shape == NAME_BEFORE_TIME) stop = name_end(at, end, field->text);
            else stop = word_end(at, end, field);
        }
        if (!stands_at(stop, end, field->text)) {
            if (field->role == BYTES) line->roles[field++->role] = (Span){at, stop}; /* the common format's end */
            break;
        }
        line->roles[field->role] = (Span){at, stop};
        at = (size_t)(end - stop) > span_size(field->text) ? stop + span_size(field->text) : end;
    }
    line->cut_short = field < fields + count;
    for (; field < fields + count; field++) line->roles[field->role] = (Span){0};
}

/* What is known of the wanted keys before any line is read. Each mask has a bit for each field. */
typedef struct {
    uint64_t ending_at[MAX_KEY_BYTES + 1]; /* the keys that end, or have a dot, after this many bytes */
    uint64_t outranked[MAX_KEYS];          /* the keys that don't matter once this one has a value */
} Keys;

static void add_key(Keys *keys, const Field *fields, size_t place) {
    Field field = fields[place];
    for (size_t at = 0; at <= span_size(field.text); at++)
        if (at == span_size(field.text) || field.text.start[at] == '.') keys->ending_at[at] |= (uint64_t)1 << place;
    for (size_t i = 0; i < place; i++)
        if (fields[i].role == field.role || (fields[i].role == CLIENT && field.role == CLIENT_AND_PORT))
            keys->outranked[i] |= (uint64_t)1 << place;
}

typedef struct {
    Span rest;
    const Field *fields;
    const Keys *keys;
    uint64_t missing, found;
    Span values[MAX_KEYS];
} Json;

INLINE bool take_token(Span *text, uint8_t c) {
    if (likely(take_byte(text, c))) return true;
    while (text->start < text->end && is_blank(*text->start)) text->start++;
    return take_byte(text, c);
}

/* From after its opening quote. Escapes are not checked: nginx writes \x22 unless told escape=json. */
INLINE bool take_string(Span *text, Span *string) {
    *string = (Span){text->start, find_quote(text->start, text->end)};
    text->start = string->end;
    return take_byte(text, '"');
}

/* A string or array gives what it encloses. Nesting is only counted, so it needs no limit. */
INLINE bool take_value(Span *text, Span *value) {
    if (take_token(text, '"')) return take_string(text, value);
    const uint8_t *start = text->start;
    while (text->start < text->end && *text->start >= '-' && *text->start <= '9') text->start++;
    for (size_t depth = 0; text->start < text->end;) {
        uint8_t c = *text->start;
        if (!depth && (c == ',' || c == '}' || is_blank(c))) {
            *value = (Span){start, text->start};
            if (span_is(*value, "null")) value->end = start;
            else if (span_size(*value) >= 2 && *start == '[') *value = (Span){start + 1, text->start - 1};
            return true;
        }
        text->start++;
        if (c == '"' && !take_string(text, value)) return false;
        depth += (c == '{' || c == '[');
        depth -= depth && (c == '}' || c == ']');
    }
    return false;
}

/* From after its opening brace. The keys of the `candidates` have matched for `matched` bytes. */
static bool take_object(Json *json, uint64_t candidates, size_t matched) {
    Span rest = json->rest, *text = &rest, key, value; /* a copy can stay in registers */
    if (take_token(text, '}')) return json->rest = rest, true;
    do {
        if (!take_token(text, '"') || !take_string(text, &key) || !take_token(text, ':')) return false;
        uint64_t whole = 0, deeper = 0;
        size_t size = matched + span_size(key);
        uint64_t left = size <= MAX_KEY_BYTES ? candidates & json->missing & json->keys->ending_at[size] : 0;
        for (; left; left &= left - 1) {
            Span wanted = json->fields[__builtin_ctzll(left)].text;
            if (!same_bytes(wanted.start + matched, key.start, span_size(key))) continue;
            *(span_size(wanted) == size ? &whole : &deeper) |= left & -left;
        }
        if (deeper && take_token(text, '{')) {
            json->rest = rest;
            if (!take_object(json, deeper, size + 1)) return false;
            rest = json->rest;
            continue;
        }
        if (!take_value(text, &value)) return false;
        json->missing &= ~whole, json->found |= whole;
        for (; whole; whole &= whole - 1) {
            json->values[__builtin_ctzll(whole)] = value;
            if (span_size(value)) json->missing &= ~json->keys->outranked[__builtin_ctzll(whole)];
        }
    } while (json->missing && take_token(text, ','));
    bool whole = !json->missing || take_token(text, '}');
    json->rest = rest;
    return whole;
}

/* Sets the role of every field, and no other. Of several keys for one role, the first that has a value wins. */
static void read_json(Span text, const Field *fields, size_t count, const Keys *keys, LastStamp *last, Line *line) {
    Json json;
    json.rest = (Span){find_byte(text.start, text.end, '{'), text.end};
    json.fields = fields, json.keys = keys, json.found = 0;
    json.missing = count < MAX_KEYS ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
    line->cut_short = !take_byte(&json.rest, '{') || !take_object(&json, json.missing, 0);
    for (size_t i = 0; i < count; i++) line->roles[fields[i].role] = (Span){0};
    for (size_t i = 0; i < count; i++) {
        Role role = fields[i].role;
        if (json.found >> i & 1) {
            if (!span_size(line->roles[role])) line->roles[role] = json.values[i];
        } else if (line->cut_short && !line->roles[role].start && role == CLIENT) {
            return; /* the better key may be in the part that was lost */
        }
    }
    Span stamp = line->roles[MOMENT];
    if (stamp.start && (!take_stamp(&stamp, last, &line->time) || span_size(stamp))) line->roles[MOMENT] = (Span){0};
}

#endif
