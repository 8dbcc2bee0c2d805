/* What a tool is, and what its handler is given. For this folder. */
#pragma once

#include "sandbox/operation.h"
#include "tools/layout.h"
#include "tools/tools.h"

#define MODEL_CAP 50000 /* bytes of text, more than which would flood a model */
#define SCRIPT_CAP (4 * MIB)
#define UCAN_CAP (16 * MIB)

struct call {
    const struct caller *caller;
    json_t *arguments; /* which have been checked against the tool's parameters */
    json_t *result;    /* for the handler to fill in. It may set `success` to false */
    struct visit visit;
    json_t *masked; /* an array of the strings that no result may show */
};

struct parameter {
    const char *name;
    const char *type; /* string, integer or boolean */
    bool is_required;
    const char *description;
};

struct tool {
    const char *name;
    const char *description;
    struct parameter parameters[6]; /* to the first that is empty */
    int (*run)(struct call *call, struct error *err);
    enum workspace_need need;
    enum {
        FOR_ALL,
        FOR_MODELS, /* and not for scripts */
        FOR_KEYS,   /* and not for those who come with a UCAN */
        FOR_OWNERS, /* the same, less those who only attach to another's sandbox */
        FOR_UCAN,
    } audience;
    enum {
        EFFECT_READS,
        EFFECT_ADDS,
        EFFECT_DESTROYS,
    } effect;
    enum right right;
};

/* Each is at the foot of the file that has its handlers, and ends with an empty one. */
extern const struct tool run_tools[], read_tools[], write_tools[], fetch_tools[], sandbox_tools[],
    process_tools[], artifact_tools[], skill_tools[], script_tools[];

/* An argument that was not given is NULL, `absent` or false. */
const char *call_string(const struct call *call, const char *name);
int64_t call_number(const struct call *call, const char *name, int64_t absent);
bool call_flag(const struct call *call, const char *name);

/* The same for a string that is empty, as it is from a model that fills in every argument. */
const char *call_nonempty(const struct call *call, const char *name);

/* Adds members to the result, and releases them. */
int call_answer(struct call *call, json_t *members, struct error *err);

/* A wait that ends after `ms`, or when the call is cancelled. */
struct wait call_wait(const struct call *call, int64_t ms);

/* At a server's first start: waits until it can make sandboxes, and reports progress. */
int call_await_base(const struct call *call, struct error *err);

/* On the call's sandbox, as its usual user. */
struct operation call_operation(const struct call *call);

/* How much text its caller can take. */
size_t call_cap(const struct call *call);

int call_reserve(const struct call *call, size_t bytes, struct error *err);
