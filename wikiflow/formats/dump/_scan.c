/* Scans MediaWiki XML into columns, one row for each revision. */
#include "rows.h"

#define MAX_DEPTH 100

typedef enum {
    E_UNKNOWN, E_MEDIAWIKI, E_PAGE, E_REVISION, E_SITEINFO, E_TITLE, E_NS, E_ID, E_REDIRECT, E_RESTRICTIONS,
    E_PARENTID, E_TIMESTAMP, E_CONTRIBUTOR, E_USERNAME, E_IP, E_MINOR, E_COMMENT, E_MODEL, E_FORMAT, E_TEXT,
    E_SHA1, E_CONTENT, ELEMENTS
} Element;

static const char *const ELEMENT_NAMES[ELEMENTS] = {
    "", "mediawiki", "page", "revision", "siteinfo", "title", "ns", "id", "redirect", "restrictions",
    "parentid", "timestamp", "contributor", "username", "ip", "minor", "comment", "model", "format", "text",
    "sha1", "content",
};

static struct {
    uint8_t element, size;
} by_hash[256];

typedef struct {
    size_t rows; /* up to the document's end */
    Span siteinfo;
} Document;

/* What last came after an element: some space, and a start tag with no attributes. */
typedef struct {
    const uint8_t *bytes;
    uint8_t size, space, element;
} Sequel;

/* The bytes come in three parts: the elements that were open, the block, and the tags that close what stays open. */
typedef struct {
    Cursor cursor;
    Span parts[3];
    int part;
    size_t prefix_size; /* of the root's "mw:", which its descendants share */
    const uint8_t *prefix;
    Buffer revisions, documents;
    Rows rows;
    Sequel in_revision[ELEMENTS], in_contributor[ELEMENTS];
} Scanner;

INLINE uint8_t hash_of(const uint8_t *name, size_t size) { return (uint8_t)(name[0] * 13 + name[size - 1] * 5 + size * 31); }

INLINE Element element_of(const Scanner *scanner, const Tag *tag) {
    const uint8_t *name = tag->name.start;
    size_t size = (size_t)(tag->name.end - name), skipped = scanner->prefix_size;
    if (unlikely(skipped) && size > skipped && !memcmp(name, scanner->prefix, skipped)) name += skipped, size -= skipped;
    for (uint8_t slot = hash_of(name, size); by_hash[slot].element; slot++)
        if (by_hash[slot].size == size && same_bytes(name, (const uint8_t *)ELEMENT_NAMES[by_hash[slot].element], size))
            return by_hash[slot].element;
    return E_UNKNOWN;
}

static bool next_part(Scanner *scanner) {
    if (scanner->cursor.problem || scanner->part == 2) return false;
    Span part = scanner->parts[++scanner->part];
    scanner->cursor.at = part.start, scanner->cursor.end = part.end;
    return true;
}

/* False after the parent's end, and at a fault. Only a document or a page is `divisible` between parts. */
INLINE bool next_child(Scanner *scanner, const Tag *parent, Tag *child, bool divisible) {
    Cursor *cursor = &scanner->cursor;
    if (unlikely(parent->empty || cursor->problem)) return false;
    while (unlikely(!next_tag(cursor, child)))
        if (!divisible || !next_part(scanner)) return fail(cursor, parent->start, "unfinished");
    if (child->closing) closes(cursor, child, parent);
    return !child->closing;
}

/* next_child, which also moves `element` on. Revisions repeat their tags, and comparing is faster than parsing. */
INLINE bool next_element(Scanner *scanner, const Tag *parent, Tag *child, Element *element, Sequel *sequels) {
    Cursor *cursor = &scanner->cursor;
    Sequel *sequel = &sequels[*element];
    const uint8_t *at = cursor->at;
    if (sequel->size && cursor->end - at >= sequel->size && same_bytes(at, sequel->bytes, sequel->size) &&
        likely(!parent->empty && !cursor->problem)) {
        cursor->at += sequel->size, *element = sequel->element;
        *child = (Tag){.start = at + sequel->space, .name = {at + sequel->space + 1, cursor->at - 1}};
        return true;
    }
    if (!next_child(scanner, parent, child, false)) return false;
    *element = element_of(scanner, child);
    if (!child->attributes.start && cursor->at - at <= UINT8_MAX)
        *sequel = (Sequel){at, (uint8_t)(cursor->at - at), (uint8_t)(child->start - at), *element};
    return true;
}

static bool is_structural(Element element) { return element >= E_MEDIAWIKI && element <= E_REVISION; }

/* Gives where the content ends. A page within a `known` element is the sign of a dump that was cut and resumed. */
static const uint8_t *skip_nested(Scanner *scanner, const Tag *tag, bool known, int depth) {
    Tag child = {.start = scanner->cursor.at};
    if (depth > MAX_DEPTH) fail(&scanner->cursor, tag->start, "deep");
    while (next_child(scanner, tag, &child, false)) {
        if (known && is_structural(element_of(scanner, &child))) fail(&scanner->cursor, child.start, "misplaced");
        skip_nested(scanner, &child, false, depth + 1);
    }
    return child.start;
}

/* Moves past an element's end, and gives its content as written. */
INLINE Span content_of(Scanner *scanner, const Tag *tag, Element element) {
    const uint8_t *start = scanner->cursor.at, *end = tag->empty ? start : skip_plain(&scanner->cursor, tag);
    if (unlikely(is_structural(element))) fail(&scanner->cursor, tag->start, "misplaced");
    return (Span){start, likely(end) ? end : skip_nested(scanner, tag, element != E_UNKNOWN, 1)};
}

INLINE void set(Record *record, Field field, Span value) {
    if (unlikely(record->fields[field].start)) record->fault = "an element comes twice in it or its page";
    record->fields[field] = value;
}

static void scan_contributor(Scanner *scanner, const Tag *tag, Record *revision) {
    Tag child;
    revision->fields[CONTRIBUTOR_ATTRIBUTES] = tag->attributes;
    bool hidden = is_hidden(tag->attributes);
    for (Element element = E_CONTRIBUTOR; next_element(scanner, tag, &child, &element, scanner->in_contributor);) {
        Span value = content_of(scanner, &child, element);
        if (hidden) continue;
        if (element == E_ID) set(revision, USER_ID, value);
        if ((element == E_USERNAME && span_size(value)) || (element == E_IP && !revision->fields[USER_TEXT].start))
            revision->fields[USER_TEXT] = value;
    }
}

static void scan_revision(Scanner *scanner, const Tag *tag, Record *revision) {
    Tag child;
    Span *fields = revision->fields;
    *revision = (Record){.start = tag->start};
    for (Element element = E_REVISION; next_element(scanner, tag, &child, &element, scanner->in_revision);) {
        if (element == E_CONTRIBUTOR) {
            scan_contributor(scanner, &child, revision);
            continue;
        }
        Span value = content_of(scanner, &child, element);
        switch (element) {
        case E_ID: set(revision, REV_ID, value); break;
        case E_PARENTID: set(revision, PARENT_ID, value); break;
        case E_TIMESTAMP: set(revision, TIMESTAMP, value); break;
        case E_MINOR: fields[MINOR] = value; break;
        case E_MODEL: fields[MODEL] = value; break;
        case E_FORMAT: fields[FORMAT] = value; break;
        case E_SHA1: fields[SHA1] = value; break;
        case E_COMMENT:
            fields[COMMENT_ATTRIBUTES] = child.attributes;
            if (!is_hidden(child.attributes)) fields[COMMENT] = value;
            break;
        case E_TEXT:
            fields[TEXT_ATTRIBUTES] = child.attributes;
            set(revision, CONTENT, value);
            break;
        case E_CONTENT:
            if (!fields[EXTRA_SLOTS].start) fields[EXTRA_SLOTS].start = child.start;
            fields[EXTRA_SLOTS].end = scanner->cursor.at;
            break;
        default: break;
        }
    }
}

static Field page_field(Element element) {
    return element == E_ID ? PAGE_ID : element == E_NS ? NAMESPACE : element == E_TITLE ? TITLE
           : element == E_REDIRECT ? REDIRECT : element == E_RESTRICTIONS ? RESTRICTIONS : FIELDS;
}

static void scan_page(Scanner *scanner, const Tag *tag) {
    Tag child;
    Record page = {0};
    Buffer *revisions = &scanner->revisions;
    const uint8_t *late = nullptr; /* a field that the page's other blocks do not see */
    int part = scanner->part;
    revisions->size = 0;
    while (next_child(scanner, tag, &child, true)) {
        Element element = element_of(scanner, &child);
        if (element == E_REVISION) {
            Record *revision = (Record *)buffer_reserve(revisions, sizeof(Record));
            if (!revision) return (void)fail(&scanner->cursor, child.start, "memory");
            scan_revision(scanner, &child, revision);
            revisions->size += sizeof(Record);
            continue;
        }
        Span value = content_of(scanner, &child, element), target;
        Field field = page_field(element);
        if (field == FIELDS) continue;
        if (revisions->size) late = child.start;
        if (field == REDIRECT) value = (target = attribute(child.attributes, "title")).start ? target : (Span){value.end, value.end};
        if (field == RESTRICTIONS) page.fields[field] = value;
        else set(&page, field, value);
    }
    if (late && scanner->part != part) fail(&scanner->cursor, late, "late");
    if (!scanner->cursor.problem)
        add_page(&scanner->rows, &page, (Record *)revisions->data, revisions->size / sizeof(Record));
}

static void scan_document(Scanner *scanner, const Tag *tag) {
    Tag child;
    Document document = {0};
    const uint8_t *late = nullptr;
    size_t earlier_pages = scanner->rows.pages;
    int part = scanner->part;
    while (next_child(scanner, tag, &child, true)) {
        Element element = element_of(scanner, &child);
        if (element == E_PAGE) {
            scan_page(scanner, &child);
            continue;
        }
        content_of(scanner, &child, element);
        if (element != E_SITEINFO) continue;
        if (document.siteinfo.start) fail(&scanner->cursor, child.start, "misplaced");
        if (scanner->rows.pages > earlier_pages) late = child.start;
        document.siteinfo = (Span){child.start, scanner->cursor.at};
    }
    if (late && scanner->part != part) fail(&scanner->cursor, late, "late");
    document.rows = scanner->rows.count;
    buffer_append(&scanner->documents, &document, sizeof document);
}

/* Between documents there may be space, byte order marks, comments and declarations. */
static bool next_document(Scanner *scanner) {
    Cursor *cursor = &scanner->cursor;
    while (!cursor->problem) {
        const uint8_t *at = cursor->at, *end = cursor->end;
        if (at == end) {
            if (!next_part(scanner)) break;
        } else if (is_space(*at)) cursor->at++;
        else if (starts_with(at, end, "\xEF\xBB\xBF")) cursor->at += 3;
        else if (starts_with(at, end, "<!") || starts_with(at, end, "<?")) skip_special(cursor, at);
        else return *at == '<' || fail(cursor, at, "outside");
    }
    return false;
}

static void scan_documents(Scanner *scanner) {
    Tag tag;
    while (next_document(scanner) && next_tag(&scanner->cursor, &tag)) {
        const uint8_t *colon = memchr(tag.name.start, ':', span_size(tag.name));
        memset(scanner->in_revision, 0, sizeof scanner->in_revision); /* another prefix gives tags other meanings */
        memset(scanner->in_contributor, 0, sizeof scanner->in_contributor);
        scanner->prefix = tag.name.start;
        scanner->prefix_size = colon ? (size_t)(colon + 1 - tag.name.start) : 0;
        if (tag.closing || element_of(scanner, &tag) != E_MEDIAWIKI) fail(&scanner->cursor, tag.start, "outside");
        else scan_document(scanner, &tag);
    }
}

/* An offset in the block; -1 for what came before it, and its size for what comes after. */
static Py_ssize_t offset_of(const Scanner *scanner, const uint8_t *at) {
    Span before = scanner->parts[0], block = scanner->parts[1];
    if ((uintptr_t)at - (uintptr_t)block.start <= span_size(block)) return at - block.start;
    return (uintptr_t)at - (uintptr_t)before.start <= span_size(before) ? -1 : (Py_ssize_t)span_size(block);
}

static bool select_columns(Rows *rows, PyObject *names) {
    size_t width = (size_t)PyTuple_GET_SIZE(names);
    if (width > COLUMN_COUNT) return PyErr_SetString(PyExc_ValueError, "too many columns"), false;
    if (!(rows->table = table_new(width))) return PyErr_NoMemory(), false;
    for (size_t place = 0; place < width; place++) {
        const char *name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(names, place));
        if (!name) return false;
        const ColumnSpec *spec = COLUMNS;
        while (spec < COLUMNS + COLUMN_COUNT && strcmp(spec->name, name)) spec++;
        if (spec == COLUMNS + COLUMN_COUNT) return PyErr_Format(PyExc_ValueError, "no column %s", name), false;
        rows->specs[place] = spec;
        column_init(&rows->table->columns[place], name, spec->reading >= WORDS ? TEXT : spec->reading == WHEN ? TIME : INT64, 0);
    }
    return true;
}

static bool append(PyObject *list, PyObject *item) {
    bool appended = list && item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return appended;
}

static PyObject *result_of(Scanner *scanner) {
    Rows *rows = &scanner->rows;
    Cursor *cursor = &scanner->cursor;
    if (scanner->revisions.failed || scanner->documents.failed || rows->scratch.failed) return PyErr_NoMemory();
    if (cursor->problem) {
        PyObject *fault = Py_BuildValue("sn", cursor->problem, offset_of(scanner, cursor->problem_at));
        if (fault) PyErr_SetObject(PyExc_ValueError, fault);
        Py_XDECREF(fault);
        return nullptr;
    }
    PyObject *documents = PyList_New(0), *shown = PyList_New(0), *result = nullptr;
    bool whole = documents && shown;
    for (size_t i = 0; whole && i < scanner->documents.size / sizeof(Document); i++) {
        Document document = ((Document *)scanner->documents.data)[i];
        Py_ssize_t size = (Py_ssize_t)span_size(document.siteinfo);
        whole = append(documents, Py_BuildValue("ny#", document.rows, size ? (char *)document.siteinfo.start : "", size));
    }
    for (size_t i = 0; whole && i < rows->bad && i < SHOWN_BAD; i++)
        whole = append(shown, Py_BuildValue("ns", offset_of(scanner, rows->shown[i].at), rows->shown[i].fault));
    if (whole) {
        result = Py_BuildValue("NOnnO", table_export(rows->table), documents, rows->fractional, rows->bad, shown);
        rows->table = nullptr;
    }
    Py_XDECREF(documents);
    Py_XDECREF(shown);
    return result;
}

static PyObject *scan(PyObject *module, PyObject *arguments) {
    Py_buffer views[3];
    PyObject *names, *result = nullptr;
    if (!PyArg_ParseTuple(arguments, "y*y*y*O!", &views[0], &views[1], &views[2], &PyTuple_Type, &names)) return nullptr;
    Scanner scanner = {.part = -1};
    for (int i = 0; i < 3; i++) scanner.parts[i] = (Span){views[i].buf, (uint8_t *)views[i].buf + views[i].len};
    if (select_columns(&scanner.rows, names)) {
        Py_BEGIN_ALLOW_THREADS
        scan_documents(&scanner);
        Py_END_ALLOW_THREADS
        result = result_of(&scanner);
    }
    table_free(scanner.rows.table);
    buffer_free(&scanner.rows.scratch);
    buffer_free(&scanner.revisions);
    buffer_free(&scanner.documents);
    for (int i = 0; i < 3; i++) PyBuffer_Release(&views[i]);
    return result;
}

static PyMethodDef methods[] = {{"scan", scan, METH_VARARGS, nullptr}, {0}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_scan", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__scan(void) {
    memset(by_hash, 0, sizeof by_hash);
    for (uint8_t element = 1; element < ELEMENTS; element++) {
        size_t size = strlen(ELEMENT_NAMES[element]);
        uint8_t slot = hash_of((const uint8_t *)ELEMENT_NAMES[element], size);
        while (by_hash[slot].element) slot++;
        by_hash[slot].element = element, by_hash[slot].size = (uint8_t)size;
    }
    return PyModule_Create(&definition);
}
