#include "commands.h"
#include "installation.h"
#include "json.h"
#include "openmp_runtime.h"

#include <devmem.h>

#include <string.h>

static const char help[] =
    "Usage: devmem info [--json]\n\n"
    "List the devices, their modules and memory, and the OpenMP runtime in use.\n\n"
    "  --json  Print one JSON object. Sizes are in bytes; what is unknown is null\n\n"
    "With no GPU, device 0 is the host. Exit status: 0, or 1 if there is no device at all\n"
    "or one cannot be queried.\n";

struct runtime {
    const char *name; /* NULL if unknown */
    const char *path;
    bool loads_plugins;
};

struct device {
    int id;
    const char *error; /* NULL if the rest is valid */
    const char *module;
    devmem_device_properties properties;
};

static struct runtime query_runtime(void)
{
    struct runtime runtime = {.path = installation_runtime()};
    struct elf_file file;
    if (!elf_file_open(&file, runtime.path)) {
        runtime.name = openmp_runtime_name(&file);
        runtime.loads_plugins = openmp_runtime_loads_plugins(&file);
        elf_file_close(&file);
    }
    return runtime;
}

static struct device query_device(int id)
{
    struct device device = {.id = id, .properties.struct_size = sizeof device.properties};
    if (devmem_device_get_properties(id, &device.properties) == DEVMEM_OK) {
        device.module = devmem_device_module(id);
    } else {
        device.error = devmem_last_error();
    }
    return device;
}

static void print_size(size_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < sizeof units / sizeof units[0]; unit++) {
        amount /= 1024;
    }
    printf("%.1f %s", amount, units[unit]);
}

static void print_text_head(const struct runtime *runtime)
{
    printf("devmem %s: %s\n", devmem_version(), installation_library());
    printf("OpenMP runtime: %s (%s%s)\n", runtime->path, runtime->name ? runtime->name : "unknown",
           runtime->loads_plugins ? "" : ", loads no libgomp plugins");
}

static void print_text_device(const struct device *device)
{
    const devmem_device_properties *properties = &device->properties;
    printf("\nDevice %d: %s\n", device->id, device->error ? device->error : properties->name);
    if (device->error) {
        return;
    }
    printf("  Module              %s\n  Memory              ", device->module);
    if (properties->total_memory > 0) {
        print_size(properties->free_memory);
        fputs(" free of ", stdout);
        print_size(properties->total_memory);
    } else {
        fputs("not reported", stdout);
    }
    puts(properties->has_own_memory ? "" : ", shared with the host");
    if (properties->compute_major > 0) {
        printf("  Compute capability  %d.%d\n", properties->compute_major,
               properties->compute_minor);
    }
    if (properties->pci_id[0]) {
        printf("  PCI id              %s\n", properties->pci_id);
    }
    printf("  Fast path           %s\n", properties->has_fast_path ? "yes" : "no");
    printf("  GPU plugin          %s\n", properties->has_plugin ? "yes" : "no");
    printf("  Managed memory      %s\n", properties->has_managed_memory ? "yes" : "no");
}

static void print_string_member(const char *before, const char *key, const char *text)
{
    printf("%s\"%s\": ", before, key);
    json_print_string(stdout, text && text[0] ? text : NULL);
}

static void print_flag_member(const char *key, bool value)
{
    printf(", \"%s\": %s", key, value ? "true" : "false");
}

static void print_json_head(const struct runtime *runtime)
{
    print_string_member("{\n  ", "version", devmem_version());
    print_string_member(",\n  ", "library", installation_library());
    print_string_member(",\n  \"runtime\": {", "name", runtime->name);
    print_string_member(", ", "path", runtime->path);
    print_flag_member("loads_plugins", runtime->loads_plugins);
    fputs("},\n  \"devices\": [", stdout);
}

static void print_json_properties(const devmem_device_properties *properties)
{
    print_string_member(", ", "name", properties->name);
    if (properties->total_memory > 0) {
        printf(", \"free_memory\": %zu, \"total_memory\": %zu", properties->free_memory,
               properties->total_memory);
    } else {
        fputs(", \"free_memory\": null, \"total_memory\": null", stdout);
    }
    char capability[32] = "";
    if (properties->compute_major > 0) {
        snprintf(capability, sizeof capability, "%d.%d", properties->compute_major,
                 properties->compute_minor);
    }
    print_string_member(", ", "compute_capability", capability);
    print_string_member(", ", "pci_id", properties->pci_id);
    print_flag_member("has_own_memory", properties->has_own_memory);
    print_flag_member("has_fast_path", properties->has_fast_path);
    print_flag_member("has_managed_memory", properties->has_managed_memory);
    print_flag_member("has_plugin", properties->has_plugin);
}

static void print_json_device(const struct device *device)
{
    printf("%s\n    {\"id\": %d", device->id > 0 ? "," : "", device->id);
    if (device->error) {
        print_string_member(", ", "error", device->error);
    } else {
        print_string_member(", ", "module", device->module);
        print_json_properties(&device->properties);
    }
    putchar('}');
}

int command_info(int argc, char **argv)
{
    bool json = false;
    for (int index = 1; index < argc; index++) {
        if (is_help_option(argv[index])) {
            fputs(help, stdout);
            return COMMAND_OK;
        }
        if (strcmp(argv[index], "--json") != 0) {
            return usage_error(argv[0], "unexpected argument '%s'", argv[index]);
        }
        json = true;
    }

    const int count = devmem_device_count();
    const struct runtime runtime = query_runtime();
    int status = COMMAND_OK;
    (json ? print_json_head : print_text_head)(&runtime);
    for (int id = 0; id < count; id++) {
        const struct device device = query_device(id);
        (json ? print_json_device : print_text_device)(&device);
        if (device.error) {
            status = COMMAND_FAILED;
        }
    }
    if (json) {
        puts("\n  ]\n}");
    }
    if (count == 0) {
        fputs("devmem info: there is no device; `devmem doctor` says why\n", stderr);
        status = COMMAND_FAILED;
    }
    return status;
}
