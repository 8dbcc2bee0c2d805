#include "tools/script/declared.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "http/json.h"

#include "tools/upstream/upstream.h"
#include <sys/eventfd.h>
#include <sys/queue.h>

#define NAME_MAX_LEN 64
#define DESCRIPTION_MAX 2048
#define SCHEMA_MAX 16384
#define KEPT_MAX 64
#define HANDLES_MAX 1000
#define NAMES_LOGGED 5
#define USUAL_PATIENCE_MS 15000
#define SLOW_TOOL "mutate_topic" /* which ixo's clients take longer over */
#define SLOW_PATIENCE_MS 120000

struct pending {
    const struct key *asker;
    const char *id;
    int bell;
    json_t *answer;
    LIST_ENTRY(pending) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, pending) pendings;

void declared_free(struct declared *declared)
{
    json_decref(declared->kept);
    json_decref(declared->dropped);
}

/* As JavaScript measures a string. Stops before the character that would pass `most`. */
static size_t count_units(const char *text, size_t most, size_t *bytes)
{
    size_t units = 0;
    for (*bytes = 0; text[*bytes]; ++*bytes) {
        unsigned char byte = (unsigned char)text[*bytes];
        size_t more = (byte & 0xc0) == 0x80 ? 0 : byte >= 0xf0 ? 2 : 1;
        if (units + more > most)
            return units + more;
        units += more;
    }
    return units;
}

static bool is_longer(const char *text, size_t most)
{
    return count_units(text, most, &(size_t){0}) > most;
}

static bool is_well_formed(const char *name)
{
    return text_made_of(name, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-", NAME_MAX_LEN);
}

bool declared_is_root_name(const char *name)
{
    return is_well_formed(name) && !text_equal(name, "__proto__") &&
           !text_equal(name, "constructor") && !text_equal(name, "prototype");
}

static void sort(struct declared *declared, const char *name, json_t *entry, const char *fault)
{
    size_t shown;
    count_units(name, NAME_MAX_LEN, &shown);
    if (!fault && json_object_size(declared->kept) == KEPT_MAX)
        fault = "64 have been declared already";
    if (fault)
        json_array_append_new(declared->dropped,
                              json_pack("{ss% ss}", "name", name, shown, "reason", fault));
    else
        json_object_set(declared->kept, name, entry);
}

static void log_dropped(const json_t *dropped)
{
    size_t count = json_array_size(dropped);
    auto_buf struct buf line = BUF(4 * KIB);
    for (size_t i = 0; i < MIN(count, NAMES_LOGGED); i++)
        buf_printf(&line, "%s\"%s\" (%s)", i ? ", " : "",
                   member_text(json_array_get(dropped, i), "name"),
                   member_text(json_array_get(dropped, i), "reason"));
    if (count > NAMES_LOGGED)
        buf_printf(&line, ", and %zu more", count - NAMES_LOGGED);
    if (line.len > 0) {
        text_defuse(line.data);
        log_warning("dropped %zu of what a request declared: %s", count, line.data);
    }
}

/* Upstream servers are asked for their tools only once, and only if a name could be one. */
static bool is_servers(const struct caller *caller, const char *name, json_t **upstream)
{
    struct target unused;
    if (!text_after(name, "mcp__"))
        return text_equal(name, "search") || text_equal(name, "run_js") ||
               target_find(caller, name, &unused);
    if (!*upstream) {
        json_auto_t *tools =
            upstream_names(caller->selection.tenant, NULL, dispatch_listing_wait(caller));
        *upstream = json_object();
        for (size_t i = 0; i < json_array_size(tools); i++)
            json_object_set_new(*upstream, member_text(json_array_get(tools, i), "name"),
                                json_true());
    }
    return json_object_get(*upstream, name) != NULL;
}

static const char *check_tool(const struct caller *caller, json_t *entry, json_t *seen,
                              json_t **upstream)
{
    const char *name = member_text(entry, "name");
    json_t *description = json_object_get(entry, "description"),
           *schema = json_object_get(entry, "schema");
    if (!is_well_formed(name))
        return "the name must be 1 to 64 letters, digits, _ and -";
    if (json_object_get(seen, name))
        return "the name has been used already";
    json_object_set_new(seen, name, json_true());
    if (is_servers(caller, name, upstream))
        return "the name is that of one of the server's tools";
    if (description && (!json_is_string(description) ||
                        is_longer(json_string_value(description), DESCRIPTION_MAX)))
        return "the description must be text of up to 2048 characters";

    auto_buf struct buf text = BUF((size_t)4 * SCHEMA_MAX);
    json_append(&text, json_incref(schema));
    if (schema && (!json_is_object(schema) || text.failed || is_longer(buf_str(&text), SCHEMA_MAX)))
        return "the schema must be an object of up to 16384 characters";
    return NULL;
}

void declared_read_tools(const struct caller *caller, json_t *entries, struct declared *declared)
{
    json_auto_t *seen = json_object(), *upstream = NULL;
    *declared = (struct declared){json_object(), json_array()};
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        sort(declared, member_text(entry, "name"), entry,
             check_tool(caller, entry, seen, &upstream));
    }
    log_dropped(declared->dropped);
}

static const char *check_root(const char *name, const json_t *entry)
{
    const json_t *count = json_object_get(entry, "count");
    if (!declared_is_root_name(name))
        return "the name must be 1 to 64 letters, digits, _ and -, and not one that every object "
               "has";
    if (text_equal(member_text(entry, "kind"), "single") ||
        (text_equal(member_text(entry, "kind"), "array") && json_is_integer(count) &&
         json_integer_value(count) >= 0 && json_integer_value(count) <= HANDLES_MAX))
        return NULL;
    return "the kind must be single, or array with a count of up to 1000";
}

void declared_read_roots(json_t *entries, struct declared *declared)
{
    const char *name;
    json_t *entry;
    *declared = (struct declared){json_object(), json_array()};
    json_object_foreach (entries, name, entry)
        sort(declared, name, entry, check_root(name, entry));
    log_dropped(declared->dropped);
}

static void begin_waiting(struct pending *pending)
{
    HOLD(&lock);
    LIST_INSERT_HEAD(&pendings, pending, link);
}

static json_t *stop_waiting(struct pending *pending)
{
    HOLD(&lock);
    LIST_REMOVE(pending, link);
    return pending->answer;
}

json_t *declared_call(const struct caller *caller, const struct target *target, json_t *arguments,
                      bool *is_unknown, struct error *err)
{
    int64_t patience_ms = target->patience_ms                   ? target->patience_ms
                          : text_equal(target->tool, SLOW_TOOL) ? SLOW_PATIENCE_MS
                                                                : USUAL_PATIENCE_MS;
    auto_fd int bell = eventfd(0, EFD_CLOEXEC);
    if (bell < 0)
        return dispatch_failure("unavailable", "the server is out of descriptors");

    struct pending pending = {caller->selection.principal, caller->id, bell, .answer = NULL};
    begin_waiting(&pending);
    caller->tell(caller->context,
                 json_pack("{ss ss ss* ss* so* so*}", "type", "call", "id", caller->id, "name",
                           target->path ? NULL : target->tool, "root",
                           target->path ? target->server : NULL, "path",
                           json_deep_copy(target->path), "args", json_deep_copy(arguments)));
    (void)io_wait(bell, POLLIN, (struct wait){clock_steady_ms() + patience_ms, caller->socket},
                  err);
    json_t *answer = stop_waiting(&pending);
    if (answer)
        return answer;

    caller->tell(caller->context, json_pack("{ss ss}", "type", "cancel", "id", caller->id));
    *is_unknown = true;
    return dispatch_failure(
        "outcome_unknown",
        "outcome unknown: %s was not answered within %jd ms, and may or may not have taken effect",
        target->tool, (intmax_t)patience_ms);
}

int declared_answer(const struct key *key, const char *id, json_t *answer, struct error *err)
{
    json_auto_t *given = answer;
    struct pending *pending;
    HOLD(&lock);
    LIST_FOREACH (pending, &pendings, link) {
        if (pending->asker->tenant != key->tenant || pending->answer ||
            !text_equal(pending->id, id))
            continue;
        if (!text_equal(pending->asker->id, key->id) && key_require(key, TO_MANAGE, err) < 0)
            return error_wrap(err, "answering another key's call");
        pending->answer = TAKE(given);
        return pending->answer && eventfd_write(pending->bell, 1) == 0 ? 0 : error_no_memory(err);
    }
    return error_set(err, ERROR_NOT_FOUND,
                     "no call with that id is waiting: it has been answered, has timed out, or its "
                     "run has ended");
}
