/* Reading a suppressions file into the variable from which the checker takes its rules. */
#include "base/unicode.h"
#include "commands.h"
#include "plugin/checker/run_records.h"
#include "plugin/checker/suppressions.h"
#include "run_check.h"
#include "run_kinds.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_MAX = 64 * 1024,
    RULES_MAX = 120 * 1024 /* Linux starts no program that has a variable of 128 KiB */
};

static const char blanks[] = " \t";

struct position {
    const char *path;
    size_t line; /* 0 for the whole file */
};

__attribute__((format(printf, 2, 3))) static int refuse(struct position at, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    dm_make_printable(message);
    fprintf(stderr, "devmem: error: %s%s%.0zu: %s\n", at.path, at.line ? ":" : "", at.line,
            message);
    return COMMAND_FAILED;
}

static int read_text(const char *path, char text[FILE_MAX + 1])
{
    const struct position at = {path, 0};
    FILE *stream = fopen(path, "re");
    const size_t size = stream ? fread(text, 1, FILE_MAX + 1, stream) : 0;
    const int error = !stream || ferror(stream) ? errno : 0;
    if (stream) {
        fclose(stream);
    }
    if (error) {
        return refuse(at, "cannot read the suppressions: %s", strerror(error));
    }
    if (size > FILE_MAX) {
        return refuse(at,
                      "a suppressions file may have at most %d KiB; a * in a pattern can stand "
                      "for many rules",
                      FILE_MAX / 1024);
    }
    if (memchr(text, '\0', size)) {
        return refuse(at, "it has NUL bytes, so it is UTF-16 or is not text; save the suppressions "
                          "as UTF-8");
    }
    text[size] = '\0';
    return COMMAND_OK;
}

/* Gives the checker's spelling: small letters, hyphens, and "uninitialised". */
static void respell_kind(char *kind)
{
    for (char *letter = kind; *letter; letter++) {
        *letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
    }
    char *ending = strstr(kind, "ializ");
    if (ending) {
        ending[strlen("iali")] = 's';
    }
}

static bool names_a_kind(const char *pattern)
{
    for (const struct run_kind *kind = run_kinds; kind->name; kind++) {
        if (fnmatch(pattern, kind->name, 0) == 0) {
            return true;
        }
    }
    return false;
}

/* Takes off a comment, blanks and quotes. A # inside a word is kept, as C++ names have them. */
static char *trim_pattern(char *text)
{
    text += strspn(text, blanks);
    const bool is_quoted = (text[0] == '"' || text[0] == '\'') && strchr(text + 1, text[0]);
    char *end = is_quoted ? strchr(text + 1, text[0]) : text;
    while (*end && !(*end == '#' && (end == text || isblank((unsigned char)end[-1])))) {
        end++;
    }
    while (end > text && isblank((unsigned char)end[-1])) {
        end--;
    }
    if (is_quoted && end[-1] == text[0]) {
        text++;
        end--;
    }
    *end = '\0';
    return strncmp(text, "./", 2) == 0 ? text + 2 : text;
}

static int add_rule(struct position at, char *line, FILE *rules)
{
    char *rest = line + strspn(line, blanks);
    if (rest[0] == '\0' || rest[0] == '#') {
        return COMMAND_OK;
    }
    /* The sanitizers' files have a colon after the kind, and so have the checker's messages. */
    char *kind = strsep(&rest, " \t:");
    const bool has_pattern =
        rest && rest[strspn(rest, blanks)] && rest[strspn(rest, blanks)] != '#';
    const char *pattern = has_pattern ? trim_pattern(rest) : "*";
    char written[64];
    snprintf(written, sizeof written, "%s", kind);
    respell_kind(kind);
    if (!names_a_kind(kind)) {
        return refuse(at, "'%s' is no kind of finding; the nearest is %s. A rule is KIND [PATTERN]",
                      written, run_kind_nearest(kind));
    }
    if (strlen(kind) > DM_SUPPRESSION_PATTERN_MAX || strlen(pattern) > DM_SUPPRESSION_PATTERN_MAX) {
        return refuse(at, "a pattern may have at most %d bytes", DM_SUPPRESSION_PATTERN_MAX);
    }
    if (!pattern[0]) {
        return refuse(at, "the pattern is empty; leave it out to match every place");
    }
    if (strchr(pattern, '\t')) {
        return refuse(at,
                      "a rule has one pattern, but a tab divides this one; begin a comment with #");
    }
    fprintf(rules, "%s\t%s\n", kind, pattern);
    return COMMAND_OK;
}

/* Every bad line is reported. */
static int add_rules(const char *path, char *text, FILE *rules)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    int status = COMMAND_OK;
    for (struct position at = {path, 1}; *text; at.line++) {
        /* Files that were joined have a mark on later lines too. */
        while (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0) {
            text += strlen(byte_order_mark);
        }
        char *line = text;
        char *end = line + strcspn(line, "\r\n");
        text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
        status |= add_rule(at, line, rules);
    }
    return status;
}

int run_suppressions_add(const char *path)
{
    static char text[FILE_MAX + 1];
    if (read_text(path, text) != COMMAND_OK) {
        return COMMAND_FAILED;
    }
    char *rules = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&rules, &size);
    if (!stream) {
        return run_fail(path);
    }
    const char *earlier = getenv(DM_RUN_SUPPRESSIONS_VARIABLE);
    fputs(earlier ? earlier : "", stream);
    int status = add_rules(path, text, stream);
    if (fclose(stream) != 0) {
        status = run_fail(path);
    } else if (size > RULES_MAX) {
        status = refuse((struct position){path, 0},
                        "the rules of all files may have at most %d KiB", RULES_MAX / 1024);
    } else if (status == COMMAND_OK) {
        setenv(DM_RUN_SUPPRESSIONS_VARIABLE, rules, 1);
    }
    free(rules);
    return status;
}

char *run_suppressions_rule(size_t number)
{
    const char *rule = getenv(DM_RUN_SUPPRESSIONS_VARIABLE);
    for (; rule && number > 1; number--) {
        rule = strchr(rule, '\n');
        rule = rule ? rule + 1 : NULL;
    }
    char *text = rule && *rule ? strndup(rule, strcspn(rule, "\n")) : NULL;
    char *tab = text ? strchr(text, '\t') : NULL;
    if (tab) {
        *tab = ' ';
    }
    return text;
}
