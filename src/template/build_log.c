#include "template/build_log.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/text.h"
#include "http/json.h"
#include "store/builds.h"

#define HEAD_BYTES (1920 * KIB)
#define TAIL_BYTES (64 * KIB)
#define ROW_BYTES 100 /* about what a line takes in the store, beside its text */
#define WARNINGS_MAX 1000

void build_log_free(struct build_log *log)
{
    buf_free(&log->unfinished[0]);
    buf_free(&log->unfinished[1]);
    json_decref(log->tail);
    json_decref(log->warnings);
    pthread_mutex_destroy(&log->lock);
}

void build_log_say(struct build_log *log, const char *level, const char *text)
{
    char line[BUILD_LINE_MAX + 1];
    text_format(line, sizeof line, "%s", text);
    for (char *tab = line; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    text_defuse(line);

    struct error deleted;
    (void)store_add_build_line(
        log->build, &(struct build_line){clock_now_ms(), level, log->step, line}, &deleted);
}

static size_t size_of(const json_t *held)
{
    return ROW_BYTES + json_string_length(json_array_get(held, 1));
}

static void hold_back(struct build_log *log, const char *level, const char *text)
{
    if (!log->tail && (log->tail = json_array()))
        build_log_say(log, "warn", "(further output is not kept, except for its end)");
    json_t *held = json_pack("[so]", level, json_text(text));
    if (json_array_append_new(log->tail, held) < 0)
        return;
    for (log->tail_bytes += size_of(held); log->tail_bytes > TAIL_BYTES;
         json_array_remove(log->tail, 0))
        log->tail_bytes -= size_of(json_array_get(log->tail, 0));
}

static void add_within_limit(struct build_log *log, const char *level, const char *text)
{
    if (log->stored_bytes >= HEAD_BYTES) {
        hold_back(log, level, text);
        return;
    }
    log->stored_bytes += ROW_BYTES + strlen(text);
    build_log_say(log, level, text);
}

void build_log_warn(struct build_log *log, const char *text)
{
    HOLD(&log->lock);
    if (!log->warnings)
        log->warnings = json_array();
    if (json_array_size(log->warnings) < WARNINGS_MAX)
        json_array_append_new(log->warnings, json_text(text));
}

static json_t *take_warnings(struct build_log *log)
{
    HOLD(&log->lock);
    return TAKE(log->warnings);
}

static void add_warnings(struct build_log *log)
{
    json_auto_t *warnings = take_warnings(log);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        add_within_limit(log, "warn", json_string_value(json_array_get(warnings, i)));
}

static void end_line(struct build_log *log, struct buf *line)
{
    if (line->len > 0)
        add_within_limit(log, "info", line->data);
    buf_clear(line);
}

void build_log_output(struct build_log *log, bool is_stderr, struct span bytes)
{
    struct buf *line = &log->unfinished[is_stderr];
    line->limit = BUILD_LINE_MAX;
    add_warnings(log);
    for (const char *at = bytes.bytes; at < bytes.bytes + bytes.len; at++) {
        if (*at == '\n' || *at == '\r' || line->len == line->limit)
            end_line(log, line);
        if (*at != '\n' && *at != '\r' && *at)
            buf_add(line, at, 1);
    }
}

void build_log_begin_step(struct build_log *log)
{
    json_array_clear(log->tail);
    log->tail_bytes = 0;
}

void build_log_end_step(struct build_log *log)
{
    add_warnings(log);
    end_line(log, &log->unfinished[0]);
    end_line(log, &log->unfinished[1]);
}

void build_log_finish(struct build_log *log)
{
    json_auto_t *tail = TAKE(log->tail);
    for (size_t i = 0; i < json_array_size(tail); i++) {
        const char *level, *text;
        if (json_unpack(json_array_get(tail, i), "[ss]", &level, &text) == 0)
            build_log_say(log, level, text);
    }
}
