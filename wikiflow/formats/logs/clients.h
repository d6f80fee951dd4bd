/* Clients as servers log them: addresses of both families, host names, and forwarded lists. */
#ifndef WIKIFLOW_LOGS_CLIENTS_H
#define WIKIFLOW_LOGS_CLIENTS_H

#include <arpa/inet.h>

#include "../span.h"

enum { MAX_HOST_BYTES = 253, MAX_LABEL_BYTES = 63 };

typedef unsigned __int128 Address; /* IPv4 is held as ::ffff:a.b.c.d */
#define IPV4_MAPPED ((Address)0xFFFF << 32)

typedef struct {
    enum { NOT_A_CLIENT, NOBODY, LOCAL_SOCKET, HOST, ADDRESS } kind;
    Address address;
    Span host;
} Client;

static inline bool is_ipv4(const Client *client) { return client->kind == ADDRESS && client->address >> 32 == 0xFFFF; }

/* A bit for each of eight bytes that is not a digit. */
static inline uint32_t non_digits(const uint8_t *bytes) {
    uint64_t word = load64(bytes) ^ EACH_BYTE('0');
    return (uint32_t)(((((word & EACH_BYTE(0x7F)) + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80)) * 0x0002040810204081 >> 56);
}

/* Bytes up to `limit` may be read. Octets are taken without branches, since their lengths are random. */
[[gnu::always_inline]] static inline bool parse_ipv4(Span text, const uint8_t *limit, Address *address) {
    static const uint32_t smallest[] = {256, 0, 10, 100}; /* by length: a leading zero could mean octal */
    size_t size = span_size(text);
    if (size < 7 || size > 15) return false;
    uint8_t padded[16];
    const uint8_t *bytes = text.start;
    if (limit - bytes < 16) bytes = memcpy(memset(padded, 0, 16), bytes, size);
    uint32_t stops = non_digits(bytes) | non_digits(bytes + 8) << 8 | ~0u << size, number = 0, at = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++, stops &= stops - 1) {
        uint32_t word, stop = (uint32_t)__builtin_ctz(stops), digits = stop - at;
        if (digits > 3) return false;
        memcpy(&word, bytes + at, 4);
        word = (word & 0x0F0F0F) << 8 * (3 - digits); /* hundreds, tens and ones, a byte each */
        uint32_t octet = (word & 255) * 100 + (word >> 8 & 255) * 10 + (word >> 16 & 255);
        if (unlikely(octet > 255 || octet < smallest[digits] || (i < 3 ? bytes[stop] != '.' : stop != size))) return false;
        number = number << 8 | octet;
        at = stop + 1;
    }
    *address = IPV4_MAPPED | number;
    return true;
}

static inline bool parse_ipv6(Span text, Address *address) {
    char terminated[INET6_ADDRSTRLEN] = {0};
    uint8_t bytes[16];
    text.end = find_byte(text.start, text.end, '%'); /* a zone names our interface, not the client */
    if (span_size(text) >= sizeof terminated || find_byte(text.start, text.end, 0) < text.end) return false;
    memcpy(terminated, text.start, span_size(text));
    if (inet_pton(AF_INET6, terminated, bytes) != 1) return false;
    *address = (Address)__builtin_bswap64(load64(bytes)) << 64 | __builtin_bswap64(load64(bytes + 8));
    return true;
}

/* The last label must hold a letter, so that a damaged address never passes as a name. */
static inline bool is_host(Span text) {
    size_t label = 0;
    bool lettered = false;
    for (const uint8_t *at = text.start; at < text.end; at++) {
        if (*at == '.' && label) label = lettered = 0;
        else if (!is_letter(*at) && !is_digit(*at) && *at != '-' && *at != '_') return false;
        else if (++label > MAX_LABEL_BYTES) return false;
        lettered |= is_letter(*at);
    }
    return lettered && span_size(text) <= MAX_HOST_BYTES;
}

static inline Span without_port(Span text) {
    const uint8_t *at = text.end;
    while (at > text.start && is_digit(at[-1])) at--;
    return at > text.start && at < text.end && at[-1] == ':' ? (Span){text.start, at - 1} : text;
}

/* 2001:db8::1:8080 is an address too, so only the format can say, in `has_port`, that it ends in a port. */
static Client parse_client(Span text, bool has_port) {
    Client client = {.kind = ADDRESS};
    Span bare = without_port(text);
    if (parse_ipv4(bare, bare.end, &client.address)) return client;
    if (span_size(bare) > 2 && bare.start[0] == '[' && bare.end[-1] == ']')
        text = (Span){bare.start + 1, bare.end - 1};
    else if (has_port)
        text = bare;
    if (!span_size(text) || span_is(text, "-") || span_is(text, "unknown")) return (Client){.kind = NOBODY};
    if (span_is(text, "unix") || span_is(text, "@") || (span_size(text) >= 5 && !memcmp(text.start, "unix:", 5)))
        return (Client){.kind = LOCAL_SOCKET};
    if (parse_ipv6(text, &client.address)) return client;
    if (text.end[-1] == '.') text.end--;
    return (Client){.kind = is_host(text) ? HOST : NOT_A_CLIENT, .host = text};
}

/* Removes and returns the last entry. IIS joins entries with ",+", CloudFront with ",\x20" or ",%20". */
static Span pop_entry(Span *list) {
    const uint8_t *start = list->end;
    while (start > list->start && start[-1] != ',') start--;
    Span entry = {start, list->end};
    *list = start > list->start ? (Span){list->start, start - 1} : (Span){0};
    while (entry.start < entry.end) {
        if (is_blank(*entry.start) || *entry.start == '+' || *entry.start == '"') entry.start++;
        else if (span_size(entry) > 4 && !memcmp(entry.start, "\\x20", 4)) entry.start += 4;
        else if (span_size(entry) > 3 && !memcmp(entry.start, "%20", 3)) entry.start += 3;
        else if (is_blank(entry.end[-1]) || entry.end[-1] == '"') entry.end--;
        else break;
    }
    return entry;
}

/* `ranges` is sorted, disjoint (first, last) pairs of little-endian addresses. */
static bool in_ranges(Span ranges, Address address) {
    Address range[2];
    for (size_t low = 0, high = span_size(ranges) / sizeof range; low < high;) {
        size_t middle = (low + high) / 2;
        memcpy(range, ranges.start + middle * sizeof range, sizeof range);
        if (address < range[0]) high = middle;
        else if (address > range[1]) low = middle + 1;
        else return true;
    }
    return false;
}

static inline uint8_t *write_ipv4(uint8_t *out, uint32_t number) {
    for (int shift = 24; shift >= 0; shift -= 8) {
        uint32_t octet = number >> shift & 255, hidden = (octet < 100) + (octet < 10);
        uint32_t word = (octet / 100 | octet / 10 % 10 << 8 | octet % 10 << 16) + 0x2E303030;
        word >>= 8 * hidden;
        memcpy(out, &word, 4);
        out += 4 - hidden;
    }
    return out - 1;
}

/* As RFC 5952 has it: the first longest run of two or more zero groups becomes "::". */
static uint8_t *write_ipv6(uint8_t *out, Address address) {
    uint16_t groups[8];
    int gap = 8, gap_size = 1;
    for (int i = 0, run = 0; i < 8; i++) {
        groups[i] = (uint16_t)(address >> (112 - 16 * i));
        run = groups[i] ? 0 : run + 1;
        if (run > gap_size) gap = i + 1 - run, gap_size = run;
    }
    for (int i = 0; i < 8; i++) {
        if (i == gap) {
            *out++ = ':', *out++ = ':';
            i += gap_size - 1;
            continue;
        }
        if (i && i != gap + gap_size) *out++ = ':';
        for (int shift = 12; shift >= 0; shift -= 4)
            if (groups[i] >> shift || !shift) *out++ = (uint8_t)"0123456789abcdef"[groups[i] >> shift & 15];
    }
    return out;
}

/* Writes the canonical text, of at most MAX_HOST_BYTES, and returns its end. */
static inline uint8_t *write_client(uint8_t *out, const Client *client) {
    if (is_ipv4(client)) return write_ipv4(out, (uint32_t)client->address);
    if (client->kind == ADDRESS) return write_ipv6(out, client->address);
    for (const uint8_t *at = client->host.start; at < client->host.end; at++) *out++ = is_letter(*at) ? *at | 32 : *at;
    return out;
}

#endif
