/*
 * Count a file's bytes on a device.
 *
 * The file is read a batch at a time, so it may be a pipe, or larger than the host's memory. A
 * pipeline cuts each batch into chunks that fit the device, and uploads one while the kernel counts
 * another. The kernel cuts its chunk into stripes. Each stripe has its own row of 256 counters, so
 * no two threads share a counter and nothing is atomic. The rows stay on the device until the end,
 * when a last kernel adds them up and only the totals come back.
 */
#include <devmem.h>
#include <devmem/pipeline.h>
#include <devmem/pool.h>

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    VALUES = 256,
    ROW_BYTES = VALUES * sizeof(uint64_t),
    MIN_STRIPES = 4,
    MAX_STRIPES = 4096,
    MIB = 1 << 20,
    BATCH_BYTES = 32 * MIB,
    COMMONEST = 8,
    BAR_WIDTH = 40,
    EXIT_USAGE = 2
};

static const char usage[] =
    "Usage: histogram [--all] [--device N] FILE\n"
    "Count the bytes of FILE on a device, and check the counts on the host.\n"
    "A FILE of - is standard input. A terminal on standard error shows the progress.\n"
    "\n"
    "  --all       print 256 lines of \"VALUE COUNT\" instead of the summary;\n"
    "              the device is then named on standard error\n"
    "  --device N  the device to use; 0 by default\n"
    "  --help      print this text\n"
    "\n"
    "With no GPU, set DEVMEM_EMULATE=1 to use an emulated device.\n";

/* ---- Progress -------------------------------------------------------------------------------- */

static struct {
    uint64_t size; /* Of the input, or 0 if that is unknown. */
    uint64_t done; /* In earlier batches. */
    char line[64]; /* What the terminal shows. */
} progress;

static bool progress_show(size_t finished, size_t batch_bytes, void *context)
{
    (void)batch_bytes;
    (void)context;
    static const char full[] = "####################";
    const int width = (int)strlen(full);
    uint64_t done = progress.done + finished;
    char line[sizeof progress.line];

    if (done <= progress.size) {
        int percent = (int)(100 * ((double)done / (double)progress.size));
        snprintf(line, sizeof line, "[%-*.*s] %3d%% of %.1f MiB", width, width * percent / 100,
                 full, percent, (double)progress.size / MIB);
    } else {
        snprintf(line, sizeof line, "%.1f MiB", (double)done / MIB);
    }
    if (strcmp(line, progress.line) != 0) {
        fprintf(stderr, "\r%-*s", (int)strlen(progress.line), line);
        memcpy(progress.line, line, sizeof line);
    }
    return true;
}

static void progress_erase(void)
{
    if (progress.line[0] != '\0') {
        fprintf(stderr, "\r%*s\r", (int)strlen(progress.line), "");
        progress.line[0] = '\0';
    }
}

static uint64_t bytes_left(FILE *file)
{
    struct stat about;
    off_t at = ftello(file);
    bool known = at >= 0 && fstat(fileno(file), &about) == 0 && about.st_size > at;
    return known ? (uint64_t)(about.st_size - at) : 0;
}

/* ---- Counting -------------------------------------------------------------------------------- */

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        progress_erase();
        fprintf(stderr, "histogram: %s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Maps rows of zeros. On a small device they take a quarter, which leaves room for the chunks. */
static devmem_buffer *rows_create(int device)
{
    devmem_buffer *rows = NULL;
    size_t room = 0;
    check(devmem_pool_available(device, &room));
    size_t stripes = MAX_STRIPES;
    while (stripes > MIN_STRIPES && stripes * ROW_BYTES > room / 4) {
        stripes /= 2;
    }
    check(devmem_buffer_create(stripes, ROW_BYTES, 0, &rows));
    check(devmem_enter(rows, device, DEVMEM_TO));
    return rows;
}

static devmem_status count_chunk(const devmem_chunk *chunk, void *context)
{
    const unsigned char *data = chunk->data[0];
    size_t bytes = chunk->count;
    uint64_t *rows = devmem_buffer_data(context);
    size_t stripes = devmem_buffer_count(context);

    /* Without simd, GCC uses only one lane of each GPU warp. */
#pragma omp target teams distribute parallel for simd device(chunk->device) is_device_ptr(data)
    for (size_t stripe = 0; stripe < stripes; stripe++) {
        uint64_t *row = rows + stripe * VALUES;
        size_t end = bytes * (stripe + 1) / stripes;
        for (size_t i = bytes * stripe / stripes; i < end; i++) {
            row[data[i]]++;
        }
    }
    return DEVMEM_OK;
}

static void count_batch(devmem_buffer *batch, size_t bytes, int device, devmem_buffer *rows)
{
    devmem_pipeline *pipeline = NULL;
    check(devmem_pipeline_create(bytes, &pipeline));
    check(devmem_pipeline_add_buffer(pipeline, batch, DEVMEM_TO, 1));
    check(devmem_pipeline_add_device(pipeline, device));
    check(devmem_pipeline_run(pipeline, count_chunk, isatty(STDERR_FILENO) ? progress_show : NULL,
                              rows));
    check(devmem_pipeline_destroy(pipeline));
    progress.done += bytes;
}

/* Adds every row into the first, and downloads that one. */
static void rows_add_up(devmem_buffer *buffer, int device, uint64_t counts[VALUES])
{
    uint64_t *rows = devmem_buffer_data(buffer);
    size_t stripes = devmem_buffer_count(buffer);

#pragma omp target teams distribute parallel for simd device(device)
    for (size_t value = 0; value < VALUES; value++) {
        uint64_t total = 0;
        for (size_t stripe = 0; stripe < stripes; stripe++) {
            total += rows[stripe * VALUES + value];
        }
        rows[value] = total;
    }

    check(devmem_update_range(buffer, device, DEVMEM_FROM, 0, ROW_BYTES));
    memcpy(counts, rows, ROW_BYTES);
}

static bool counts_agree(const uint64_t on_device[VALUES], const uint64_t on_host[VALUES])
{
    for (int value = 0; value < VALUES; value++) {
        if (on_device[value] != on_host[value]) {
            fprintf(stderr,
                    "histogram: the device counted byte 0x%02x %" PRIu64 " times, "
                    "and the host %" PRIu64 " times.\n"
                    "Was this program built without an image for the device?\n",
                    value, on_device[value], on_host[value]);
            return false;
        }
    }
    return true;
}

/* Says why, if it fails. */
static bool count_file(FILE *file, const char *name, int device, uint64_t counts[VALUES])
{
    devmem_buffer *rows = rows_create(device);
    devmem_buffer *batch = NULL;
    check(devmem_buffer_create(BATCH_BYTES, 1, DEVMEM_UNINITIALIZED | DEVMEM_PINNED, &batch));
    unsigned char *data = devmem_buffer_data(batch);
    uint64_t on_host[VALUES] = {0};
    int error = 0;

    progress.size = bytes_left(file);
    while (!feof(file)) {
        size_t bytes = fread(data, 1, BATCH_BYTES, file);
        if (ferror(file)) {
            error = errno;
            break;
        }
        count_batch(batch, bytes, device, rows);
        for (size_t i = 0; i < bytes; i++) {
            on_host[data[i]]++;
        }
    }
    progress_erase();
    rows_add_up(rows, device, counts);
    check(devmem_buffer_destroy(batch));
    check(devmem_buffer_destroy(rows));
    if (ferror(file)) {
        fprintf(stderr, "histogram: %s: %s\n", name, strerror(error));
        return false;
    }
    return counts_agree(counts, on_host);
}

/* ---- Printing -------------------------------------------------------------------------------- */

static void print_device(FILE *out, int device)
{
    fprintf(out, "Device   %d: %s (%s)\n", device, devmem_device_name(device),
            devmem_device_module(device));
}

static void print_all(const uint64_t counts[VALUES])
{
    for (int value = 0; value < VALUES; value++) {
        printf("%d %" PRIu64 "\n", value, counts[value]);
    }
}

static void print_bar(int value, uint64_t count, uint64_t largest, uint64_t total)
{
    static const char *const names[VALUES] = {
        [0] = "NUL", ['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r"};
    char quoted[] = {'\'', (char)value, '\'', '\0'};
    const char *label = isprint(value) ? quoted : names[value];

    printf("  0x%02x %-3s  %*" PRIu64 "  %5.1f%%  ", value, label != NULL ? label : "",
           snprintf(NULL, 0, "%" PRIu64, largest), count, 100.0 * (double)count / (double)total);
    int width = (int)ceil(BAR_WIDTH * ((double)count / (double)largest));
    for (int i = 0; i < width; i++) {
        putchar('#');
    }
    putchar('\n');
}

static void print_commonest(const uint64_t counts[VALUES], uint64_t total)
{
    uint64_t left[VALUES];
    memcpy(left, counts, sizeof left);
    uint64_t largest = 0;

    puts("\nCommonest bytes");
    for (int rank = 0; rank < COMMONEST; rank++) {
        int best = 0;
        for (int value = 1; value < VALUES; value++) {
            best = left[value] > left[best] ? value : best;
        }
        if (left[best] == 0) {
            break;
        }
        largest = rank == 0 ? left[best] : largest;
        print_bar(best, left[best], largest, total);
        left[best] = 0;
    }
}

static void print_summary(const char *name, int device, const uint64_t counts[VALUES])
{
    uint64_t total = 0;
    int distinct = 0;
    for (int value = 0; value < VALUES; value++) {
        total += counts[value];
        distinct += counts[value] > 0;
    }
    double entropy = 0;
    for (int value = 0; value < VALUES; value++) {
        if (counts[value] > 0) {
            double share = (double)counts[value] / (double)total;
            entropy -= share * log2(share);
        }
    }

    printf("File     %s\n", name);
    print_device(stdout, device);
    printf("Size     %" PRIu64 " byte%s, %d of 256 values\n", total, total == 1 ? "" : "s",
           distinct);
    printf("Entropy  %.3f bits per byte\n", entropy);
    printf("Check    the host's counts agree\n");
    if (total > 0) {
        print_commonest(counts, total);
    }
}

/* ---- The command line ------------------------------------------------------------------------ */

struct options {
    const char *path;
    int device;
    bool all;
    bool help;
};

static bool parse_device(const char *text, int *device)
{
    char *end = NULL;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end != '\0' || number < INT_MIN || number > INT_MAX) {
        fprintf(stderr, "histogram: --device takes a device number, not '%s'\n", text);
        return false;
    }
    *device = (int)number;
    return true;
}

static bool parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {{"all", no_argument, NULL, 'a'},
                                          {"device", required_argument, NULL, 'd'},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    int option = 0;
    while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1) {
        if (option == 'h') {
            options->help = true;
            return true;
        }
        if (option == 'a') {
            options->all = true;
        } else if (option != 'd' || !parse_device(optarg, &options->device)) {
            return false;
        }
    }
    if (argc - optind != 1) {
        fputs("histogram: name one file, or - for standard input\n", stderr);
        return false;
    }
    options->path = argv[optind];
    return true;
}

static bool run(const struct options *options)
{
    bool from_stdin = strcmp(options->path, "-") == 0;
    const char *name = from_stdin ? "standard input" : options->path;
    FILE *file = from_stdin ? stdin : fopen(options->path, "rb");
    if (file == NULL) {
        fprintf(stderr, "histogram: %s: %s\n", name, strerror(errno));
        return false;
    }
    uint64_t counts[VALUES];
    bool counted = count_file(file, name, options->device, counts);
    fclose(file);
    if (!counted) {
        return false;
    }

    if (options->all) {
        print_device(stderr, options->device);
        print_all(counts);
    } else {
        print_summary(name, options->device, counts);
    }
    return true;
}

int main(int argc, char **argv)
{
    struct options options = {0};
    if (!parse_options(argc, argv, &options)) {
        fputs("Try 'histogram --help'.\n", stderr);
        return EXIT_USAGE;
    }
    if (options.help) {
        fputs(usage, stdout);
    } else if (!run(&options)) {
        return EXIT_FAILURE;
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "histogram: cannot write the output: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
