/* A revision's fields, as found in the XML, and the columns that are made from them. */
#ifndef WIKIFLOW_DUMP_ROWS_H
#define WIKIFLOW_DUMP_ROWS_H

#include "columns.h"
#include "values.h"

#define SHOWN_BAD 5

typedef enum {
    PAGE_ID, NAMESPACE, TITLE, REDIRECT, RESTRICTIONS, PAGE_FIELDS,
    REV_ID = PAGE_FIELDS, PARENT_ID, TIMESTAMP, USER_ID, USER_TEXT, MINOR, COMMENT, MODEL, FORMAT, SHA1, CONTENT,
    CONTRIBUTOR_ATTRIBUTES, COMMENT_ATTRIBUTES, TEXT_ATTRIBUTES, EXTRA_SLOTS, FIELDS
} Field;

typedef struct {
    Span fields[FIELDS]; /* a page's, or a revision's */
    const uint8_t *start;
    const char *fault;
} Record;

typedef enum {
    NUMBER,    /* null if empty */
    POSITIVE,  /* null below 1 */
    WHEN,
    SIZE,      /* the bytes attribute */
    PRESENT,   /* 0 or 1 */
    HIDDEN,    /* 0 or 1, by the deleted attribute */
    ORDINAL,   /* of its <page> in these bytes */
    WORDS,     /* null if empty; this and all below are text */
    MAYBE_EMPTY,
    TOKEN,     /* without the space around it */
    DIGEST,    /* the <sha1>, or else the attribute */
    SLOT_DIGEST,
    FULL_TEXT, /* null where the dump does not hold it */
    UNHASHED_TEXT,
    XML,
} Reading;

typedef struct {
    const char *name;
    Field field;
    Reading reading;
} ColumnSpec;

static const ColumnSpec COLUMNS[] = {
    {"page_id", PAGE_ID, NUMBER},
    {"namespace", NAMESPACE, NUMBER},
    {"title", TITLE, WORDS},
    {"redirect", REDIRECT, MAYBE_EMPTY},
    {"restrictions", RESTRICTIONS, WORDS},
    {"page_ordinal", PAGE_ID, ORDINAL},
    {"rev_id", REV_ID, NUMBER},
    {"parent_id", PARENT_ID, POSITIVE},
    {"timestamp", TIMESTAMP, WHEN},
    {"user_id", USER_ID, POSITIVE},
    {"written_user_id", USER_ID, NUMBER},
    {"user_text", USER_TEXT, WORDS},
    {"minor", MINOR, PRESENT},
    {"bytes", TEXT_ATTRIBUTES, SIZE},
    {"sha1", SHA1, DIGEST},
    {"slot_sha1", TEXT_ATTRIBUTES, SLOT_DIGEST},
    {"comment", COMMENT, WORDS},
    {"model", MODEL, TOKEN},
    {"format", FORMAT, TOKEN},
    {"text", CONTENT, FULL_TEXT},
    {"unhashed_text", CONTENT, UNHASHED_TEXT},
    {"extra_slots", EXTRA_SLOTS, XML},
    {"user_hidden", CONTRIBUTOR_ATTRIBUTES, HIDDEN},
    {"comment_hidden", COMMENT_ATTRIBUTES, HIDDEN},
    {"text_hidden", TEXT_ATTRIBUTES, HIDDEN},
};
#define COLUMN_COUNT (sizeof COLUMNS / sizeof *COLUMNS)

/* A value that is ready to be added. Text has been written at the end of its column's heap. */
typedef struct {
    int64_t number; /* or the text's size; NO_NUMBER for null */
    size_t row;     /* 1 + the row that has this page's text already, or 0 */
} Cell;

typedef struct {
    Table *table;
    const ColumnSpec *specs[COLUMN_COUNT];
    Cell cells[COLUMN_COUNT];
    Buffer scratch;
    size_t count, pages, fractional, bad;
    struct {
        const uint8_t *at;
        const char *fault;
    } shown[SHOWN_BAD];
} Rows;

static inline bool is_hidden(Span attributes) { return attributes.start && attribute(attributes, "deleted").start; }

/* Stubs, hidden text and text that failed to load all look like a blank page, but for their attributes. */
static inline Span full_text(const Span *fields, Buffer *scratch) {
    int64_t size;
    if (span_size(fields[CONTENT])) return fields[CONTENT];
    bool sized = read_number(attribute(fields[TEXT_ATTRIBUTES], "bytes"), scratch, &size) && size != NO_NUMBER;
    bool blank = sized ? size == 0 : !attribute(fields[TEXT_ATTRIBUTES], "id").start;
    return blank && !is_hidden(fields[TEXT_ATTRIBUTES]) ? fields[CONTENT] : (Span){0};
}

static inline Span digest(const Span *fields) {
    return fields[SHA1].start ? fields[SHA1] : attribute(fields[TEXT_ATTRIBUTES], "sha1");
}

static inline const char *prepare_text(Rows *rows, Column *column, Cell *cell, const Span *fields, const ColumnSpec *spec) {
    Reading reading = spec->reading;
    Span text = reading == DIGEST                                ? digest(fields)
                : reading == SLOT_DIGEST                         ? attribute(fields[spec->field], "sha1")
                : reading == UNHASHED_TEXT && digest(fields).start ? (Span){0}
                : reading == FULL_TEXT || reading == UNHASHED_TEXT ? full_text(fields, &rows->scratch)
                                                                 : fields[spec->field];
    cell->number = NO_NUMBER;
    uint8_t *room = text.start ? column_begin_text(column, span_size(text)) : nullptr;
    if (!room) return nullptr;
    uint8_t *start = room, *end = reading == XML ? mempcpy(room, text.start, span_size(text)) : decode(room, text);
    if (!end) return "it has an '&' that starts no known reference";
    if (!is_utf8(start, end)) return "its text is not UTF-8";
    if (reading >= TOKEN && reading <= SLOT_DIGEST) {
        while (start < end && is_space(*start)) start++;
        while (start < end && is_space(end[-1])) end--;
        if (start != room) memmove(room, start, (size_t)(end - start));
    }
    if (end > start || reading == MAYBE_EMPTY || reading >= FULL_TEXT) cell->number = end - start;
    return nullptr;
}

/* Gives what is wrong with the value, if anything is. */
static inline const char *prepare(Rows *rows, size_t place, const Span *fields, const int64_t *known) {
    const ColumnSpec *spec = rows->specs[place];
    Cell *cell = &rows->cells[place];
    Span text = fields[spec->field];
    switch (spec->reading) {
    case NUMBER:
    case WHEN: cell->number = known[spec->field]; return nullptr;
    case POSITIVE: cell->number = known[spec->field] > 0 ? known[spec->field] : NO_NUMBER; return nullptr;
    case PRESENT: cell->number = text.start != nullptr; return nullptr;
    case HIDDEN: cell->number = is_hidden(text); return nullptr;
    case ORDINAL: cell->number = (int64_t)rows->pages; return nullptr;
    case SIZE:
        if (!read_number(attribute(text, "bytes"), &rows->scratch, &cell->number)) return "its size is not a number";
        if (cell->number < 0) cell->number = NO_NUMBER;
        return nullptr;
    default: return cell->row ? nullptr : prepare_text(rows, &rows->table->columns[place], cell, fields, spec);
    }
}

static inline void commit(Rows *rows, size_t place) {
    Column *column = &rows->table->columns[place];
    Cell *cell = &rows->cells[place];
    if (cell->number == NO_NUMBER) column_add_null(column);
    else if (column->type != TEXT) column_add_int(column, cell->number);
    else if (cell->row) column_repeat(column, cell->row - 1);
    else {
        column_end_text(column, (size_t)cell->number);
        if (rows->specs[place]->field < PAGE_FIELDS) cell->row = column->length;
    }
}

/* Numbers and times are checked whether or not they are wanted, so that all jobs skip the same records. */
static inline const char *read_revision_numbers(const Span *fields, Buffer *scratch, int64_t *known) {
    if (!read_number(fields[REV_ID], scratch, &known[REV_ID]) || known[REV_ID] == NO_NUMBER)
        return "its <id> is missing or not a number";
    if (!read_number(fields[PARENT_ID], scratch, &known[PARENT_ID])) return "its <parentid> is not a number";
    if (!read_number(fields[USER_ID], scratch, &known[USER_ID])) return "its user's <id> is not a number";
    if (!read_time(fields[TIMESTAMP], scratch, &known[TIMESTAMP])) return "its <timestamp> is missing or impossible";
    return nullptr;
}

static inline const char *read_page_numbers(const Span *fields, Buffer *scratch, int64_t *known) {
    if (!read_number(fields[PAGE_ID], scratch, &known[PAGE_ID]) || known[PAGE_ID] == NO_NUMBER)
        return "its page's <id> is missing or not a number";
    return read_number(fields[NAMESPACE], scratch, &known[NAMESPACE]) ? nullptr : "its page's <ns> is not a number";
}

static inline void add_page(Rows *rows, const Record *page, const Record *revisions, size_t count) {
    int64_t known[FIELDS] = {0};
    size_t width = rows->table->width;
    const char *page_fault = page->fault ? page->fault : read_page_numbers(page->fields, &rows->scratch, known);
    for (size_t place = 0; place < width; place++) rows->cells[place].row = 0;
    for (size_t i = 0; i < count; i++) {
        const Record *revision = &revisions[i];
        const char *fault = page_fault ? page_fault : revision->fault;
        if (!fault) fault = read_revision_numbers(revision->fields, &rows->scratch, known);
        for (size_t place = 0; place < width && !fault; place++)
            fault = prepare(rows, place, (rows->specs[place]->field < PAGE_FIELDS ? page : revision)->fields, known);
        if (unlikely(fault)) {
            if (rows->bad < SHOWN_BAD) rows->shown[rows->bad].at = revision->start, rows->shown[rows->bad].fault = fault;
            rows->bad++;
            continue;
        }
        for (size_t place = 0; place < width; place++) commit(rows, place);
        rows->fractional += known[TIMESTAMP] % SECOND != 0;
        rows->count++;
    }
    rows->pages++;
}

#endif
