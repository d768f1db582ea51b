#include "standin.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

size_t standin_setting(const char *variable, size_t fallback, size_t max)
{
    const char *text = getenv(variable);
    if (text == NULL || *text == '\0') {
        return fallback;
    }
    char *end = NULL;
    errno = 0;
    unsigned long long value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end != '\0' || errno != 0 || value > max) {
        fprintf(stderr, "%s=%s: expected a decimal number from 0 to %zu\n", variable, text, max);
        abort();
    }
    return (size_t)value;
}
