#include "workloads.h"

#include "way.h"

/*
 * x holds a pattern of small whole numbers, and y a multiple of it. So every sum is exact, in
 * whatever order a GPU adds.
 */
static struct array x, y, other;
static double pattern_sum;
static double multiple; /* what y holds once it is up to date */
static enum operation operation;

static double pattern_at(size_t index)
{
    return (double)(index % 251 + 1);
}

static void fill(struct array *array, double times)
{
    for (size_t at = 0; at < array->count; at++) {
        array->host[at] = times * pattern_at(at);
    }
}

static void require_multiple(const struct array *array, double times)
{
    for (size_t at = 0; at < array->count; at++) {
        bench_require(array->host[at] == times * pattern_at(at), "an array came back wrong");
    }
}

static void create_and_enter(struct array *array, struct workload workload, double times)
{
    *array = (struct array){.count = workload.bytes / sizeof(double), .pinned = workload.pinned};
    way_create(array);
    fill(array, times);
    way_enter(array);
}

static bool runs_kernels(void)
{
    return operation != UPLOAD && operation != DOWNLOAD && operation != QUEUED_UPLOAD &&
           operation != MAP_AND_UNMAP;
}

static bool maps_each_time(void)
{
    return operation == MAPPING_STEP || operation == MAP_AND_UNMAP;
}

/* Host and device start out different, so skipped or misplaced work gives a wrong answer. */
void workload_begin(struct workload workload)
{
    operation = workload.operation;
    multiple = 1;
    create_and_enter(&y, workload, multiple);
    if (maps_each_time()) {
        way_exit(&y);
    } else if (operation == UPLOAD || operation == QUEUED_UPLOAD) {
        fill(&y, multiple = 2);
    } else {
        fill(&y, 0);
    }
    if (runs_kernels()) {
        create_and_enter(&x, workload, 1);
        fill(&x, 0);
        pattern_sum = 0;
        for (size_t at = 0; at < x.count; at++) {
            pattern_sum += pattern_at(at);
        }
    }
    if (operation == QUEUED_THEN_ADD) {
        create_and_enter(&other, workload, 1);
        fill(&other, 2);
    }
}

static void add(void)
{
    way_add(&y, &x);
    multiple++;
}

static void step(void)
{
    add();
    bench_require(way_sum(&y) == multiple * pattern_sum, "a sum is wrong");
}

void workload_run(size_t repeats)
{
    while (repeats--) {
        switch (operation) {
        case ADD:
            add();
            break;
        case ADD_IN_ONE_TEAM:
            way_add_in_one_team(&y, &x);
            multiple++;
            break;
        case STEP:
            step();
            break;
        case MAPPING_STEP:
            way_enter(&y);
            step();
            way_exit(&y);
            break;
        case MAP_AND_UNMAP:
            way_map_and_unmap(&y);
            break;
        case UPLOAD:
            way_upload(&y);
            break;
        case DOWNLOAD:
            way_download(&y);
            break;
        case QUEUED_UPLOAD:
            way_start_upload(&y);
            way_finish_upload();
            break;
        case QUEUED_THEN_ADD:
            way_start_upload(&other);
            add();
            way_finish_upload();
            break;
        }
    }
}

static void exit_and_check(struct array *array, double times)
{
    fill(array, 0);
    way_exit(array);
    require_multiple(array, times);
    way_destroy(array);
}

void workload_end(void)
{
    if (maps_each_time() || operation == DOWNLOAD) {
        require_multiple(&y, multiple);
    }
    if (maps_each_time()) {
        way_destroy(&y);
    } else {
        exit_and_check(&y, multiple);
    }
    if (runs_kernels()) {
        exit_and_check(&x, 1);
    }
    if (operation == QUEUED_THEN_ADD) {
        exit_and_check(&other, 2);
    }
}
