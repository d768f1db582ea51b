#include "variables.h"

#include "base/unicode.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define PREFIX "DEVMEM_"

enum {
    PREFIX_LENGTH = sizeof PREFIX - 1,
    NAME_SIZE = 80 /* a longer name is cut short */
};

/*
 * Every variable that devmem knows. tests/consumers/variables.sh fails if the project uses one that
 * is not here. A user sets the settings, so only they are suggested.
 */
static const struct {
    const char *pattern;
    bool is_setting;
} known[] = {
    {"DEVMEM_CACHE", true},
    {"DEVMEM_CC", true},
    {"DEVMEM_CHECK", true},
    {"DEVMEM_EMULATE", true},
    {"DEVMEM_EMULATE_BANDWIDTH", true},
    {"DEVMEM_EMULATE_LATENCY_US", true},
    {"DEVMEM_EMULATE_MEMORY", true},
    {"DEVMEM_EMULATE_POISON", true},
    {"DEVMEM_FAST_PATH", true},
    {"DEVMEM_LIBRARY", true},
    {"DEVMEM_LOG", true},
    {"DEVMEM_PINNED_LIMIT", true},
    {"DEVMEM_PLUGIN", true},
    {"DEVMEM_POOL", true},
    {"DEVMEM_POOL_IDLE_LIMIT", true},
    {"DEVMEM_POOL_LIMIT", true},
    {"DEVMEM_STAGING", true},
    {"DEVMEM_TRACE", true},
    /* `devmem run`, the kit and the tests set these for the programs that they start. */
    {"DEVMEM_RUN_COUNTS", false},
    {"DEVMEM_RUN_RECORDS", false},
    {"DEVMEM_RUN_SUPPRESSIONS", false},
    {"DEVMEM_KIT", false},
    {"DEVMEM_TEST_*", false},
    /* CMake and a cluster's environment modules use these to say where a package is installed. */
    {"DEVMEM_DIR", false},
    {"DEVMEM_HOME", false},
    {"DEVMEM_PATH", false},
    {"DEVMEM_ROOT", false},
    {"devmem_DIR", false},
    {"devmem_ROOT", false},
};

/*
 * How alike two names are after the prefix, from 0 to 100: the share of their letters that both
 * have in the same order. This forgives a missing or extra word as well as a slip of the finger.
 */
static size_t likeness(const char *name, const char *setting)
{
    name += PREFIX_LENGTH;
    setting += PREFIX_LENGTH;
    const size_t length = strlen(name);
    size_t common[NAME_SIZE] = {0}; /* for each prefix of the name, with the letters seen so far */
    for (const char *letter = setting; *letter; letter++) {
        size_t diagonal = 0;
        for (size_t end = 1; end <= length; end++) {
            const size_t above = common[end];
            if (toupper((unsigned char)name[end - 1]) == *letter) {
                common[end] = diagonal + 1;
            } else if (common[end - 1] > above) {
                common[end] = common[end - 1];
            }
            diagonal = above;
        }
    }
    return 200 * common[length] / (length + strlen(setting));
}

static void check_name(const char *name, void (*warn)(const char *finding, const char *remedy))
{
    char remedy[2 * NAME_SIZE] = "unset it, or look up the right name in docs/settings.md";
    size_t best = 49; /* a setting that is less than half alike would only mislead */
    for (size_t index = 0; index < sizeof known / sizeof *known; index++) {
        if (fnmatch(known[index].pattern, name, 0) == 0) {
            return;
        }
        const size_t score = known[index].is_setting ? likeness(name, known[index].pattern) : 0;
        if (score > best) {
            best = score;
            snprintf(remedy, sizeof remedy, "did you mean %s?", known[index].pattern);
        }
    }
    if (fnmatch(PREFIX "OFFLOAD*", name, 0) == 0) {
        snprintf(remedy, sizeof remedy, "if it is meant for a build, pass it to cmake with -D");
    }
    char finding[2 * NAME_SIZE];
    snprintf(finding, sizeof finding, "%s is set, but devmem reads no such variable", name);
    warn(finding, remedy);
}

void variables_find_unknown(void (*warn)(const char *finding, const char *remedy))
{
    for (char **entry = environ; *entry; entry++) {
        if (strncasecmp(*entry, PREFIX, PREFIX_LENGTH) == 0) {
            char name[NAME_SIZE];
            snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
            dm_make_printable(name);
            check_name(name, warn);
        }
    }
}
