/* The findings as SARIF 2.1.0, within what GitHub's code scanning takes. */
#include "base/parse.h"
#include "json.h"
#include "run_check.h"
#include "run_kinds.h"

#include <devmem.h>

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RESULTS_MAX = 25000 /* GitHub refuses a file with more */
};

struct writer {
    FILE *out;
    const char *program;
    char root[PATH_MAX + 1]; /* the working directory with a final slash; empty if unknown */
};

/* In SARIF's messages a brace begins a placeholder, and [text](target) is a link. */
static void print_message(FILE *out, const char *text)
{
    char *escaped = malloc(2 * strlen(text) + 1);
    const bool looks_linked = strstr(text, "](");
    char *end = escaped;
    for (const char *next = text; escaped && *next; next++) {
        if (*next == '{' || *next == '}') {
            *end++ = *next;
        } else if (looks_linked && strchr("[]\\", *next)) {
            *end++ = '\\';
        }
        *end++ = *next;
    }
    if (escaped) {
        *end = '\0';
    }
    fputs("\"message\": {\"text\": ", out);
    json_print_string(out, escaped ? escaped : text);
    fputc('}', out);
    free(escaped);
}

static void print_uri(FILE *out, const char *path)
{
    fputs(path[0] == '/' ? "\"uri\": \"file://" : "\"uri\": \"", out);
    for (const unsigned char *next = (const unsigned char *)path; *next; next++) {
        if (isalnum(*next) || strchr("/-._~", *next)) {
            fputc(*next, out);
        } else {
            fprintf(out, "%%%02X", *next);
        }
    }
    fputc('"', out);
}

/* The part of the path that follows the working directory, or NULL. */
static const char *under_root(const struct writer *writer, const char *path)
{
    const size_t length = strlen(writer->root);
    return length > 0 && strncmp(path, writer->root, length) == 0 && !strstr(path, "/../")
               ? path + length
               : NULL;
}

/* The compiler's path may pass through ".." or a link, on its way into the tree or out of it. */
static void print_artifact(const struct writer *writer, const char *file)
{
    char resolved[PATH_MAX];
    const char *real = realpath(file, resolved) ? resolved : file;
    const char *path = under_root(writer, real);
    path = path ? path : under_root(writer, file);
    path = path ? path : real;
    fputs("\"artifactLocation\": {", writer->out);
    print_uri(writer->out, path);
    fputs(path[0] == '/' ? "}" : ", \"uriBaseId\": \"%SRCROOT%\"}", writer->out);
}

/* GitHub wants a file in every location, so the program stands in for one that is unknown. */
static void print_place(const struct writer *writer, const struct run_place *place)
{
    FILE *out = writer->out;
    fputs("\"physicalLocation\": {", out);
    print_artifact(writer, place->file[0] ? place->file : writer->program);
    if (place->line > 0) {
        fprintf(out, ", \"region\": {\"startLine\": %zu}", place->line);
    }
    fputc('}', out);
    if (place->function[0]) {
        fputs(", \"logicalLocations\": [{\"kind\": \"function\", \"name\": ", out);
        json_print_string(out, place->function);
        fputs("}]", out);
    }
    if (place->role[0]) {
        fputs(", ", out);
        print_message(out, place->role);
    }
}

static const struct run_place *main_place(const struct run_finding *finding)
{
    static const struct run_place nowhere = {"", "", "", 0};
    for (size_t index = 0; index < finding->place_count; index++) {
        if (finding->places[index].file[0]) {
            return &finding->places[index];
        }
    }
    return finding->place_count > 0 ? finding->places : &nowhere;
}

static void print_places(const struct writer *writer, const struct run_finding *finding)
{
    const struct run_place *first = main_place(finding);
    fputs(",\n       \"locations\": [{", writer->out);
    print_place(writer, first);
    fputs("}],\n       \"relatedLocations\": [", writer->out);
    for (size_t index = 0, id = 1; index < finding->place_count; index++) {
        if (&finding->places[index] != first) {
            fprintf(writer->out, "%s\n        {\"id\": %zu, ", id > 1 ? "," : "", id);
            print_place(writer, &finding->places[index]);
            fputc('}', writer->out);
            id++;
        }
    }
    fputc(']', writer->out);
}

static void print_suppression(FILE *out, size_t number)
{
    fputs(",\n       \"suppressions\": [", out);
    if (number > 0) {
        char *rule = run_suppressions_rule(number);
        fputs("{\"kind\": \"external\", \"status\": \"accepted\"", out);
        if (rule) {
            fputs(", \"justification\": ", out);
            json_print_string(out, rule);
        }
        fputc('}', out);
        free(rule);
    }
    fputc(']', out);
}

static void print_result(const struct writer *writer, const struct run_finding *finding)
{
    FILE *out = writer->out;
    const struct run_kind *kind = run_kind_named(finding->kind);
    fputs("\n      {\"ruleId\": ", out);
    json_print_string(out, finding->kind);
    if (kind) {
        fprintf(out, ", \"ruleIndex\": %td", kind - run_kinds);
    }
    fprintf(out, ", \"level\": \"%s\",\n       ", finding->is_error ? "error" : "warning");
    print_message(out, finding->message[0] ? finding->message : finding->kind);
    print_places(writer, finding);
    print_suppression(out, finding->suppression);
    size_t rank = 0;
    if (dm_parse_count(finding->rank, &rank)) {
        fprintf(out, ", \"properties\": {\"rank\": %zu}", rank);
    }
    fputc('}', out);
}

/* If there are too many, errors are kept first, and then warnings. */
static void print_results(const struct writer *writer, const struct run_findings *findings)
{
    size_t errors = MIN(findings->errors, RESULTS_MAX);
    size_t warnings = MIN(findings->warnings, RESULTS_MAX - errors);
    size_t suppressed = RESULTS_MAX - errors - warnings;
    const char *separator = "";
    fputs("    \"results\": [", writer->out);
    for (size_t index = 0; index < findings->count; index++) {
        const struct run_finding *finding = &findings->list[index];
        size_t *room = finding->suppression ? &suppressed : finding->is_error ? &errors : &warnings;
        if (*room > 0) {
            --*room;
            fputs(separator, writer->out);
            print_result(writer, finding);
            separator = ",";
        }
    }
    fputs("\n    ]\n", writer->out);
}

static void print_rule_text(FILE *out, const char *key, const char *text)
{
    fprintf(out, ",\n       \"%s\": {\"text\": ", key);
    json_print_string(out, text);
    fputc('}', out);
}

static void print_tool(FILE *out)
{
    fprintf(out,
            "    \"tool\": {\"driver\": {\"name\": \"devmem\", \"version\": \"%s\", \"rules\": [",
            devmem_version());
    for (const struct run_kind *kind = run_kinds; kind->name; kind++) {
        fprintf(out, "%s\n      {\"id\": \"%s\", \"defaultConfiguration\": {\"level\": \"%s\"}",
                kind == run_kinds ? "" : ",", kind->name, kind->is_error ? "error" : "warning");
        print_rule_text(out, "shortDescription", kind->description);
        print_rule_text(out, "fullDescription", kind->description);
        print_rule_text(out, "help", kind->remedy);
        fputc('}', out);
    }
    fputs("\n    ]}},\n", out);
}

/* The program's arguments are left out, as they may hold secrets and the file is for uploading. */
static void print_invocation(FILE *out, struct run_ending ending, size_t count)
{
    fprintf(out, "    \"invocations\": [{\"executionSuccessful\": %s, ",
            ending.has_started ? "true" : "false");
    if (WIFSIGNALED(ending.status)) {
        fprintf(out, "\"exitSignalNumber\": %d", WTERMSIG(ending.status));
    } else {
        fprintf(out, "\"exitCode\": %d", WEXITSTATUS(ending.status));
    }
    if (count > RESULTS_MAX) {
        char note[128];
        snprintf(note, sizeof note, "the SARIF file holds only %d of the %zu findings", RESULTS_MAX,
                 count);
        fprintf(stderr, "devmem: %s\n", note);
        fputs(", \"toolExecutionNotifications\": [{", out);
        print_message(out, note);
        fputs("}]", out);
    }
    fputs("}],\n", out);
}

void run_sarif_print(FILE *stream, const char *program, struct run_ending ending,
                     const struct run_findings *findings)
{
    struct writer writer = {.out = stream, .program = program};
    char folder[PATH_MAX];
    if (getcwd(folder, sizeof folder)) {
        snprintf(writer.root, sizeof writer.root, "%s%s", folder, folder[1] ? "/" : "");
    }
    fputs("{\n  \"$schema\": \"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
          "sarif-schema-2.1.0.json\",\n  \"version\": \"2.1.0\",\n  \"runs\": [{\n",
          stream);
    print_tool(stream);
    if (dm_mpi_rank()) {
        /* GitHub takes several files together only if their categories differ. */
        fprintf(stream, "    \"automationDetails\": {\"id\": \"devmem/rank-%s/\"},\n",
                dm_mpi_rank());
    }
    if (writer.root[0]) {
        fputs("    \"originalUriBaseIds\": {\"%SRCROOT%\": {", stream);
        print_uri(stream, writer.root);
        fputs("}},\n", stream);
    }
    print_invocation(stream, ending, findings->count);
    print_results(&writer, findings);
    fputs("  }]\n}\n", stream);
}
