/*
 * Getting in front of libgomp's plugins.
 *
 * libgomp loads each plugin itself, and asks dlsym for its entries one by one. devmem redirects
 * libgomp's calls to dlsym, and answers with its own version of the few entries that it changes.
 * So the plugin is always the one that libgomp would have used, an entry that it lacks stays
 * missing, and one that devmem does not know goes straight to it.
 */
#include "base/error.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/settings.h"
#include "devices/diagnosis.h"
#include "devices/plugin_link.h"
#include "devices/runtime.h"
#include "devices/symbols.h"
#include "plugin/gpu/gpu.h"
#include "plugin/imports.h"
#include "plugin/trace_hooks.h"

#include <stdlib.h>

enum {
    NEWEST_INTERFACE = 3, /* GCC 14 to 16 */
    TYPE_NVPTX = 5,
    TYPE_GCN = 8
};

static struct dm_run_counts unread_counts;
struct dm_run_counts *dm_run_counts = &unread_counts;

static struct dm_plugin nvptx = {.is_nvptx = true};
static struct dm_plugin gcn;

static atomic_bool is_on, is_installed, has_been_asked;

/* ---- The entries. libgomp passes no pointer of ours, so each plugin has a set of its own. ---- */

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names and types */
#define DEFINE_FOR(plugin, keyword, name, result, parameters, names)                               \
    static result plugin##_##name parameters                                                       \
    {                                                                                              \
        keyword dm_gpu_##name(&plugin, DM_UNWRAP names);                                           \
    }
#define DEFINE_WITH_RESULT(...)                                                                    \
    DEFINE_FOR(nvptx, return, __VA_ARGS__) DEFINE_FOR(gcn, return, __VA_ARGS__)
#define DEFINE_WITHOUT_RESULT(...) DEFINE_FOR(nvptx, , __VA_ARGS__) DEFINE_FOR(gcn, , __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */

DM_ENTRIES_WITH_RESULT(DEFINE_WITH_RESULT)
DM_ENTRIES_WITHOUT_RESULT(DEFINE_WITHOUT_RESULT)

#define DESCRIBE(name, ...)                                                                        \
    {"GOMP_OFFLOAD_" #name, offsetof(struct dm_plugin, real.name), (void (*)(void))nvptx_##name,   \
     (void (*)(void))gcn_##name},

static const struct entry {
    const char *symbol;
    size_t real_offset;
    void (*for_nvptx)(void);
    void (*for_gcn)(void);
} entries[] = {DM_ENTRIES(DESCRIBE)};

/* ---- libgomp's look-ups, which one thread makes, plugin after plugin ---- */

static void stand_aside(const char *why)
{
    dm_count(&dm_run_counts->left_out, 1);
    dm_log(DEVMEM_LOG_WARNING,
           "the GPU plugin is left out, so launches cost what they do without devmem: %s; "
           "DEVMEM_PLUGIN=off silences this",
           why);
}

/* Decides whether to stand in front of a plugin that libgomp has just loaded. */
static void meet(void *library)
{
    /* The numbers of a plugin's devices follow from those of the plugins before it. */
    static bool knows_numbers = true;
    unsigned (*version)(void) = NULL;
    int (*type)(void) = NULL;
    const bool is_first = !atomic_exchange(&has_been_asked, true);
    if (is_first) { /* only now is it worth a message if the setting cannot be read */
        dm_setting_switch("DEVMEM_PLUGIN", true);
    }
    if (!knows_numbers || dm_is_emulator(library) ||
        !dm_find_function(library, "GOMP_OFFLOAD_version", &version) ||
        !dm_find_function(library, "GOMP_OFFLOAD_get_type", &type)) {
        knows_numbers = false;
        return;
    }
    struct dm_plugin *plugin = type() == TYPE_NVPTX ? &nvptx : type() == TYPE_GCN ? &gcn : NULL;
    if (plugin && version() > NEWEST_INTERFACE) {
        if (is_on) {
            stand_aside("this libgomp is newer than any that devmem knows");
        }
        plugin = NULL;
    }
    /* If devmem was loaded while libgomp was at work, it may have missed the first plugin. */
    knows_numbers = plugin && !plugin->library &&
                    !(is_first && plugin == &gcn && dm_has_loaded_real_plugin("nvptx"));
    if (knows_numbers) {
        plugin->first_id = nvptx.gpu_count + gcn.gpu_count;
        plugin->library = library;
        plugin->is_off = !is_on;
    }
}

static bool is_needed_while_off(const char *symbol)
{
    return strcmp(symbol, "GOMP_OFFLOAD_host2dev") == 0 ||
           strcmp(symbol, "GOMP_OFFLOAD_dev2host") == 0 ||
           strcmp(symbol, "GOMP_OFFLOAD_fini_device") == 0;
}

static void *look_up(void *library, const char *symbol)
{
    if (strcmp(symbol, "GOMP_OFFLOAD_version") == 0) { /* which is always the first */
        /* A plugin that libgomp has refused and closed may have had the same handle. */
        nvptx.library = nvptx.library == library ? NULL : nvptx.library;
        gcn.library = gcn.library == library ? NULL : gcn.library;
        meet(library);
    }
    void *found = dlsym(library, symbol);
    struct dm_plugin *plugin = library == nvptx.library ? &nvptx
                               : library == gcn.library ? &gcn
                                                        : NULL;
    for (size_t index = 0; found && library && plugin && index < sizeof entries / sizeof *entries;
         index++) {
        const struct entry *entry = &entries[index];
        if (strcmp(symbol, entry->symbol) == 0 &&
            (!plugin->is_off || is_needed_while_off(symbol))) {
            memcpy((char *)plugin + entry->real_offset, &found, sizeof found);
            memcpy(&found, plugin->is_nvptx ? &entry->for_nvptx : &entry->for_gcn, sizeof found);
            break;
        }
    }
    return found;
}

/* ---- Switching it on and off ---- */

static bool runtime_has_started(void)
{
    return has_been_asked || dm_registry_phase != DM_NOT_STARTED ||
           dm_has_loaded_real_plugin("nvptx") || dm_has_loaded_real_plugin("gcn");
}

static const char *why_not_installed(void)
{
    return DM_LIBOMPTARGET
               ? "it needs GCC's libgomp, and this devmem was built for libomptarget"
               : "this libgomp loads no plugins, or does not let devmem stand in front of them";
}

__attribute__((constructor)) static void start_from_environment(void)
{
    dm_call_begin("DEVMEM_PLUGIN");
    struct dm_run_counts *shared = dm_run_counts_map();
    dm_run_counts = shared ? shared : dm_run_counts;
    dm_count(&dm_run_counts->processes, 1);
    const char *setting = getenv("DEVMEM_PLUGIN");
    bool is_wanted = true;
    if (!dm_parse_is_blank(setting)) {
        dm_parse_switch(setting, &is_wanted);
    }
    const bool is_late = runtime_has_started();
    is_installed = !DM_LIBOMPTARGET && !is_late &&
                   dm_redirect_import("libgomp.so.1", "dlsym", (void (*)(void))look_up);
    is_on = is_wanted && is_installed;
    if (is_wanted && is_late) {
        dm_log(DEVMEM_LOG_INFO, "the GPU plugin is left out: OpenMP had chosen its devices before "
                                "libdevmem was loaded");
    }
    /* A libgomp that cannot offload at all gets a warning of its own, at the first call. */
    if (is_wanted && !is_installed && !is_late && !DM_LIBOMPTARGET &&
        !dm_diagnose_runtime().text[0]) {
        stand_aside(why_not_installed());
    } else if (!is_on) {
        dm_count(&dm_run_counts->left_out, 1);
    }
    dm_trace_set_watcher(is_installed ? dm_trace_watch_directives : NULL);
    dlerror(); /* the program must not find one of ours */
    dm_call_end(DEVMEM_OK);
}

static devmem_status set_enabled(bool wanted)
{
    if (wanted == is_on) {
        return DEVMEM_OK;
    }
    if (!is_installed && (DM_LIBOMPTARGET || !runtime_has_started())) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "there is no GPU plugin: %s", why_not_installed());
    }
    if (runtime_has_started()) {
        return dm_fail(DEVMEM_ERR_BUSY, "the OpenMP runtime has chosen its devices; call this "
                                        "before the first device call, devmem's or the program's");
    }
    is_on = wanted;
    if (wanted) {
        dm_run_counts->left_out--;
    } else {
        dm_run_counts->left_out++;
    }
    return DEVMEM_OK;
}

devmem_status devmem_plugin_set_enabled(bool enabled)
{
    dm_call_begin(__func__);
    return dm_call_end(set_enabled(enabled));
}
