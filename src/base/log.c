#include "base/log.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define PERIOD_MS 60000
#define MESSAGE_SIZE 1024
#define VALUE_SIZE 128

enum log_format log_format;
_Thread_local const char *log_request_id;

/* Nothing here takes a lock or allocates, since a process may log between fork and exec. */
struct line {
    char text[PIPE_BUF];
    size_t len;
};

static int64_t count_line(struct log_site *site)
{
    int64_t now = clock_steady_ms(), began = site->began_ms;
    if ((!began || now - began >= PERIOD_MS) &&
        atomic_compare_exchange_strong(&site->began_ms, &began, now))
        site->count = 0;
    return ++site->count;
}

PRINTF(2, 3) static void add(struct line *line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(line->text + line->len, sizeof line->text - line->len, format, args);
    va_end(args);
    line->len += strlen(line->text + line->len);
}

/* It may quote a client or a guest. */
static void add_text(struct line *line, char *text)
{
    text_defuse(text);
    text_mend_utf8(text);
    for (size_t plain; *text; text += plain + (text[plain] != '\0')) {
        plain = strcspn(text, log_format == LOG_JSON ? "\"\\" : "");
        add(line, "%.*s%s%.1s", (int)plain, text, text[plain] ? "\\" : "", text + plain);
    }
}

static void add_field(struct line *line, const struct log_field *field)
{
    const char *quote = log_format == LOG_JSON ? "\"" : "";
    if (field->text && !*field->text)
        return;
    add(line, log_format == LOG_JSON ? ",\"%s\":" : " %s=", field->name);
    if (!field->text) {
        add(line, "%" PRId64, field->number);
        return;
    }
    char value[VALUE_SIZE];
    text_format(value, sizeof value, "%s", field->text);
    add(line, "%s", quote);
    add_text(line, value);
    add(line, "%s", quote);
}

void log_fields(struct log_site *site, const char *level, const struct log_field *fields,
                const char *format, ...)
{
    int64_t count = site ? count_line(site) : 0;
    if (count > LOG_BURST)
        return;

    char message[MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    bool is_json = log_format == LOG_JSON;
    struct line line = {.len = 0};
    add(&line, is_json ? "{\"time\":\"%s\",\"level\":\"%s\",\"message\":\"" : "%s %s: ",
        clock_format(clock_now_ms()).text, level);
    add_text(&line, message);
    add(&line, "%s%s", count == LOG_BURST ? " (more like this are left out for a minute)" : "",
        is_json ? "\"" : "");
    for (; fields && fields->name; fields++)
        add_field(&line, fields);
    if (log_request_id)
        add_field(&line, &(struct log_field){"request_id", .text = log_request_id});
    add(&line, is_json ? "}\n" : "\n");

    /* One write, so that lines from several threads and processes do not mix. */
    (void)file_write_all(STDERR_FILENO, line.text, line.len);
}
