/* The structures of the Arrow C data interface, whose layout the Arrow specification fixes. */
#ifndef WIKIFLOW_ARROW_H
#define WIKIFLOW_ARROW_H

#include <Python.h>
#include <stdint.h>

enum { ARROW_NULLABLE = 2, VIEW_INLINE = 12 };

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

/* One cell of a text column. Up to VIEW_INLINE bytes lie in the view itself, padded with zeros. */
typedef struct {
    uint32_t size;
    union {
        uint8_t text[VIEW_INLINE];
        struct { uint32_t prefix, buffer, offset; };
    };
} View;

#endif
