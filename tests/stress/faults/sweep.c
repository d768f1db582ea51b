/* Runs each scenario with no fault, and then with each fault that it can meet. */
#include "steps.h"

#include "driver.h"
#include "random.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEADLINE_SECONDS = 60,
    REPORTS_PER_SCENARIO = 3
};

/* All the exits that remain, as docs/processes.md lists them, by libgomp's last words. */
static const struct {
    enum source source;
    const char *words;
} exits[] = {
    {GOMP_HOST_MEMORY, "libgomp: Out of memory allocating"},
    {GOMP_CONTEXT, "libgomp: device initialization failed"},
    {GOMP_ALLOCATION, "libgomp: device memory allocation fail"},
    {GOMP_UPLOAD, "libgomp: Copying of host object"},
    {GOMP_DOWNLOAD, "libgomp: Copying of dev object"},
    {GOMP_FREE, "libgomp: error in freeing device memory block"},
};

static struct record *record;
static struct record model;
static FILE *output;
static char words[8192];
static unsigned points[SOURCES], runs, struck, runtime_exits, reports;
static bool is_long;
static uint64_t random_state;

/* Gives the wait status, and leaves all that the run wrote in `words`. */
static int run_once(const struct scenario *scenario, struct fault fault)
{
    memset(record, 0, sizeof *record);
    fflush(NULL);
    child_require(!ftruncate(fileno(output), 0) && !lseek(fileno(output), 0, SEEK_SET));
    const pid_t child = fork();
    child_require(child >= 0);
    if (child == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        dup2(fileno(output), STDERR_FILENO);
        alarm(DEADLINE_SECONDS);
        play(scenario, fault, fault.nth ? &model : NULL, record);
#ifdef WITH_GCOV
        exit(EXIT_SUCCESS); /* the library's destructor writes its counters */
#endif
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    child_require(waitpid(child, &status, 0) == child);
    const off_t size = lseek(fileno(output), 0, SEEK_END);
    const off_t room = sizeof words - 1;
    const ssize_t length =
        pread(fileno(output), words, (size_t)room, size > room ? size - room : 0);
    words[length > 0 ? length : 0] = '\0';
    return status;
}

static bool is_listed_exit(struct fault fault)
{
    for (size_t index = 0; index < COUNT_OF(exits) && record->tally.runtime_exited; index++) {
        if (fault.sources == SOURCE(exits[index].source) && strstr(words, exits[index].words)) {
            /* A pool's blocks are allocated softly. */
            return exits[index].source != GOMP_ALLOCATION || getenv("DEVMEM_POOL");
        }
    }
    return false;
}

static bool passes(const struct scenario *scenario, struct fault fault)
{
    const int status = run_once(scenario, fault);
    runs++;
    struck += record->tally.failures > 0 || record->tally.runtime_exited;
    if (is_listed_exit(fault)) {
        runtime_exits++;
    } else if (status != 0 || record->tally.runtime_exited) {
        printf("FAILED: %s, with fault %u%s among %s, at step %zu: %s\nwait status %#x\n%s\n",
               scenario->name, fault.nth, fault.persists ? " and all after it" : "",
               fault.sources == ALL_OWN_SOURCES ? "all of devmem's requests"
                                                : source_names[__builtin_ctz(fault.sources)],
               record->steps, record->steps ? record->texts[record->steps - 1] : "none",
               (unsigned)status, words);
        reports++;
        return false;
    }
    return true;
}

static void sweep_sources(const struct scenario *scenario, unsigned sources, bool persists)
{
    unsigned count = 0;
    for (unsigned source = 0; source < SOURCES; source++) {
        count += sources & SOURCE(source) ? model.tally.requests[source] : 0;
    }
    /* A quick run tries one fault in this many. */
    const size_t odds = persists || sources != ALL_OWN_SOURCES ? 32 : is_on_cuda() ? 8 : 1;
    unsigned failures = 0;
    for (unsigned nth = 1; nth <= count && failures < REPORTS_PER_SCENARIO; nth++) {
        if (is_long || random_below(&random_state, odds) == 0) {
            failures += !passes(scenario, (struct fault){sources, nth, persists});
        }
    }
}

static void sweep_scenario(const struct scenario *scenario)
{
    const unsigned earlier = reports;
    for (int persists = 0; persists < 2; persists++) {
        sweep_sources(scenario, ALL_OWN_SOURCES, persists);
        for (unsigned source = persists ? 0 : OWN_SOURCES; source < SOURCES; source++) {
            /* With no memory for its plugins libgomp starts with no device, as if it had none. */
            if (reports == earlier && !(scenario->detects && source == GOMP_HOST_MEMORY)) {
                sweep_sources(scenario, SOURCE(source), persists);
            }
        }
    }
    for (unsigned source = 0; source < SOURCES; source++) {
        points[source] += model.tally.requests[source];
    }
}

/* Blanks out the functions that the model's steps call. */
static void cross_off(char *functions)
{
    for (char *name = strstr(functions, "devmem_"); name; name = strstr(name + 1, "devmem_")) {
        const size_t length = strcspn(name, " ");
        char call[128];
        snprintf(call, sizeof call, "%.*s(", (int)length, name);
        for (size_t index = 0; index < model.call_count; index++) {
            if (strstr(model.calls[index], call)) {
                memset(name, ' ', length);
            }
        }
    }
}

static void report_uncalled(char *functions)
{
    for (char *name = strtok(functions, " "); name; name = strtok(NULL, " ")) {
        printf("FAILED: no step calls %s\n", name);
        reports++;
    }
}

static void report_points(void)
{
    printf("points of failure:\n");
    for (unsigned source = 0; source < SOURCES; source++) {
        printf("%6u %s\n", points[source], source_names[source]);
        const bool needs_cuda = source == DRIVER_CALL || source == GOMP_ALLOCATION;
        /* The GPU plugin takes its slabs from the driver, where GOMP_ALLOCATION strikes them. */
        const bool is_bypassed =
            source == DEVICE_MEMORY && is_on_cuda() && !getenv("DEVMEM_PLUGIN");
        if (points[source] == 0 && !is_bypassed &&
            (needs_cuda ? is_on_cuda() : source < THREAD_START)) {
            printf("FAILED: none was seen\n");
            reports++;
        }
    }
    printf("%u runs, %u of them with a fault, %u ended by the runtime, %u failed\n", runs, struck,
           runtime_exits, reports);
}

int sweep(int argc, char **argv, const struct scenario *scenarios, size_t count,
          const char *functions)
{
    is_long = random_run_is_long();
    random_state = random_seed(1);
    printf("seed %llu\n", (unsigned long long)random_state);
    record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    output = tmpfile();
    char *uncalled = strdup(functions);
    child_require(record != MAP_FAILED && output && uncalled && strstr(uncalled, "devmem_"));
    child_require(getenv("DEVMEM_TEST_MODULE"));
    child_require(!is_on_cuda() || (dlopen("libcuda.so.1", RTLD_NOW) && standin_driver()));
    injection_install("libdevmem.so.0");
    injection_install_in_libgomp();
    for (const struct scenario *scenario = scenarios; scenario < scenarios + count; scenario++) {
        if ((argc < 2 || strcmp(argv[1], scenario->name) == 0) &&
            passes(scenario, (struct fault){ALL_OWN_SOURCES, 0, false})) {
            memcpy(&model, record, sizeof model);
            cross_off(uncalled);
            sweep_scenario(scenario);
        }
    }
    if (argc < 2) {
        report_uncalled(uncalled);
        report_points();
    }
    free(uncalled);
    return reports == 0 && struck > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
