#include "auth/rights.h"

#include "base/text.h"
#include "http/json.h"

#define BOTH (HOLDS_SPAWN | HOLDS_MANAGE)
#define LISTED_NAME_MAX 200

static const struct {
    unsigned bit;
    const char *name;
} permissions[] = {{HOLDS_SPAWN, "spawn"}, {HOLDS_MANAGE, "manage"}};

/* One of them is enough. */
static const unsigned needs[] = {
    [TO_WORK] = BOTH,    [TO_SPAWN] = HOLDS_SPAWN, [TO_MANAGE] = HOLDS_MANAGE,
    [TO_CONTROL] = BOTH, [TO_FORK] = HOLDS_SPAWN,  [TO_SAVE] = HOLDS_MANAGE,
};

bool key_holds(const struct key *key, enum right right)
{
    return right != BY_ACCESS && (!needs[right] || (key->rights.holds & needs[right]));
}

int key_require(const struct key *key, enum right right, struct error *err)
{
    if (key_holds(key, right))
        return 0;
    if (right == BY_ACCESS)
        return error_set(err, ERROR_INTERNAL, "its table does not say what right this needs");
    return error_set(err, ERROR_FORBIDDEN, "this needs a key that holds %s, and the key \"%s\" %s",
                     needs[right] == BOTH          ? "spawn or manage"
                     : needs[right] == HOLDS_SPAWN ? "spawn"
                                                   : "manage",
                     key->name, key->rights.holds ? "does not" : "is read-only");
}

bool key_holds_everything(const struct key *key)
{
    return key->rights.holds == BOTH && !key->rights.profiles[0] && !key->rights.templates[0];
}

static int require_listed(const struct key *key, const char *list, const char *name,
                          const char *what, struct error *err)
{
    if (!*list)
        return 0;
    for (const char *at = list; name && *at; at += strcspn(at, ","), at += *at == ',')
        if (strcspn(at, ",") == strlen(name) && text_after(at, name))
            return 0;
    return error_set(err, ERROR_FORBIDDEN, "the key \"%s\" cannot use %.200s: its %s are %s",
                     key->name, name ? name : "an image", what, list);
}

int key_require_profile(const struct key *key, const char *name, struct error *err)
{
    return require_listed(key, key->rights.profiles, name, "profiles", err);
}

int key_require_template(const struct key *key, const char *name, struct error *err)
{
    return require_listed(key, key->rights.templates, name, "templates", err);
}

int rights_check_kind(const char *kind, struct error *err)
{
    if (text_equal(kind, "user") || text_equal(kind, "agent") || text_equal(kind, "service"))
        return 0;
    return error_set(err, ERROR_INVALID, "\"kind\" must be user, agent or service");
}

static int read_holds(const json_t *object, unsigned *holds, struct error *err)
{
    json_t *given = NULL;
    if (member_strings(object, "holds", JSON_ARRAY, &given, err) < 0)
        return -1;
    *holds = given ? 0 : BOTH;
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *name = json_string_value(json_array_get(given, i));
        size_t at = 0;
        while (at < COUNT(permissions) && !text_equal(permissions[at].name, name))
            at++;
        if (at == COUNT(permissions))
            return error_set(err, ERROR_INVALID, "a key can hold spawn and manage, not \"%.100s\"",
                             name);
        *holds |= permissions[at].bit;
    }
    return 0;
}

/* An empty array is refused, as it could be meant for all or for none. */
static int read_names(const json_t *object, const char *member, char *out, size_t size,
                      struct error *err)
{
    json_t *given = NULL;
    if (member_strings(object, member, JSON_ARRAY, &given, err) < 0)
        return -1;
    if (given && json_array_size(given) == 0)
        return error_set(err, ERROR_INVALID, "\"%s\" is empty: name some, or leave it out for all",
                         member);
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *name = json_string_value(json_array_get(given, i));
        size_t len = strlen(out);
        if (!text_made_of(name, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "._-/:@", LISTED_NAME_MAX))
            return error_set(err, ERROR_INVALID,
                             "each of \"%s\" is 1 to %d letters, digits and \"._-/:@\"", member,
                             LISTED_NAME_MAX);
        if (!text_format(out + len, size - len, "%s%s", len ? "," : "", name))
            return error_set(err, ERROR_INVALID, "\"%s\" must come to less than %zu bytes", member,
                             size);
    }
    return 0;
}

int rights_read(const json_t *object, struct rights *rights, struct error *err)
{
    const char *kind = "user";
    *rights = (struct rights){0};
    if (member_str(object, "kind", &kind, err) < 0 || rights_check_kind(kind, err) < 0 ||
        read_holds(object, &rights->holds, err) < 0 ||
        read_names(object, "profiles", rights->profiles, sizeof rights->profiles, err) < 0)
        return -1;
    text_format(rights->kind, sizeof rights->kind, "%s", kind);
    return read_names(object, "templates", rights->templates, sizeof rights->templates, err);
}

static json_t *describe_names(const char *list)
{
    json_t *names = *list ? json_array() : json_null();
    for (const char *at = list; *at; at += strcspn(at, ","), at += *at == ',')
        json_array_append_new(names, json_stringn(at, strcspn(at, ",")));
    return names;
}

json_t *rights_describe(const struct rights *rights)
{
    json_t *holds = json_array();
    for (size_t i = 0; i < COUNT(permissions); i++)
        if (rights->holds & permissions[i].bit)
            json_array_append_new(holds, json_string(permissions[i].name));
    return json_pack("{ss so so so}", "kind", rights->kind, "holds", holds, "profiles",
                     describe_names(rights->profiles), "templates",
                     describe_names(rights->templates));
}
