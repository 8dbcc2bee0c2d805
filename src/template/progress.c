#include "template/progress.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define CHATTER_EVERY_MS 5000

struct progress progress_begin(const char *template_name,
                               void (*show)(const char *line, void *context), void *context)
{
    log_info("making the %s template, which takes a minute or two and happens once", template_name);
    return (struct progress){show, context, .began = clock_steady_ms(), .line = BUF(KIB)};
}

static void show(const struct progress *progress, const char *line)
{
    log_info("  %s", line);
    progress->show(line, progress->context);
}

static bool is_chatter(const char *line)
{
    static const char *const starts[] = {"Get:",        "Unpacking ",   "Setting up ",
                                         "Collecting ", "Downloading ", "Installing "};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (text_after(line, starts[i]))
            return true;
    return false;
}

/* Every stage is shown. Of the package manager's chatter, a line now and then
 * shows that it moves. */
static void take_line(struct progress *progress, const char *line)
{
    int64_t now = clock_steady_ms();
    text_format(progress->recent[progress->line_count++ % COUNT(progress->recent)],
                sizeof progress->recent[0], "%s", line);

    const char *warning = text_after(line, "WARNING: the base"), *stage = text_after(line, "I: ");
    if (warning) {
        log_warning("the base%s", warning);
    } else if ((stage && strstr(stage, "...")) ||
               (is_chatter(line) && now - progress->shown_at >= CHATTER_EVERY_MS)) {
        char timed[128];
        text_format(timed, sizeof timed, "[%3d s] %.100s", (int)((now - progress->began) / 1000),
                    stage ? stage : line);
        show(progress, timed);
        progress->shown_at = now;
    }
}

void progress_take(struct span output, void *context)
{
    struct progress *progress = context;
    for (size_t i = 0; i < output.len; i++) {
        if (output.bytes[i] != '\n' && output.bytes[i] != '\r') {
            buf_add(&progress->line, output.bytes + i, 1);
        } else if (progress->line.len > 0) {
            take_line(progress, progress->line.data);
            buf_clear(&progress->line);
        }
    }
}

void progress_end(struct progress *progress, bool failed)
{
    size_t kept = failed ? MIN(progress->line_count, COUNT(progress->recent)) : 0;
    for (size_t i = progress->line_count - kept; i < progress->line_count; i++) {
        char quoted[sizeof progress->recent[0] + 2];
        text_format(quoted, sizeof quoted, "| %s", progress->recent[i % COUNT(progress->recent)]);
        show(progress, quoted);
    }
    buf_free(&progress->line);
}
