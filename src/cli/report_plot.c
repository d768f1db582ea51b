/* The plot on the HTML page. */
#include "report_print.h"

static const int LEFT = 110;
static const int WIDTH = 860;
static const int PLOT = 70;
static const int BAR = 18;
static const int LEAST_BAR = 4;

/* A bar is as tall as the share of its time that was busy, and the shortest work still shows. */
static double bar_height(const struct trace *trace, const struct bin *bin, int activity)
{
    const double share = bin->busy_time[activity] / trace->bin_width;
    return LEAST_BAR + (BAR - LEAST_BAR) * (share < 1 ? share : 1);
}

void put_plot(FILE *out, const struct trace *trace, const struct device *device)
{
    static const char *const activities[ACTIVITIES][2] = {{"uploads", "#0072b2"},
                                                          {"downloads", "#d55e00"},
                                                          {"on the device", "#cc79a7"},
                                                          {"kernels", "#009e73"}};
    const int bins = (int)(trace->end / trace->bin_width) + 1;
    const double step = (double)WIDTH / bins;
    const int base = 22 * ACTIVITIES + 10 + PLOT;
    fprintf(out, "<svg viewBox='0 0 %d %d' role='img' aria-label='Timeline, and memory over time'>",
            LEFT + WIDTH, base + 22);
    for (int activity = 0; activity < (trace->sees_kernels ? ACTIVITIES : KERNELS); activity++) {
        fprintf(out,
                "<text y='%d'>%s</text><rect x='%d' y='%d' width='%d' height='%d' "
                "fill='#8882'/><path fill='%s' d='",
                22 * activity + 14, activities[activity][0], LEFT, 22 * activity, WIDTH, BAR,
                activities[activity][1]);
        for (int bin = 0; bin < bins; bin++) {
            if (device->bins[bin].is_busy[activity]) {
                const double height = bar_height(trace, &device->bins[bin], activity);
                fprintf(out, "M%.2f %dh%.2fv-%.1fh-%.2fz", LEFT + bin * step, 22 * activity + BAR,
                        step, height, step);
            }
        }
        fputs("'/>\n", out);
    }
    fprintf(out,
            "<text y='%d'>%s</text><text y='%d'>memory in use</text><text y='%d'>0</text><path "
            "fill='#56b4e9' d='M%d %d",
            base - PLOT + 10, size_words(device->peak).text, base - PLOT / 2 + 5, base, LEFT, base);
    uint64_t level = 0;
    for (int index = 0; index < bins && device->peak; index++) {
        const struct bin *bin = &device->bins[index];
        const uint64_t top = bin->peak > level ? bin->peak : level;
        fprintf(out, "V%.1fH%.2f", base - PLOT * (double)top / (double)device->peak,
                LEFT + (index + 1) * step);
        level = bin->has_memory ? bin->last : level;
    }
    fprintf(out, "V%dz'/>\n", base);
    for (int tick = 0; tick <= 4; tick++) {
        fprintf(out, "<text x='%d' y='%d' text-anchor='%s'>%.2f ms</text>", LEFT + WIDTH * tick / 4,
                base + 16,
                tick == 4 ? "end"
                : tick    ? "middle"
                          : "start",
                bins * trace->bin_width * tick / 4000);
    }
    fputs("</svg>\n", out);
}
