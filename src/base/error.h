/* An error is a kind, which each protocol maps to its own status, and a sentence for the reader. */
#pragma once

#include "base/util.h"

/* The numbers travel in frames to and from guests of other releases: only append. */
enum error_kind {
    ERROR_INTERNAL,
    ERROR_INVALID,
    ERROR_UNAUTHENTICATED,
    ERROR_FORBIDDEN,
    ERROR_NOT_FOUND,
    ERROR_EXISTS,
    ERROR_TOO_LARGE,
    ERROR_LIMIT, /* the caller has used up its own allowance */
    ERROR_NO_SPACE,
    ERROR_UNAVAILABLE, /* the server cannot do it now, for anyone */
    ERROR_TIMEOUT,
    ERROR_CANCELED, /* whoever wanted the result has left */
    ERROR_CLOSED,   /* whoever was to supply it has */
    ERROR_UNSUPPORTED,
    ERROR_UNKNOWN_USER, /* no such account in the sandbox */
    ERROR_NOT_RUNNING,  /* the sandbox has ended, or never was */
    ERROR_KIND_COUNT,
};

struct error {
    enum error_kind kind;
    char message[512];
};

void error_fill(struct error *err, enum error_kind kind, const char *format, ...) PRINTF(3, 4);
void error_fill_errno(struct error *err, int kind, const char *format, ...) PRINTF(3, 4);
void error_prefix(struct error *err, const char *format, ...) PRINTF(2, 3);

/* For the macros below, which are macros so that the static analyser sees their value. */
static inline int error_failure(void)
{
    return -1;
}

/* Each of these yields -1, to be returned. */
#define error_set(err, kind, ...) (error_fill(err, kind, __VA_ARGS__), error_failure())

/* A system call failed through no fault of the caller's. Appends the text for errno. */
#define error_system(err, ...) (error_fill_errno(err, ERROR_INTERNAL, __VA_ARGS__), error_failure())

/* A system call failed on a path that the caller chose, so errno decides the kind too. */
#define error_path(err, ...) (error_fill_errno(err, -1, __VA_ARGS__), error_failure())

/* Puts context in front of the sentence, keeping the kind. */
#define error_wrap(err, ...) (error_prefix(err, __VA_ARGS__), error_failure())

#define error_no_memory(err) error_set(err, ERROR_UNAVAILABLE, "out of memory")
