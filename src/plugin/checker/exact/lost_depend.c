/*
 * gfortran leaves out the `depend` clause of a combined target construct. Such a program is right
 * as it is written, so its source is asked before its constructs are called racing.
 */
#include "plugin/checker/exact/races.h"
#include "plugin/checker/findings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_continued(const char *line)
{
    const char *mark = strrchr(line, '&');
    const char *rest = mark ? mark + 1 + strspn(mark + 1, " \t\r\n") : NULL;
    return rest && (*rest == '\0' || *rest == '!');
}

static bool has_depend(const char *line)
{
    const char *sentinel = strcasestr(line, "!$omp");
    const char *word = sentinel ? strcasestr(sentinel, "depend") : NULL;
    return word && word[strlen("depend") + strspn(word + strlen("depend"), " \t")] == '(';
}

/* The line may be any of those of a directive that is continued. */
static bool directive_has_depend(struct dm_source_line place)
{
    const char *dot = strrchr(place.file, '.');
    FILE *file =
        place.line && dot && (dot[1] == 'f' || dot[1] == 'F') ? fopen(place.file, "re") : NULL;
    char *line = NULL;
    size_t room = 0;
    bool has = false;
    bool continues = false;
    for (unsigned number = 1;
         file && (number <= place.line || continues) && getline(&line, &room, file) > 0; number++) {
        has = (has && continues) || has_depend(line);
        continues = is_continued(line);
    }
    free(line);
    if (file) {
        fclose(file);
    }
    return has;
}

bool dm_has_lost_depend(const void *site)
{
    enum {
        SITES = 1021
    };
    /* A site's address, times two, plus its answer. */
    static _Atomic(uintptr_t) known[SITES];
    static atomic_bool has_said;
    _Atomic(uintptr_t) *entry = &known[(uintptr_t)site % SITES];
    uintptr_t answer = *entry;
    if (answer / 2 != (uintptr_t)site) {
        const bool is_fortran = dm_extent_named("libgfortran").start != 0;
        *entry = answer =
            (uintptr_t)site * 2 + (is_fortran && directive_has_depend(dm_source_of(site)));
    }
    if (answer % 2 && !atomic_exchange(&has_said, true)) {
        struct dm_finding finding = {.kind = DM_NOT_CHECKED};
        dm_say(&finding, "gfortran has left out the `depend` clause of the combined construct at ");
        dm_say_place(&finding, "the construct", site);
        dm_say(&finding,
               ", so its order, and that of others like it, is not checked, and is not kept in a "
               "parallel region or with no device; give `target` a directive of its own, with that "
               "clause and `nowait`");
        dm_send(&finding);
    }
    return answer % 2;
}
