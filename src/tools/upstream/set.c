#include "tools/upstream/set.h"

#include "base/text.h"
#include "http/json.h"
#include "tools/upstream/names.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define PATH_KEYS 4

void set_free(struct set *set)
{
    while (set->count > 0)
        entry_release(set->entries[--set->count]);
}

/* Jansson keeps no positions, so this walks the text, which is known to be sound. Returns the line
 * of the last key of `path` that is there. */
static int line_of(struct span text, const char *const path[PATH_KEYS])
{
    int line = 1, found_at = 1;
    size_t depth = 0, matched = 0;
    for (const char *at = text.bytes, *end = at + text.len; at < end; at++) {
        line += *at == '\n';
        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
        if (matched == PATH_KEYS || !path[matched] || (matched && depth == matched && *at == ','))
            break;
        if (*at != '"')
            continue;
        const char *start = at;
        while (*++at != '"')
            at += *at == '\\';
        if (depth != matched + 1 || at[1 + strspn(at + 1, " \t\r\n")] != ':')
            continue;
        json_auto_t *key = json_loadb(start, (size_t)(at + 1 - start), JSON_DECODE_ANY, NULL);
        if (key && text_equal(json_string_value(key), path[matched])) {
            matched++;
            found_at = line;
        }
    }
    return found_at;
}

static json_t *parse(struct span text, struct error *err)
{
    if (memchr(text.bytes, '\0', text.len)) {
        error_fill(err, ERROR_INVALID,
                   "line 1: it has NUL bytes, as UTF-16 does: save it as UTF-8");
        return NULL;
    }
    json_error_t fault;
    json_t *root = json_loadb(text.bytes, text.len, JSON_REJECT_DUPLICATES, &fault);
    if (root)
        return root;
    char *quotation = strstr(fault.text, " near '"); /* it could be of a credential */
    bool is_common_slip = quotation && strchr("/}]`", quotation[strlen(" near '")]);
    if (quotation)
        *quotation = '\0';
    error_fill(err, ERROR_INVALID, "line %d: malformed JSON at column %d: %s%s", fault.line,
               fault.column, fault.text,
               is_common_slip ? " (JSON has no comments, trailing commas or code fences)" : "");
    return NULL;
}

struct entry *set_find_rival(const struct set *set, const struct entry *entry)
{
    for (size_t i = 0; i < set->count; i++)
        if (names_could_clash(set->entries[i]->name, entry->name))
            return set->entries[i];
    return NULL;
}

static int add(struct set *set, json_t *given, bool is_from_file, const char *path[PATH_KEYS],
               struct error *err)
{
    auto_entry struct entry *entry = entry_read(path[1], given, is_from_file, path + 2, err);
    if (!entry)
        return -1;
    path[2] = NULL;
    const struct entry *rival = set_find_rival(set, entry);
    if (rival)
        return error_set(err, ERROR_INVALID,
                         "its tools could get the same names as those of \"%s\": rename one",
                         rival->name);
    if (set->count == SET_MAX)
        return error_set(err, ERROR_INVALID, "there can be %d servers", SET_MAX);
    set->entries[set->count++] = TAKE(entry);
    return 0;
}

static int add_all(struct set *set, json_t *root, bool is_from_file, const char *path[PATH_KEYS],
                   struct error *err)
{
    json_t *servers, *given;
    if (!json_is_object(root))
        return error_set(err, ERROR_INVALID, "it must be an object, like {\"servers\": {}}");
    json_object_foreach (root, path[0], servers) {
        if (!text_equal(path[0], "servers") && !text_equal(path[0], "mcpServers"))
            return error_set(err, ERROR_INVALID,
                             "there is no key \"%.100s\": servers go under \"servers\" or "
                             "\"mcpServers\"",
                             path[0]);
        if (!json_is_object(servers))
            return error_set(err, ERROR_INVALID, "\"%s\" must be an object of servers by name",
                             path[0]);
        json_object_foreach (servers, path[1], given)
            if (add(set, given, is_from_file, path, err) < 0)
                return error_wrap(err, "the server \"%.100s\"", path[1]);
    }
    return 0;
}

int set_read(struct span text, bool is_from_file, struct set *set, struct error *err)
{
    const char *after_mark = text_after(text.bytes, BYTE_ORDER_MARK);
    if (after_mark)
        text = (struct span){after_mark, text.len - strlen(BYTE_ORDER_MARK)};
    json_auto_t *root = parse(text, err);
    if (!root)
        return -1;
    json_auto_t *within_bounds = json_read_any(text.bytes, text.len, err);
    const char *path[PATH_KEYS] = {0};
    if (!within_bounds || add_all(set, root, is_from_file, path, err) < 0)
        return error_wrap(err, "line %d", line_of(text, path));
    return 0;
}
