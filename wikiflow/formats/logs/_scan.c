/* Scans the lines of an access log into columns. */
#include "columns.h"

#include "clients.h"
#include "fields.h"

enum { NUL_RUN = 16, REJECT_BYTES = 300, TEXT_ROLES = ROLES - METHOD };

typedef enum { HIT, BLANK, HEADER, NOTICE, NO_CLIENT, BAD_LAYOUT, BAD_CLIENT, BAD_FORWARDED, OUTCOMES } Outcome;

enum { TIMESTAMP, ZONED, IP, IPV4, NOT_IPV4, FIRST_TEXT, OUTPUTS = FIRST_TEXT + TEXT_ROLES };
static const char *const OUTPUT_NAMES[OUTPUTS] = {"timestamp", "zoned",  "ip",    "ipv4",    "not_ipv4",  "method",
                                                  "url",       "status", "bytes", "referer", "user_agent"};

typedef struct {
    Field *fields;
    size_t field_count;
    int json;
    Keys keys;
    Span trusted;
    long long began; /* for a W3C log with no date column: its #Date */
    LastStamp last_stamp;
    Line line;
    Column *outputs[OUTPUTS]; /* nullptr where not asked for */
    bool any_text, needs_timer;
    Table *hits, *rejects;
    size_t outcomes[OUTCOMES], newlines, nul_bytes, fractional;
} Scan;

/* Control characters and bytes that are not UTF-8 become \xhh, as Apache writes them. */
static void add_escaped(Column *column, Span text) {
    uint8_t *room = column_begin_text(column, 4 * span_size(text)), *out = room;
    if (!room) return;
    for (const uint8_t *at = text.start; at < text.end;) {
        size_t size = (*at >= ' ' && *at < 0x7F) || *at == '\t' ? 1 : utf8_size(at, text.end);
        if (!size) out += snprintf((char *)out, 5, "\\x%02x", *at++);
        while (size--) *out++ = *at++;
    }
    column_end_text(column, (size_t)(out - room));
}

/* Whether a field holds an address or a lone dash among its words. Then the line has more fields than we think. */
static bool holds_other_fields(Span text) {
    if (span_is(text, "-")) return false;
    for (const uint8_t *at = text.start; at < text.end;) {
        Span word = {at, find_byte(at, text.end, ' ')};
        if (span_is(word, "-") || parse_client(word, false).kind == ADDRESS) return true;
        at = word.end + (word.end < text.end);
    }
    return false;
}

static inline bool find_time(const Scan *scan, Line *line) {
    if (line->roles[MOMENT].start) return true;
    Span date = line->roles[DATE], clock = line->roles[CLOCK];
    int64_t midnight = scan->began - scan->began % DAY, time;
    if (!clock.start || !take_clock(&clock, &time) || span_size(clock)) return false;
    if (date.start ? !take_date(&date, &midnight) || span_size(date) : !scan->began) return false;
    if (!date.start && midnight + time < scan->began - HOUR) midnight += DAY;
    line->time = (Time){midnight + time, true};
    return true;
}

static inline bool is_trusted(const Scan *scan, const Client *client) {
    return client->kind == LOCAL_SOCKET || (client->kind == ADDRESS && in_ranges(scan->trusted, client->address));
}

/* Each proxy appends whom it heard from, so an entry can be believed only if all to its right are trusted. */
static bool walk_proxies(const Scan *scan, Span list, Client *client) {
    while (list.start && is_trusted(scan, client)) {
        Client next = parse_client(pop_entry(&list), false);
        if (next.kind != ADDRESS) return false;
        *client = next;
    }
    return true;
}

static inline Outcome find_client(const Scan *scan, const Line *line, const uint8_t *limit, Client *client) {
    bool has_port = !span_size(line->roles[CLIENT]) && line->roles[CLIENT_AND_PORT].start;
    Span list = line->roles[has_port ? CLIENT_AND_PORT : CLIENT];
    if (!list.start) return BAD_LAYOUT;
    client->kind = ADDRESS;
    if (parse_ipv4(has_port ? without_port(list) : list, limit, &client->address)) list = (Span){0};
    else *client = parse_client(pop_entry(&list), has_port);
    if (client->kind == NOT_A_CLIENT) return BAD_CLIENT;
    if ((client->kind == HOST || !span_is(line->roles[IDENT], "-")) &&
        (holds_other_fields(line->roles[IDENT]) || holds_other_fields(line->roles[USER])))
        return BAD_LAYOUT;
    if (span_size(scan->trusted) && walk_proxies(scan, list, client) && is_trusted(scan, client)) {
        if (!line->roles[FORWARDED].start && line->cut_short) return BAD_FORWARDED;
        walk_proxies(scan, line->roles[FORWARDED], client);
    }
    return client->kind < HOST ? NO_CLIENT : HIT;
}

/* "GET /a b HTTP/1.1". A request of one word, such as a stray TLS handshake, has neither part. */
static void split_request(Line *line) {
    Span request = line->roles[REQUEST];
    const uint8_t *blank = request.start ? find_byte(request.start, request.end, ' ') : nullptr, *last = request.end;
    if (blank == request.end) return;
    while (last[-1] != ' ') last--;
    bool has_protocol = last - 1 > blank && request.end - last > 5 && !memcmp(last, "HTTP/", 5);
    line->roles[METHOD] = (Span){request.start, blank};
    line->roles[URL] = (Span){blank + 1, has_protocol ? last - 1 : request.end};
}

static void add_texts(Scan *scan, Line *line) {
    split_request(line);
    for (int i = 0; i < TEXT_ROLES; i++) {
        Column *column = scan->outputs[FIRST_TEXT + i];
        Span text = line->roles[METHOD + i];
        if (!column) continue;
        if (span_size(text) >= 2 && *text.start == '"' && text.end[-1] == '"') text = (Span){text.start + 1, text.end - 1};
        if (!span_size(text) || span_is(text, "-")) column_add_null(column);
        else add_escaped(column, text);
    }
}

static inline void add_client(Column *column, const Client *client) {
    uint8_t *room = column_begin_text(column, MAX_HOST_BYTES);
    if (room) column_end_text(column, (size_t)(write_client(room, client) - room));
}

/* A view of zeros is an empty text. */
static void pad_with_empty_texts(Column *column, size_t length) {
    buffer_pad(&column->cells, length * sizeof(View));
    column->length = length;
}

static inline void add_hit(Scan *scan, Line *line, const Client *client) {
    Column **outputs = scan->outputs;
    scan->fractional += line->time.microseconds % SECOND != 0;
    if (outputs[TIMESTAMP]) column_add_int(outputs[TIMESTAMP], line->time.microseconds);
    if (outputs[ZONED]) column_add_int(outputs[ZONED], line->time.zoned);
    if (outputs[IP]) add_client(outputs[IP], client);
    if (outputs[IPV4]) column_add_int(outputs[IPV4], is_ipv4(client) ? (uint32_t)client->address : 0);
    if (outputs[NOT_IPV4] && !is_ipv4(client)) {
        pad_with_empty_texts(outputs[NOT_IPV4], scan->outcomes[HIT]);
        add_client(outputs[NOT_IPV4], client);
    }
    if (scan->any_text) add_texts(scan, line);
}

static inline Outcome scan_line(Scan *scan, Span text) {
    if (text.start < text.end && text.end[-1] == '\r') text.end--;
    if (span_size(text) >= 3 && !memcmp(text.start, "\xEF\xBB\xBF", 3)) text.start += 3;
    while (text.start < text.end && is_blank(*text.start)) text.start++;
    if (text.start == text.end) return BLANK;
    if (*text.start == '#') return HEADER;

    Line *line = &scan->line;
    Client client;
    if (scan->any_text) *line = (Line){0};
    if (scan->json) read_json(text, scan->fields, scan->field_count, &scan->keys, &scan->last_stamp, line);
    else read_template(text, scan->fields, scan->field_count, &scan->last_stamp, line);

    Span logger = line->roles[ACCESS_LOGGER];
    if (logger.start && (span_size(logger) < 15 || memcmp(logger.start, "http.log.access", 15))) return NOTICE;
    if (!find_time(scan, line) || (scan->needs_timer && !line->roles[TIMER].start)) return BAD_LAYOUT;
    Outcome outcome = find_client(scan, line, text.end, &client);
    if (outcome == HIT) add_hit(scan, line, &client);
    return outcome;
}

static void add_reject(Scan *scan, Span text, Outcome outcome, size_t offset, bool finished) {
    Column *columns = scan->rejects->columns;
    column_add_int(&columns[0], (int64_t)scan->newlines);
    column_add_int(&columns[1], (int64_t)offset);
    column_add_int(&columns[2], outcome - BAD_LAYOUT);
    column_add_int(&columns[3], finished);
    if (text.end[-1] == '\r') text.end--;
    if (span_size(text) <= 2 * REJECT_BYTES) return add_escaped(&columns[4], text);
    uint8_t ends[2 * REJECT_BYTES];
    memcpy(ends, text.start, REJECT_BYTES);
    memcpy(ends + REJECT_BYTES, text.end - REJECT_BYTES, REJECT_BYTES);
    add_escaped(&columns[4], (Span){ends, ends + sizeof ends});
}

/* A line ends at a newline or at a run of NULs. There is a NUL at `end`, and strchr stops at any. */
static inline const uint8_t *line_end(const uint8_t *at, const uint8_t *end) {
    static const uint8_t run[NUL_RUN];
    for (;; at++) {
        const char *newline = strchr((const char *)at, '\n');
        if (likely(newline)) return (const uint8_t *)newline;
        at += strlen((const char *)at);
        if (at == end || (end - at >= NUL_RUN && !memcmp(at, run, NUL_RUN))) return at;
    }
}

static void scan_lines(Scan *scan, const uint8_t *data, const uint8_t *end) {
    for (const uint8_t *at = data; at < end;) {
        if (unlikely(!*at)) {
            scan->nul_bytes++, at++;
            continue;
        }
        Span text = {at, line_end(at, end)};
        bool finished = *text.end == '\n';
        Outcome outcome = scan_line(scan, text);
        scan->outcomes[outcome]++;
        if (unlikely(outcome >= BAD_LAYOUT)) add_reject(scan, text, outcome, (size_t)(at - data), finished);
        scan->newlines += finished;
        at = text.end + finished;
    }
    if (scan->outputs[NOT_IPV4]) pad_with_empty_texts(scan->outputs[NOT_IPV4], scan->outcomes[HIT]);
}

static Span bytes_span(PyObject *bytes) {
    const uint8_t *start = (const uint8_t *)PyBytes_AS_STRING(bytes);
    return (Span){start, start + PyBytes_GET_SIZE(bytes)};
}

static bool set_fields(Scan *scan, PyObject *fields) {
    scan->field_count = (size_t)PyTuple_GET_SIZE(fields);
    if (!(scan->fields = calloc(scan->field_count + 1, sizeof(Field)))) return PyErr_NoMemory();
    for (size_t i = 0; i < scan->field_count; i++) {
        unsigned char role, shape;
        PyObject *text;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(fields, i), "bbS", &role, &shape, &text)) return false;
        if (role >= ROLES || shape >= SHAPES || (!scan->json && (role == MOMENT) != (shape == STAMP) && role != UNUSED) ||
            (scan->json && (i >= MAX_KEYS || PyBytes_GET_SIZE(text) > MAX_KEY_BYTES)))
            return PyErr_Format(PyExc_ValueError, "field %zu is not valid", i);
        scan->fields[i] = (Field){role, shape, bytes_span(text)};
        if (scan->json) add_key(&scan->keys, scan->fields, i);
        scan->needs_timer |= role == TIMER;
    }
    return true;
}

static bool set_tables(Scan *scan, PyObject *names, size_t expected_rows) {
    static const char *const reject_names[] = {"line", "offset", "reason", "finished", "text"};
    scan->hits = table_new((size_t)PyTuple_GET_SIZE(names));
    scan->rejects = table_new(5);
    if (!scan->hits || !scan->rejects) return PyErr_NoMemory();
    for (int i = 0; i < 5; i++) column_init(&scan->rejects->columns[i], reject_names[i], i < 4 ? INT64 : TEXT, 0);
    for (size_t i = 0; i < scan->hits->width; i++) {
        const char *name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(names, i));
        if (!name) return false;
        int output = 0;
        while (output < OUTPUTS && strcmp(name, OUTPUT_NAMES[output])) output++;
        if (output == OUTPUTS || scan->outputs[output]) return PyErr_Format(PyExc_ValueError, "bad column %s", name);
        scan->outputs[output] = &scan->hits->columns[i];
        scan->any_text |= output >= FIRST_TEXT;
        ColumnType type = output == TIMESTAMP ? TIME : output == ZONED || output == IPV4 ? INT64 : TEXT;
        column_init(scan->outputs[output], name, type, expected_rows);
    }
    return true;
}

static PyObject *export(Scan *scan) {
    size_t *outcomes = scan->outcomes;
    PyObject *hits = table_export(scan->hits);
    scan->hits = nullptr;
    if (!hits) return nullptr;
    PyObject *rejects = table_export(scan->rejects);
    scan->rejects = nullptr;
    return Py_BuildValue("NN(nnnnnnnnn)", hits, rejects, outcomes[HIT], outcomes[BLANK], outcomes[HEADER], outcomes[NOTICE],
                         outcomes[NO_CLIENT], outcomes[BAD_LAYOUT] + outcomes[BAD_CLIENT] + outcomes[BAD_FORWARDED],
                         scan->newlines, scan->nul_bytes, scan->fractional);
}

static PyObject *scan(PyObject *module, PyObject *args) {
    Scan scan = {0};
    Py_buffer data;
    PyObject *fields, *trusted, *names, *result = nullptr;
    if (!PyArg_ParseTuple(args, "y*O!pSLO!", &data, &PyTuple_Type, &fields, &scan.json, &trusted, &scan.began,
                          &PyTuple_Type, &names))
        return nullptr;
    scan.trusted = bytes_span(trusted);
    if (!PyBytes_CheckExact(data.obj) && !PyByteArray_CheckExact(data.obj)) {
        PyErr_SetString(PyExc_TypeError, "expected bytes or a bytearray, which end in a hidden NUL");
    } else if (set_fields(&scan, fields) && set_tables(&scan, names, (size_t)data.len / 128)) {
        Py_BEGIN_ALLOW_THREADS
        scan_lines(&scan, data.buf, (const uint8_t *)data.buf + data.len);
        Py_END_ALLOW_THREADS
        result = export(&scan);
    }
    table_free(scan.hits), table_free(scan.rejects), free(scan.fields);
    PyBuffer_Release(&data);
    return result;
}

static PyObject *count_newlines(PyObject *module, PyObject *args) {
    Py_buffer data;
    if (!PyArg_ParseTuple(args, "y*", &data)) return nullptr;
    const uint8_t *at = data.buf, *end = at + data.len;
    size_t total = 0;
    Py_BEGIN_ALLOW_THREADS
    for (; end - at >= 192; at += 192) { /* a sum that fits a byte, so that the loop is vectorised well */
        uint8_t found = 0;
        for (int i = 0; i < 192; i++) found += at[i] == '\n';
        total += found;
    }
    while (at < end) total += *at++ == '\n';
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&data);
    return PyLong_FromSize_t(total);
}

static PyMethodDef methods[] = {{"scan", scan, METH_VARARGS}, {"count_newlines", count_newlines, METH_VARARGS}, {0}};

PyMODINIT_FUNC PyInit__scan(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_scan", .m_methods = methods};
    return PyModule_Create(&module);
}
