/* Running a script that calls tools: hutch's own, upstream servers', apps and its caller's. */
#pragma once

#include "tools/script/script.h"

struct execution {
    json_t *code;
    int64_t timeout_ms;  /* 0 for the usual */
    json_t *declared;    /* the caller's tools by name, or NULL */
    int64_t patience_ms; /* with those, or 0 for the usual */
};

int script_execute(const struct caller *caller, const struct execution *execution,
                   struct outcome *outcome, struct error *err);
