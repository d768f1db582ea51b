/*
 * Reads a Matrix Market file: a banner, comments, the sizes, and one entry on each line. In the
 * coordinate format an entry has a row, a column and, unless the file is a pattern, a value. The
 * array format lists only values, column by column.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for getline */
#endif

#include "matrix.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_FIELDS 5
#define MAX_EMPTY_ROWS 1000000 /* of a pattern */

struct entry {
    uint32_t row, column; /* from 0 */
    double value;
    size_t line;
};

struct reader {
    const char *path;
    FILE *file;
    bool failed;

    size_t line, text_capacity, fields;
    char *text, *field[MAX_FIELDS];

    bool array, pattern, symmetric;
    size_t rows, count, capacity;
    struct entry *entries;
};

/* Reports the first failure only. Line 0 stands for the whole file. */
__attribute__((format(printf, 3, 4))) static void fail(struct reader *in, size_t line,
                                                       const char *format, ...)
{
    if (in->failed) {
        return;
    }
    in->failed = true;
    fprintf(stderr, "cg: %s", in->path);
    if (line > 0) {
        fprintf(stderr, ":%zu", line);
    }
    fputs(": ", stderr);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

/* Names what an editor would not show. A comment may hold any other text. */
static void check_characters(struct reader *in, const char *text, size_t length)
{
    const bool comment = in->line > 1 && text[strspn(text, " \t")] == '%';
    for (size_t i = 0; i < length && !in->failed; i++) {
        const unsigned char c = (unsigned char)text[i];
        if (c == '\r' && !strchr("\r\n", text[i + 1])) {
            fail(in, in->line, "lines end in a carriage return alone; convert the file");
        } else if (!c || (!comment && !isprint(c) && !isspace(c))) {
            fail(in, in->line, "byte %zu is 0x%02X, not plain ASCII; unpack or convert the file",
                 i + 1, c);
        }
    }
}

/* Splits the next line that is not blank into fields. It is false at the end, and on a failure. */
static bool next_line(struct reader *in)
{
    for (in->fields = 0; in->fields == 0;) {
        const ssize_t length = getline(&in->text, &in->text_capacity, in->file);
        if (length < 0) {
            if (!feof(in->file)) {
                fail(in, 0, "%s", strerror(errno));
            }
            return false;
        }
        in->line++;
        char *rest = in->text;
        if (in->line == 1 && strncmp(rest, "\xEF\xBB\xBF", 3) == 0) {
            rest += 3;
        }
        check_characters(in, rest, (size_t)(in->text + length - rest));
        if (in->failed) {
            return false;
        }
        for (char *field; (field = strtok_r(rest, " \t\r\n", &rest)); in->fields++) {
            if (in->fields < MAX_FIELDS) {
                in->field[in->fields] = field;
            }
        }
    }
    return true;
}

static bool next_data_line(struct reader *in)
{
    while (next_line(in)) {
        if (in->field[0][0] != '%') {
            return true;
        }
    }
    return false;
}

static bool field_is(const struct reader *in, size_t i, const char *word)
{
    return strcasecmp(in->field[i], word) == 0;
}

static size_t whole_number(struct reader *in, size_t i, const char *what, size_t most)
{
    char *end;
    const long long number = strtoll(in->field[i], &end, 10);
    if (*end || number < 1 || (size_t)number > most) {
        fail(in, in->line, "the %s is \"%.40s\", not a whole number from 1 to %zu", what,
             in->field[i], most);
    }
    return (size_t)number;
}

static double real_number(struct reader *in, size_t i)
{
    char *end, *exponent = strpbrk(in->field[i], "dD"); /* Fortran writes 1.5D+02 */
    if (exponent && exponent > in->field[i] && strchr("0123456789.", exponent[-1])) {
        *exponent = 'e';
    }
    const double number = strtod(in->field[i], &end);
    if (*end || !isfinite(number) || strpbrk(in->field[i], "xX")) {
        fail(in, in->line, "the value is \"%.40s\", not a finite number such as -1.5e3",
             in->field[i]);
    }
    return number;
}

static void read_banner(struct reader *in)
{
    if (!next_line(in) || in->fields != 5 || !field_is(in, 0, "%%MatrixMarket")) {
        fail(in, in->line, "expected a line such as \"%s\"",
             "%%MatrixMarket matrix coordinate real symmetric");
    } else if (!field_is(in, 1, "matrix") ||
               (!field_is(in, 2, "coordinate") && !field_is(in, 2, "array"))) {
        fail(in, in->line,
             "the format is \"%.40s %.40s\", not \"matrix coordinate\" or \"matrix array\"",
             in->field[1], in->field[2]);
    } else if (!field_is(in, 3, "real") && !field_is(in, 3, "integer") &&
               !field_is(in, 3, "pattern")) {
        fail(in, in->line, "the values are \"%.40s\", not real, integer or pattern", in->field[3]);
    } else if (field_is(in, 2, "array") && field_is(in, 3, "pattern")) {
        fail(in, in->line, "an array lists values, so it cannot be a pattern");
    } else if (!field_is(in, 4, "symmetric") && !field_is(in, 4, "general")) {
        fail(in, in->line, "the matrix is \"%.40s\", not symmetric or general", in->field[4]);
    } else {
        in->array = field_is(in, 2, "array");
        in->pattern = field_is(in, 3, "pattern");
        in->symmetric = field_is(in, 4, "symmetric");
    }
}

/* Returns the number of entries that the file promises. */
static size_t read_sizes(struct reader *in)
{
    if (!next_data_line(in) || in->fields != (in->array ? 2 : 3)) {
        fail(in, in->line, "expected the numbers of %s",
             in->array ? "rows and columns" : "rows, columns and entries");
        return 0;
    }
    in->rows = whole_number(in, 0, "number of rows", MATRIX_MAX_ROWS);
    const size_t columns = whole_number(in, 1, "number of columns", MATRIX_MAX_ROWS);
    if (columns != in->rows) {
        fail(in, in->line, "the matrix is %zu by %zu, not square", in->rows, columns);
    }
    if (in->array) {
        return in->symmetric ? in->rows * (in->rows + 1) / 2 : in->rows * in->rows;
    }
    return whole_number(in, 2, "number of entries", SIZE_MAX / 4 / sizeof(struct entry));
}

/* The list grows with what is read, so that wrong sizes cannot ask for all of the host's memory. */
static void add(struct reader *in, size_t row, size_t column, double value)
{
    if (in->count == in->capacity) {
        struct entry *more = realloc(in->entries, (2 * in->capacity + 64) * sizeof *more);
        if (!more) {
            fail(in, in->line, "the host is out of memory");
            return;
        }
        in->entries = more;
        in->capacity = 2 * in->capacity + 64;
    }
    in->entries[in->count++] = (struct entry){(uint32_t)row, (uint32_t)column, value, in->line};
}

/* A pattern is always mirrored, so that a directed graph gives a symmetric matrix too. */
static void add_with_mirror(struct reader *in, size_t i, size_t j, double value)
{
    add(in, i, j, value);
    if ((in->symmetric || in->pattern) && i != j) {
        add(in, j, i, value);
    }
}

static void read_coordinate_entry(struct reader *in)
{
    if (in->fields != (in->pattern ? 2 : 3)) {
        fail(in, in->line, "expected %s, with spaces between",
             in->pattern ? "a pattern's row and column" : "a row, a column and a value");
        return;
    }
    const size_t i = whole_number(in, 0, "row", in->rows) - 1;
    const size_t j = whole_number(in, 1, "column", in->rows) - 1;
    add_with_mirror(in, i, j, in->pattern ? -1 : real_number(in, 2));
}

/* Reads the value at (*i, *j) and moves on. A symmetric file's columns start at the diagonal. */
static void read_array_entry(struct reader *in, size_t *i, size_t *j)
{
    if (in->fields != 1) {
        fail(in, in->line, "expected one value on each line of an array");
        return;
    }
    const double value = real_number(in, 0);
    if (value != 0 || *i == *j) {
        add_with_mirror(in, *i, *j, value);
    }
    if (++*i == in->rows) {
        ++*j;
        *i = in->symmetric ? *j : 0;
    }
}

static void read_entries(struct reader *in, size_t promised)
{
    size_t found = 0, i = 0, j = 0;
    while (!in->failed && next_data_line(in)) {
        if (++found > promised) {
            fail(in, in->line, "there are more entries than the %zu promised%s", promised,
                 in->array && in->symmetric ? "; a symmetric file lists one triangle" : "");
        } else if (in->array) {
            read_array_entry(in, &i, &j);
        } else {
            read_coordinate_entry(in);
        }
    }
    if (found < promised) {
        fail(in, in->line, "the file ends after %zu of its %zu entries", found, promised);
    }
}

static int by_position(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->row != b->row) {
        return a->row < b->row ? -1 : 1;
    }
    return (a->column > b->column) - (a->column < b->column);
}

/* Entries that the file leaves out are zero, and on line 0. */
static struct entry entry_at(const struct reader *in, uint32_t row, uint32_t column)
{
    const struct entry zero = {.row = row, .column = column};
    const struct entry *found = bsearch(&zero, in->entries, in->count, sizeof zero, by_position);
    return found ? *found : zero;
}

static void check_entries(struct reader *in)
{
    for (size_t k = 1; k < in->count && !in->failed; k++) {
        const size_t one = in->entries[k - 1].line, other = in->entries[k].line;
        if (by_position(&in->entries[k - 1], &in->entries[k]) == 0) {
            fail(in, one > other ? one : other, "this repeats the entry on line %zu%s",
                 one > other ? other : one,
                 in->symmetric ? "; a symmetric file lists one triangle" : "");
        }
    }
    for (size_t k = 0; k < in->count && !in->symmetric && !in->failed; k++) {
        const struct entry e = in->entries[k], mirror = entry_at(in, e.column, e.row);
        /* Rounding leaves errors in proportion to the diagonal, even in an entry that is tiny. */
        const double scale = sqrt(fabs(entry_at(in, e.row, e.row).value)) *
                             sqrt(fabs(entry_at(in, e.column, e.column).value));
        if (fabs(e.value - mirror.value) > 1e-12 * fmax(scale, fabs(e.value))) {
            fail(in, e.line, "the matrix is not symmetric: (%u, %u) is %.15g but (%u, %u) is %.15g",
                 e.row + 1, e.column + 1, e.value, e.column + 1, e.row + 1, mirror.value);
        }
    }
    for (uint32_t i = 0; i < in->rows && !in->failed; i++) {
        const struct entry e = entry_at(in, i, i);
        if (e.value <= 0) {
            fail(in, e.line, "the matrix is not positive definite: (%u, %u) is %g", i + 1, i + 1,
                 e.value);
        }
    }
}

static void add_diagonal(struct reader *in)
{
    if (in->rows > in->count + MAX_EMPTY_ROWS) {
        fail(in, 0, "more than %d of the pattern's %zu rows are empty; check its sizes",
             MAX_EMPTY_ROWS, in->rows);
    }
    for (size_t i = 0; i < in->rows && !in->failed; i++) {
        add(in, i, i, 0);
    }
}

/*
 * A pattern has no values, so it is read as a graph, and the matrix is the graph's Laplacian plus
 * the identity. Each entry off the diagonal is -1, and the diagonal is one more than the number of
 * those in its row. Such a matrix is diagonally dominant, and therefore positive definite.
 */
static void give_values_to_pattern(struct reader *in)
{
    size_t kept = 1;
    for (size_t k = 1; k < in->count; k++) {
        if (by_position(&in->entries[kept - 1], &in->entries[k]) != 0) {
            in->entries[kept++] = in->entries[k];
        }
    }
    in->count = kept;
    for (size_t start = 0, end = 0; start < in->count; start = end) {
        size_t diagonal = start;
        for (; end < in->count && in->entries[end].row == in->entries[start].row; end++) {
            diagonal = in->entries[end].row == in->entries[end].column ? end : diagonal;
        }
        in->entries[diagonal].value = (double)(end - start);
    }
    puts("the file has no values, so the matrix is its graph's Laplacian plus the identity");
}

static void read_file(struct reader *in)
{
    read_banner(in);
    const size_t promised = in->failed ? 0 : read_sizes(in);
    read_entries(in, promised);
    if (in->pattern) {
        add_diagonal(in);
    }
    if (in->failed || !in->entries) {
        return;
    }
    qsort(in->entries, in->count, sizeof *in->entries, by_position);
    if (in->pattern) {
        give_values_to_pattern(in);
    } else {
        check_entries(in);
    }
}

bool matrix_read(struct matrix *a, const char *path)
{
    struct reader in = {.path = path, .file = fopen(path, "r")};
    if (!in.file) {
        fail(&in, 0, "%s", strerror(errno));
        return false;
    }
    read_file(&in);
    const bool good = !in.failed && matrix_allocate(a, in.rows, in.count);
    for (size_t k = 0; good && k < in.count; k++) {
        a->start[in.entries[k].row + 1] = k + 1; /* no row is empty, for each has its diagonal */
        a->column[k] = in.entries[k].column;
        a->value[k] = in.entries[k].value;
    }
    fclose(in.file);
    free(in.text);
    free(in.entries);
    return good;
}
