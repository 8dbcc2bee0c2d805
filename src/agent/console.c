#include "agent/console.h"

#include <signal.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <termios.h>

#include "base/io.h"
#include "base/lock.h"
#include "base/text.h"
#include "http/json.h"

#define SUMMARY_MAX 160
#define TEXT_MAX (64 * MIB)

/* It is held while a question is open, so that nothing comes between that and its answer. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_mid_line;
static int interrupt = -1;

static int stopped(struct error *err)
{
    return error_set(err, ERROR_CANCELED, "interrupted");
}

int voice_sleep(const struct voice *voice, int64_t ms, struct error *err)
{
    return io_ready(voice->stop, POLLIN) ||
                   (ms > 0 && io_wait(voice->stop, POLLIN, WAIT_MS(ms), err) == 0)
               ? stopped(err)
               : 0;
}

static void note_interrupt(int number)
{
    int saved = errno;
    const uint64_t one = 1;
    (void)!write(interrupt, &one, sizeof one);
    errno = saved;
}

int console_catch_interrupt(struct error *err)
{
    struct sigaction before, action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART};
    interrupt = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (interrupt < 0 || sigaction(SIGINT, NULL, &before) < 0 ||
        (before.sa_handler != SIG_IGN && sigaction(SIGINT, &action, NULL) < 0))
        return error_system(err, "watching for Ctrl-C");
    return interrupt;
}

void console_forget_interrupt(void)
{
    eventfd_read(interrupt, &(eventfd_t){0});
}

/* The marks that reorder text, with which a command could be made to look like another. */
static bool reorders(const unsigned char *at)
{
    return at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
                             (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
}

/* Keeps tabs, and puts `line_break` for each of its own. */
static void put_safely(FILE *out, const char *text, const char *line_break)
{
    auto_buf struct buf clean = BUF(TEXT_MAX);
    text_add_utf8(&clean, text);
    for (char *at = clean.data; at && *at; at++)
        if (reorders((unsigned char *)at))
            memset(at, '?', 3);
    for (char *at = clean.data; at && *at;) {
        size_t len = strcspn(at, "\n\t");
        char separator = at[len];
        at[len] = '\0';
        text_defuse(at);
        fprintf(out, "%s%s", at, separator == '\n' ? line_break : separator ? "\t" : "");
        at += len + (separator != '\0');
    }
}

void console_speak(const struct voice *voice, const char *text)
{
    if (voice->name[0] || !*text)
        return;
    HOLD(&lock);
    auto_buf struct buf plain = BUF(TEXT_MAX);
    for (const char *at = text; *at; at++)
        buf_add(&plain, at, *at != '\r');
    put_safely(stdout, buf_str(&plain), "\n");
    fflush(stdout);
    is_mid_line = text[strlen(text) - 1] != '\n';
}

static void end_line(void)
{
    if (is_mid_line)
        fputc('\n', stdout);
    fflush(stdout);
    is_mid_line = false;
}

void console_end_speech(const struct voice *voice)
{
    if (voice->name[0])
        return;
    HOLD(&lock);
    end_line();
}

static void begin_line(const struct voice *voice, const char *mark)
{
    if (isatty(STDOUT_FILENO))
        end_line();
    if (voice->name[0])
        fprintf(stderr, "[%s] ", voice->name);
    fputs(mark, stderr);
}

static void show_line(const struct voice *voice, const char *mark, const char *text)
{
    HOLD(&lock);
    begin_line(voice, mark);
    put_safely(stderr, text, " ");
    fputc('\n', stderr);
}

void console_note(const struct voice *voice, const char *format, ...)
{
    char text[2 * KIB];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    show_line(voice, "hutch: ", text);
}

static void show_summary(const struct voice *voice, const char *mark, const char *name,
                         const char *text)
{
    char line[2 * SUMMARY_MAX];
    text_format(line, sizeof line, "%.100s%s%.*s%s", name, *text ? ": " : "", SUMMARY_MAX, text,
                strlen(text) > SUMMARY_MAX ? "..." : "");
    show_line(voice, mark, line);
}

/* The first argument that a tool requires says most: its command, or its path. */
void console_show_call(const struct voice *voice, const json_t *tool, json_t *arguments)
{
    const json_t *required = json_object_get(json_object_get(tool, "inputSchema"), "required");
    const char *first = json_string_value(json_array_get(required, 0));
    auto_buf struct buf text = BUF(TEXT_MAX);
    buf_add_str(&text, first ? member_text(arguments, first) : "");
    if (text.len == 0 && json_object_size(arguments) > 0)
        json_append(&text, json_incref(arguments));
    show_summary(voice, "> ", member_text(tool, "name"), buf_str(&text));
}

void console_show_result(const struct voice *voice, const char *name, const char *result)
{
    json_auto_t *parsed = json_loads(result, JSON_ALLOW_NUL, NULL);
    const char *failure = member_text(parsed, "error"), *output = "";
    for (const char *const *name_of = (const char *[]){"verdict", "output", "stderr", NULL};
         *name_of && !*output; name_of++)
        output = member_text(parsed, *name_of);
    const json_t *success = json_object_get(parsed, "success");
    show_summary(voice, json_is_false(success) ? "! " : "< ", name,
                 *failure                ? failure
                 : *output               ? output
                 : json_is_true(success) ? "ok"
                                         : result);
}

/* A byte at a time, since nothing may wait in a buffer where poll() cannot see it. */
static int read_line(const struct voice *voice, struct buf *line, struct error *err)
{
    buf_clear(line);
    for (char byte;;) {
        struct pollfd fds[] = {
            {voice->stop, POLLIN, 0}, {interrupt, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
        if (poll(fds, COUNT(fds), -1) < 0)
            continue;
        if (fds[0].revents || fds[1].revents)
            return stopped(err);
        ssize_t len = read(STDIN_FILENO, &byte, 1);
        if (len < 0 && errno != EINTR && errno != EAGAIN)
            return error_system(err, "reading the input");
        if (len == 0 || (len > 0 && byte == '\n'))
            return buf_check(line, "the line", err) < 0 ? -1 : len > 0 || line->len > 0;
        buf_add(line, &byte, len > 0 && byte != '\r' && byte != '\0');
    }
}

/* Ends the line of the question, unless the terminal has by echoing the answer. */
static int read_answer(const struct voice *voice, struct buf *line, struct error *err)
{
    int more = read_line(voice, line, err);
    if (more <= 0 || !isatty(STDIN_FILENO))
        fputc('\n', stderr);
    return more;
}

static void show_arguments(json_t *arguments)
{
    const char *name;
    json_t *value;
    json_object_foreach (arguments, name, value) {
        auto_free char *text = json_is_plain_string(value)
                                   ? strdup(json_string_value(value))
                                   : json_dumps(value, JSON_ENCODE_ANY | JSON_INDENT(2));
        fputs("    ", stderr);
        put_safely(stderr, name, " ");
        fputs(": ", stderr);
        put_safely(stderr, text ? text : "", "\n      | ");
        fputc('\n', stderr);
    }
}

int console_approve(const struct voice *voice, const json_t *tool, json_t *arguments,
                    struct error *err)
{
    HOLD(&lock);
    if (voice_sleep(voice, 0, err) < 0)
        return -1;
    begin_line(voice, "? ");
    put_safely(stderr, member_text(tool, "name"), " ");
    fputc('\n', stderr);
    show_arguments(arguments);
    tcflush(STDIN_FILENO, TCIFLUSH); /* what was typed before it was shown is no answer to it */
    fputs("Allow it? [y/N, or say what to do instead] ", stderr);

    auto_buf struct buf answer = BUF(64 * KIB);
    if (read_answer(voice, &answer, err) < 0)
        return -1;
    while (answer.len > 0 && answer.data[answer.len - 1] == ' ')
        answer.data[--answer.len] = '\0';
    const char *said = buf_str(&answer) + strspn(buf_str(&answer), " ");
    if (strcasecmp(said, "y") == 0 || strcasecmp(said, "yes") == 0)
        return 0;
    bool is_plain = !*said || strcasecmp(said, "n") == 0 || strcasecmp(said, "no") == 0;
    return error_set(err, ERROR_FORBIDDEN, "the user refused this call, so it was not made%s%s",
                     is_plain ? "" : ". They said: ", is_plain ? "" : said);
}

int console_read_message(const struct voice *voice, struct buf *line, struct error *err)
{
    if (!isatty(STDIN_FILENO))
        return read_line(voice, line, err);
    fputs("you> ", stderr);
    return read_answer(voice, line, err);
}
