/* The C library's routines for memory and strings. The linker's --wrap sends the program's calls of
 * NAME to __wrap_NAME, and calls of __real_NAME to the library. `wrapped` in
 * farside-cli/src/instrument.rs lists them. */
#include "hooks.h"

#include <stdarg.h>

#define READ(at, bytes) farside_report((uintptr_t)(at), bytes, LOAD, SITE)
#define WROTE(at, bytes) farside_report((uintptr_t)(at), bytes, STORE, SITE)
#define UNPACK(...) __VA_ARGS__

/* `notes` come before the call, and are skipped when nothing is being checked. */
#define WRAP(Result, name, parameters, arguments, notes)                                           \
    Result __real_##name parameters;                                                               \
    Result __wrap_##name parameters {                                                              \
        if (checker()) {                                                                           \
            notes;                                                                                 \
        }                                                                                          \
        return __real_##name arguments;                                                            \
    }

/* With _FORTIFY_SOURCE, a writer also takes the room at its destination. */
#define WRITER(Result, name, parameters, arguments, notes)                                         \
    WRAP(Result, name, parameters, arguments, notes)                                               \
    WRAP(Result, __##name##_chk, (UNPACK parameters, size_t room), (UNPACK arguments, room), notes)

#define COPY(name)                                                                                 \
    WRITER(void *, name, (void *to, const void *from, size_t bytes), (to, from, bytes),            \
           (READ(from, bytes), WROTE(to, bytes)))
COPY(memcpy)
COPY(memmove)
COPY(mempcpy)
WRITER(void *, memset, (void *to, int byte, size_t bytes), (to, byte, bytes), WROTE(to, bytes))

/* Clang 15 and later call these for copies of its own. */
void *__tsan_memcpy(void *, const void *, size_t) __attribute__((alias("__wrap_memcpy")));
void *__tsan_memmove(void *, const void *, size_t) __attribute__((alias("__wrap_memmove")));
void *__tsan_memset(void *, int, size_t) __attribute__((alias("__wrap_memset")));

void __wrap_bzero(void *to, size_t bytes) {
    WROTE(to, bytes);
    __real_memset(to, 0, bytes);
}

void __wrap_bcopy(const void *from, void *to, size_t bytes) {
    READ(from, bytes), WROTE(to, bytes);
    __real_memmove(to, from, bytes);
}

size_t __real_strnlen(const char *, size_t);
WRAP(size_t, strlen, (const char *text), (text), READ(text, __real_strlen(text) + 1))

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* The bytes of a string that a routine reads if it stops at `limit`. */
static size_t within(const char *text, size_t limit) {
    return least(__real_strnlen(text, limit) + 1, limit);
}

WRAP(size_t, strnlen, (const char *text, size_t n), (text, n), READ(text, within(text, n)))

#define COPY_STRING(name)                                                                          \
    WRITER(char *, name, (char *to, const char *from), (to, from),                                 \
           size_t bytes = __real_strlen(from) + 1; READ(from, bytes); WROTE(to, bytes))
COPY_STRING(strcpy)
COPY_STRING(stpcpy)

#define COPY_AND_PAD(name)                                                                         \
    WRITER(char *, name, (char *to, const char *from, size_t bytes), (to, from, bytes),            \
           (READ(from, within(from, bytes)), WROTE(to, bytes)))
COPY_AND_PAD(strncpy)
COPY_AND_PAD(stpncpy)

#define APPENDS(limit)                                                                             \
    size_t kept = __real_strlen(to);                                                               \
    READ(to, kept);                                                                                \
    READ(from, within(from, limit));                                                               \
    WROTE(to + kept, __real_strnlen(from, limit) + 1)
WRITER(char *, strcat, (char *to, const char *from), (to, from), APPENDS(PTRDIFF_MAX))
WRITER(char *, strncat, (char *to, const char *from, size_t limit), (to, from, limit),
       APPENDS(limit))

/* The bytes that decide a comparison. The library may look at more, to no effect. */
static size_t compared(const char *a, const char *b, size_t limit, bool are_strings) {
    size_t same = 0;
    while (same < limit && a[same] == b[same] && (a[same] || !are_strings)) same++;
    return least(same + 1, limit);
}

#define COMPARES(limit, are_strings)                                                               \
    size_t bytes = compared(a, b, limit, are_strings);                                             \
    READ(a, bytes);                                                                                \
    READ(b, bytes)
WRAP(int, memcmp, (const void *a, const void *b, size_t n), (a, b, n), COMPARES(n, false))
WRAP(int, bcmp, (const void *a, const void *b, size_t n), (a, b, n), COMPARES(n, false))
WRAP(int, strcmp, (const char *a, const char *b), (a, b), COMPARES(SIZE_MAX, true))
WRAP(int, strncmp, (const char *a, const char *b, size_t n), (a, b, n), COMPARES(n, true))

/* Only the text that these write counts, and not the strings that they format. */
#define PRINTER(name, list_name, parameters, arguments, limit)                                     \
    int __real_##list_name(UNPACK parameters, va_list values);                                     \
    int __wrap_##list_name(UNPACK parameters, va_list values) {                                    \
        const int length = __real_##list_name(UNPACK arguments, values);                           \
        if (length >= 0) WROTE(to, least((size_t)length + 1, limit));                              \
        return length;                                                                             \
    }                                                                                              \
    int __wrap_##name(UNPACK parameters, ...) {                                                    \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        const int length = __real_##list_name(UNPACK arguments, values);                           \
        va_end(values);                                                                            \
        if (length >= 0) WROTE(to, least((size_t)length + 1, limit));                              \
        return length;                                                                             \
    }
PRINTER(sprintf, vsprintf, (char *to, const char *format), (to, format), SIZE_MAX)
PRINTER(snprintf, vsnprintf, (char *to, size_t n, const char *format), (to, n, format), n)
PRINTER(__sprintf_chk, __vsprintf_chk, (char *to, int level, size_t room, const char *format),
        (to, level, room, format), SIZE_MAX)
PRINTER(__snprintf_chk, __vsnprintf_chk,
        (char *to, size_t n, int level, size_t room, const char *format),
        (to, n, level, room, format), n)
