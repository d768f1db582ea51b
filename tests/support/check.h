/* cmocka, and assertions on devmem's results. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* cmocka's failures do not return, but its header does not tell the analyser so. */
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s is false", #condition);                                                   \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *whole_text = (text);                                                           \
        if (!whole_text || !strstr(whole_text, part)) {                                            \
            fail_msg("\"%s\" is not in: %s", part, whole_text ? whole_text : "(NULL)");            \
        }                                                                                          \
    } while (0)

#define assert_status(call, expected)                                                              \
    do {                                                                                           \
        const devmem_status actual_status = (call);                                                \
        if (actual_status != (expected)) {                                                         \
            fail_msg("%s gave %s, not %s; the last error is: %s", #call,                           \
                     devmem_status_name(actual_status), devmem_status_name(expected),              \
                     devmem_last_error());                                                         \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define assert_ok(call) assert_status(call, DEVMEM_OK)

/* The call fails with DEVMEM_ERR_<name>, and its message holds `part`. */
#define assert_refused(call, name, part)                                                           \
    do {                                                                                           \
        devmem_clear_error();                                                                      \
        assert_status(call, DEVMEM_ERR_##name);                                                    \
        assert_status(devmem_last_status(), DEVMEM_ERR_##name);                                    \
        assert_contains(devmem_last_error(), part);                                                \
    } while (0)

/* The getter gives its empty value, and sets the last error to DEVMEM_ERR_<name>. */
#define assert_getter_refused(call, name)                                                          \
    do {                                                                                           \
        devmem_clear_error();                                                                      \
        assert_false(call);                                                                        \
        assert_status(devmem_last_status(), DEVMEM_ERR_##name);                                    \
    } while (0)

#endif
