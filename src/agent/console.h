/* What the user sees and types. The first agent's words go to standard output, and all else to
 * standard error. Threads may share it, and nothing shown can carry an escape sequence. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/buf.h"

/* Who is at work. */
struct voice {
    char name[64]; /* empty for the first agent */
    int stop;      /* readable once it is to give up */
};

/* Fails with ERROR_CANCELED if it has been stopped, or is within `ms`. */
int voice_sleep(const struct voice *voice, int64_t ms, struct error *err);

/* Has Ctrl-C make the returned descriptor readable, until console_forget_interrupt. */
int console_catch_interrupt(struct error *err);
void console_forget_interrupt(void);

/* A piece of a reply, and its end. */
void console_speak(const struct voice *voice, const char *text);
void console_end_speech(const struct voice *voice);

void console_note(const struct voice *voice, const char *format, ...) PRINTF(2, 3);

/* One line for each. `tool` is as MCP lists it. */
void console_show_call(const struct voice *voice, const json_t *tool, json_t *arguments);
void console_show_result(const struct voice *voice, const char *name, const char *result);

/* Shows all of a call, and asks. A refusal is ERROR_FORBIDDEN, with the user's words. */
int console_approve(const struct voice *voice, const json_t *tool, json_t *arguments,
                    struct error *err);

/* Reads the user's next message, a line. Returns 0 at the end of the input. */
int console_read_message(const struct voice *voice, struct buf *line, struct error *err);
