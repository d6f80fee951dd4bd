/* Finds where documents, pages and revisions start in a block of a dump, without parsing it. */
#include "xml.h"

#define MAX_PREFIX 32
#define LOOKAHEAD 20

typedef struct {
    Py_ssize_t document, first_page, page, first_revision, revision;
} Landmarks;

/* Whether "<!", "<?", or one of "me", "re" and "p.g" after '<' or a prefix's ':', is at `at`. */
INLINE bool may_start(const uint8_t *at, const uint8_t *end) {
    return (*at == '<' || *at == ':') && end - at > 3 &&
           (at[1] == '!' || at[1] == '?' || (at[2] == 'e' && (at[1] == 'm' || at[1] == 'r')) || (at[1] == 'p' && at[3] == 'g'));
}

INLINE const uint8_t *next_candidate(const uint8_t *at, const uint8_t *end) {
#ifdef __SSE2__
#define is(offset, c) _mm_cmpeq_epi8(_mm_loadu_si128((const void *)(at + offset)), _mm_set1_epi8(c))
    for (int quiet = 0; end - at >= LOOKAHEAD; at += 16) {
        __m128i opens = is(0, '<'), named = (is(2, 'e') & (is(1, 'm') | is(1, 'r'))) | (is(1, 'p') & is(3, 'g'));
        int found = _mm_movemask_epi8((opens | is(0, ':')) & (named | is(1, '!') | is(1, '?')));
        if (found) return at + __builtin_ctz((unsigned)found);
        quiet = _mm_movemask_epi8(opens) ? 0 : quiet + 1;
        if (unlikely(quiet > 16)) at = find_byte(at + 16, end, '<') - 16, quiet = 0; /* a long text */
    }
#endif
    while (at < end && !may_start(at, end)) at++;
    return at;
}

/* The '<' of the start tag whose local name follows `at`, or nullptr if it is in no start tag. */
static const uint8_t *tag_start(const uint8_t *start, const uint8_t *at) {
    for (int size = 0; *at != '<'; size++, at--)
        if (at == start || size > MAX_PREFIX || name_end(at, at + 1) == at) return nullptr;
    return at;
}

static Landmarks find_landmarks(const uint8_t *start, const uint8_t *end) {
    Landmarks marks = {-1, -1, -1, -1, -1};
    for (const uint8_t *at = start; (at = next_candidate(at, end)) < end; at++) {
        if (*at == '<' && (at[1] == '!' || at[1] == '?')) {
            if (!(at = after_special(at, end))) break;
            at--;
            continue;
        }
        const uint8_t *tag = tag_start(start, at);
        if (!tag) continue;
        Span name = {at + 1, name_end(at + 1, end)};
        if (name.end == end) break;
        if (span_is(name, "revision")) {
            marks.revision = tag - start;
            if (marks.first_revision < 0) marks.first_revision = marks.revision;
        } else if (span_is(name, "page")) {
            marks.page = tag - start, marks.first_revision = marks.revision = -1;
            if (marks.first_page < 0) marks.first_page = marks.page;
        } else if (span_is(name, "mediawiki")) {
            marks = (Landmarks){tag - start, -1, -1, -1, -1};
        }
        at = name.end - 1;
    }
    return marks;
}

static PyObject *landmarks(PyObject *module, PyObject *argument) {
    Py_buffer view;
    if (PyObject_GetBuffer(argument, &view, PyBUF_SIMPLE)) return nullptr;
    Landmarks marks;
    Py_BEGIN_ALLOW_THREADS
    marks = find_landmarks(view.buf, (uint8_t *)view.buf + view.len);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    return Py_BuildValue("nnnnn", marks.document, marks.first_page, marks.page, marks.first_revision, marks.revision);
}

static PyMethodDef methods[] = {{"landmarks", landmarks, METH_O, nullptr}, {0}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_landmarks", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__landmarks(void) { return PyModule_Create(&definition); }
