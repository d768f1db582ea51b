/*
 * Count a file's bytes on a device.
 *
 * The file passes through one mapped chunk, so it may be a pipe, or larger than the device. A chunk
 * is cut into stripes. Each stripe has its own row of 256 counters, so no two threads share a
 * counter and nothing is atomic. The rows stay on the device until the end, when a last kernel adds
 * them up and only the totals come back.
 */
#include <devmem.h>

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    VALUES = 256,
    STRIPE_BYTES = 8192, /* Four times the size of its row. */
    MAX_STRIPES = 4096,  /* Which makes a chunk 32 MiB. */
    COMMONEST = 8,
    BAR_WIDTH = 40,
    EXIT_USAGE = 2
};

static const char usage[] =
    "Usage: histogram [--all] [--device N] FILE\n"
    "Count the bytes of FILE on a device, and check the counts on the host.\n"
    "A FILE of - is standard input.\n"
    "\n"
    "  --all       print 256 lines of \"VALUE COUNT\" instead of the summary;\n"
    "              the device is then named on standard error\n"
    "  --device N  the device to use; 0 by default\n"
    "  --help      print this text\n"
    "\n"
    "With no GPU, set DEVMEM_EMULATE=1 to use an emulated device.\n";

/* ---- Counting -------------------------------------------------------------------------------- */

struct counter {
    int device;
    devmem_buffer *chunk; /* One element a stripe. */
    devmem_buffer *rows;  /* VALUES counters a stripe. */
};

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "histogram: %s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

static void counter_close(const struct counter *counter)
{
    check(devmem_buffer_destroy(counter->chunk));
    check(devmem_buffer_destroy(counter->rows));
}

/* Maps the largest chunk that fits. A full device is only a status, so it can try again. */
static struct counter counter_open(int device)
{
    struct counter counter = {.device = device};
    for (size_t stripes = MAX_STRIPES;; stripes /= 2) {
        check(devmem_buffer_create(stripes, STRIPE_BYTES, DEVMEM_UNINITIALIZED, &counter.chunk));
        check(devmem_buffer_create(stripes * VALUES, sizeof(uint64_t), DEVMEM_UNINITIALIZED,
                                   &counter.rows));
        devmem_status status = devmem_enter(counter.chunk, device, DEVMEM_ALLOC);
        if (status == DEVMEM_OK) {
            status = devmem_enter(counter.rows, device, DEVMEM_ALLOC);
        }
        if (status != DEVMEM_ERR_DEVICE_MEMORY || stripes == 1) {
            check(status);
            return counter;
        }
        counter_close(&counter);
    }
}

static void counter_clear(const struct counter *counter)
{
    uint64_t *rows = devmem_buffer_data(counter->rows);
    size_t count = devmem_buffer_count(counter->rows);

#pragma omp target teams distribute parallel for simd device(counter->device)
    for (size_t i = 0; i < count; i++) {
        rows[i] = 0;
    }
}

/* Uploads and counts the first `bytes` of the chunk. */
static void counter_add(const struct counter *counter, size_t bytes)
{
    const unsigned char *chunk = devmem_buffer_data(counter->chunk);
    uint64_t *rows = devmem_buffer_data(counter->rows);
    size_t stripes = (bytes + STRIPE_BYTES - 1) / STRIPE_BYTES;

    check(devmem_update_range(counter->chunk, counter->device, DEVMEM_TO, 0, bytes));

    /* Without simd, GCC uses only one lane of each GPU warp. */
#pragma omp target teams distribute parallel for simd device(counter->device)
    for (size_t stripe = 0; stripe < stripes; stripe++) {
        uint64_t *row = rows + stripe * VALUES;
        size_t begin = stripe * STRIPE_BYTES;
        size_t end = bytes - begin < STRIPE_BYTES ? bytes : begin + STRIPE_BYTES;
        for (size_t i = begin; i < end; i++) {
            row[chunk[i]]++;
        }
    }
}

/* Adds every row into the first, and downloads that one. */
static void counter_finish(const struct counter *counter, uint64_t counts[VALUES])
{
    uint64_t *rows = devmem_buffer_data(counter->rows);
    size_t stripes = devmem_buffer_count(counter->chunk);

#pragma omp target teams distribute parallel for simd device(counter->device)
    for (size_t value = 0; value < VALUES; value++) {
        uint64_t total = 0;
        for (size_t stripe = 0; stripe < stripes; stripe++) {
            total += rows[stripe * VALUES + value];
        }
        rows[value] = total;
    }

    size_t row_bytes = VALUES * sizeof *rows;
    check(devmem_update_range(counter->rows, counter->device, DEVMEM_FROM, 0, row_bytes));
    memcpy(counts, rows, row_bytes);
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
    struct counter counter = counter_open(device);
    unsigned char *chunk = devmem_buffer_data(counter.chunk);
    uint64_t on_host[VALUES] = {0};

    counter_clear(&counter);
    while (!feof(file)) {
        size_t bytes = fread(chunk, 1, devmem_buffer_size(counter.chunk), file);
        if (ferror(file)) {
            fprintf(stderr, "histogram: %s: %s\n", name, strerror(errno));
            counter_close(&counter);
            return false;
        }
        counter_add(&counter, bytes);
        for (size_t i = 0; i < bytes; i++) {
            on_host[chunk[i]]++;
        }
    }
    counter_finish(&counter, counts);
    counter_close(&counter);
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
