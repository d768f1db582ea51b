#include "ptx.h"

#include <stdlib.h>
#include <string.h>

static const char blanks[] = " \t\n";

/* The next place after `from` where the name stands between a space and one of `followers`. */
static const char *find_name(const char *from, const char *name, const char *followers)
{
    for (const char *at = strstr(from, name); at != NULL; at = strstr(at + 1, name)) {
        if (at > from && at[-1] == ' ' && strspn(at + strlen(name), followers) > 0) {
            return at;
        }
    }
    return NULL;
}

static const char *find_kernel(const char *ptx, const char *name)
{
    static const char keyword[] = ".entry ";
    const size_t length = sizeof keyword - 1;
    const char *at = find_name(ptx, name, " (\n");
    while (at != NULL &&
           ((size_t)(at - ptx) < length || memcmp(at - length, keyword, length) != 0)) {
        at = find_name(at, name, " (\n");
    }
    return at;
}

bool ptx_has_kernel(const char *ptx, const char *name)
{
    return find_kernel(ptx, name) != NULL;
}

bool ptx_kernel_is_empty(const char *ptx, const char *name)
{
    const char *kernel = find_kernel(ptx, name);
    const char *body = kernel != NULL ? strchr(kernel, '{') : NULL;
    if (body == NULL) {
        return false;
    }
    body += 1 + strspn(body + 1, blanks);
    return strncmp(body, "ret;", 4) == 0 && body[4 + strspn(body + 4, blanks)] == '}';
}

/* A definition reads ".global .align 4 .u32 name[2]", perhaps without the brackets. */
size_t ptx_variable_bytes(const char *ptx, const char *name)
{
    for (const char *at = find_name(ptx, name, "[; "); at != NULL;
         at = find_name(at, name, "[; ")) {
        const char *line = memrchr(ptx, '\n', (size_t)(at - ptx));
        line = line != NULL ? line : ptx;
        size_t length = (size_t)(at - line);
        if (memmem(line, length, ".global ", 8) != NULL &&
            memmem(line, length, ".extern ", 8) == NULL) {
            const char *type = memrchr(line, '.', length);
            const char *after = at + strlen(name);
            size_t count = *after == '[' ? strtoul(after + 1, NULL, 10) : 1;
            return count * strtoul(type + 2, NULL, 10) / 8;
        }
    }
    return 0;
}
