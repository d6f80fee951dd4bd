/* Times as servers and dumps write them. Each `take_` reads from the start of a span and moves past what it read. */
#ifndef WIKIFLOW_TIMES_H
#define WIKIFLOW_TIMES_H

#include "span.h"

#define SECOND INT64_C(1000000)
#define HOUR (3600 * SECOND)
#define DAY (24 * HOUR)

typedef struct {
    int64_t microseconds;
    bool zoned;
} Time;

static inline bool take_byte(Span *text, uint8_t c) {
    if (text->start == text->end || *text->start != c) return false;
    text->start++;
    return true;
}

static inline bool take_digits(Span *text, size_t count, int *number) {
    if (span_size(*text) < count) return false;
    *number = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_digit(text->start[i])) return false;
        *number = *number * 10 + text->start[i] - '0';
    }
    text->start += count;
    return true;
}

static inline bool take_month_name(Span *text, int *month) {
    for (*month = 1; *month <= 12 && span_size(*text) >= 3; ++*month)
        if (!memcmp(text->start, &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (*month - 1)], 3)) {
            text->start += 3;
            return true;
        }
    return false;
}

static inline int64_t take_fraction(Span *text) {
    int64_t fraction = 0, unit = SECOND;
    if (span_size(*text) < 2 || *text->start != '.' || !is_digit(text->start[1])) return 0;
    for (text->start++; text->start < text->end && is_digit(*text->start); text->start++)
        fraction += (*text->start - '0') * (unit /= 10);
    return fraction;
}

static inline bool midnight_of(int year, int month, int day, int64_t *microseconds) {
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    bool leap = year % 4 == 0 && (year % 100 || year % 400 == 0);
    if (year < 1 || month < 1 || month > 12 || day < 1) return false;
    if (day > days_before[month] - days_before[month - 1] + (leap && month == 2)) return false;
    int past = year - 1, days = past * 365 + past / 4 - past / 100 + past / 400;
    *microseconds = (days + days_before[month - 1] + (leap && month > 2) + day - 719163) * DAY;
    return true;
}

/* 2014-10-25 or 25/Oct/2014 */
static inline bool take_date(Span *text, int64_t *microseconds) {
    int year, month, day;
    bool read = span_size(*text) > 2 && text->start[2] == '/'
                    ? take_digits(text, 2, &day) && take_byte(text, '/') && take_month_name(text, &month) &&
                          take_byte(text, '/') && take_digits(text, 4, &year)
                    : take_digits(text, 4, &year) && take_byte(text, '-') && take_digits(text, 2, &month) &&
                          take_byte(text, '-') && take_digits(text, 2, &day);
    return read && midnight_of(year, month, day, microseconds);
}

/* 13:02:53, with any fraction. A leap second runs into the next minute. */
static inline bool take_clock(Span *text, int64_t *microseconds) {
    int hour, minute, second;
    if (!(take_digits(text, 2, &hour) && take_byte(text, ':') && take_digits(text, 2, &minute) &&
          take_byte(text, ':') && take_digits(text, 2, &second)))
        return false;
    *microseconds = ((hour * 60 + minute) * 60 + second) * SECOND + take_fraction(text);
    return hour < 24 && minute < 60 && second <= 60;
}

/* Z, +0330 or +03:30, perhaps after a blank. Where there is none, nothing is taken. */
static inline bool take_zone(Span *text, int64_t *offset) {
    int hours, minutes;
    Span rest = *text;
    if (take_byte(text, 'Z')) return true;
    take_byte(&rest, ' ');
    int sign = take_byte(&rest, '+') ? 1 : take_byte(&rest, '-') ? -1 : 0;
    if (!sign || !take_digits(&rest, 2, &hours)) return false;
    take_byte(&rest, ':');
    if (!take_digits(&rest, 2, &minutes) || hours > 23 || minutes > 59) return false;
    *offset = sign * (hours * 60 + minutes) * 60 * SECOND;
    *text = rest;
    return true;
}

/* Unix seconds, milliseconds, microseconds or nanoseconds, told apart by their number of digits. */
static inline bool take_epoch(Span *text, int64_t *microseconds) {
    uint64_t number = 0;
    int digits = 0;
    for (; text->start < text->end && is_digit(*text->start) && digits < 20; digits++)
        number = number * 10 + (uint64_t)(*text->start++ - '0');
    int64_t fraction = take_fraction(text);
    if (digits == 9 || digits == 10) *microseconds = (int64_t)number * SECOND + fraction;
    else if (digits == 13) *microseconds = (int64_t)number * 1000 + fraction / 1000;
    else if (digits == 16 || digits == 19) *microseconds = (int64_t)(digits == 16 ? number : number / 1000);
    else return false;
    return true;
}

static inline bool take_time(Span *text, Time *time) {
    int64_t midnight, clock, offset = 0;
    time->zoned = true;
    if (span_size(*text) > 4 && is_digit(text->start[2]) && is_digit(text->start[4]))
        return take_epoch(text, &time->microseconds);
    if (!take_date(text, &midnight)) return false;
    if (!(take_byte(text, ':') || take_byte(text, 'T') || take_byte(text, ' ')) || !take_clock(text, &clock)) return false;
    time->zoned = take_zone(text, &offset);
    time->microseconds = midnight + clock - offset;
    return true;
}

#endif
