#include <stdatomic.h>

#include "base/log.h"
#include "sandbox/profiles/native.h"
#include "template/template.h"

#define REPORT_EVERY_MS 5000

static atomic_bool ready;

struct progress {
    int64_t began;
    int64_t reported;
    struct buf line;
    char recent[12][200]; /* to show if the build fails */
    size_t line_count;
};

/* Every stage is shown. Of the package manager's chatter, a line now and then shows that it moves.
 */
static void show_line(struct progress *progress, const char *line)
{
    int64_t now = clock_steady_ms();
    if (progress->line_count == 0)
        log_info("making the base template, which takes a minute or two and happens once");
    text_format(progress->recent[progress->line_count++ % COUNT(progress->recent)],
                sizeof progress->recent[0], "%s", line);

    const char *warning = text_after(line, "WARNING: the base"), *stage = text_after(line, "I: ");
    bool chatter = text_after(line, "Get:") || text_after(line, "Unpacking ") ||
                   text_after(line, "Setting up ");
    if (warning) {
        log_warning("the base%s", warning);
    } else if ((stage && strstr(stage, "...")) ||
               (chatter && now - progress->reported >= REPORT_EVERY_MS)) {
        log_info("  [%3d s] %.100s", (int)((now - progress->began) / 1000), stage ? stage : line);
        progress->reported = now;
    }
}

static void show(struct span output, void *context)
{
    struct progress *progress = context;
    for (size_t i = 0; i < output.len; i++) {
        if (output.bytes[i] != '\n' && output.bytes[i] != '\r') {
            buf_add(&progress->line, output.bytes + i, 1);
        } else if (progress->line.len > 0) {
            show_line(progress, progress->line.data);
            buf_clear(&progress->line);
        }
    }
}

int template_prepare_base(struct error *err)
{
    struct progress progress = {.began = clock_steady_ms(), .line = BUF(KIB)};
    int result = native_make_base(show, &progress, err);
    buf_free(&progress.line);
    ready = result == 0;
    if (result == 0)
        return 0;

    size_t kept = MIN(progress.line_count, COUNT(progress.recent));
    for (size_t i = progress.line_count - kept; i < progress.line_count; i++)
        log_info("  | %s", progress.recent[i % COUNT(progress.recent)]);
    return error_wrap(err, "making the base template, which needs a Debian mirror");
}

int template_check_base(struct error *err)
{
    if (ready)
        return 0;
    return error_set(err, ERROR_UNAVAILABLE,
                     "the server is still making its base template, which takes a minute or two at "
                     "its first start");
}
