#include "plugin/checker/suppressions.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Copies the first `length` bytes as a string, if they fit. */
static bool copy_part(char *out, size_t size, const char *text, size_t length)
{
    if (length >= size) {
        return false;
    }
    memcpy(out, text, length);
    out[length] = '\0';
    return true;
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, 0) == 0;
}

static bool matches_start(const char *pattern, const char *text, size_t length)
{
    char start[PATH_MAX];
    return copy_part(start, sizeof start, text, length) && matches(pattern, start);
}

static bool is_fortran(const char *file)
{
    const char *dot = file ? strrchr(file, '.') : NULL;
    return dot && (dot[1] == 'f' || dot[1] == 'F') && !strchr(dot, '/');
}

/* GCC's names include "main._omp_fn.0", "step(int) [clone ._omp_fn.0]" and "__grid_MOD_step". */
static bool matches_function(const char *pattern, const struct dm_source_line *place)
{
    const char *name = place->function;
    const char *clone = strstr(name, " [clone ");
    const size_t length = clone ? (size_t)(clone - name) : strcspn(name, ".");
    if (matches(pattern, name) || matches_start(pattern, name, length)) {
        return true;
    }
    for (size_t at = 1; at < length; at++) {
        if (name[at] == '(' && matches_start(pattern, name, at)) {
            return true;
        }
    }
    if (!is_fortran(place->file) || length == 0) {
        return false;
    }
    const char *module_end = strstr(name, "_MOD_");
    if (module_end) {
        const char *procedure = module_end + strlen("_MOD_");
        return matches_start(pattern, procedure, strcspn(procedure, "."));
    }
    return name[length - 1] == '_' && matches_start(pattern, name, length - 1);
}

static bool matches_tail(const char *pattern, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (matches(pattern, slash + 1)) {
            return true;
        }
    }
    return matches(pattern, path);
}

static bool matches_file(const char *pattern, const struct dm_source_line *place)
{
    if (matches_tail(pattern, place->file)) {
        return true;
    }
    char text[PATH_MAX];
    return place->line > 0 &&
           snprintf(text, sizeof text, "%s:%u", place->file, place->line) < (int)sizeof text &&
           matches_tail(pattern, text);
}

static bool matches_any_place(const char *pattern, const struct dm_source_line *lines, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const struct dm_source_line *place = &lines[index];
        if ((place->function && place->function[0] && matches_function(pattern, place)) ||
            (place->file && place->file[0] && matches_file(pattern, place))) {
            return true;
        }
    }
    return strcmp(pattern, "*") == 0;
}

size_t dm_suppression_find(const char *rules, const char *kind, const struct dm_source_line *lines,
                           size_t count)
{
    for (size_t number = 1; rules && *rules; number++) {
        const size_t length = strcspn(rules, "\n");
        const size_t tab = strcspn(rules, "\t\n");
        char pattern[DM_SUPPRESSION_PATTERN_MAX + 1];
        if (tab < length && copy_part(pattern, sizeof pattern, rules, tab) &&
            matches(pattern, kind) &&
            copy_part(pattern, sizeof pattern, rules + tab + 1, length - tab - 1) &&
            matches_any_place(pattern, lines, count)) {
            return number;
        }
        rules += length + (rules[length] == '\n');
    }
    return 0;
}
