#include "egress/policy.h"

#include "base/text.h"
#include "egress/domain.h"
#include "egress/rules.h"
#include "http/json.h"

#include <stdatomic.h>

#define ENTRIES_MAX 1000
#define WRITTEN_MAX (256 * KIB)

struct ranges {
    struct range *items;
    size_t count;
    bool everything;
};

struct policy {
    atomic_int references;
    json_t *written;
    struct ranges allowed, denied;
    json_t *domains; /* that are allowed */
    bool closed;     /* what is not allowed is denied */
    json_t *rules;
    struct socks proxy;
    char *proxy_host;
};

struct policy *policy_retain(struct policy *policy)
{
    policy->references++;
    return policy;
}

void policy_release(struct policy *policy)
{
    if (--policy->references > 0)
        return;
    json_decref(policy->written);
    json_decref(policy->domains);
    json_decref(policy->rules);
    free(policy->allowed.items);
    free(policy->denied.items);
    free(policy->proxy_host);
    free(policy);
}

/* `domains` is NULL for a list that takes none. */
static int read_entry(const char *entry, struct ranges *ranges, json_t *domains, struct error *err)
{
    char pattern[DOMAIN_SIZE];
    struct range *range = &ranges->items[ranges->count];

    /* E2B's word for all traffic is 0.0.0.0/0, so that takes in IPv6 too. */
    if (range_parse(text_equal(entry, "*") ? "0.0.0.0/0" : entry, range)) {
        ranges->everything |= range->bits == 96 && address_is_v4(&range->first);
        ranges->count++;
        return 0;
    }
    if (!domain_read_pattern(entry, pattern))
        return error_set(err, ERROR_INVALID,
                         "\"%.100s\" is not an address, a range such as 203.0.113.0/24, a domain "
                         "or a *.domain: leave out any scheme, port and path",
                         entry);
    if (!domains)
        return error_set(err, ERROR_INVALID,
                         "%s is a domain, and only addresses can be denied: list what is allowed "
                         "in \"allowOut\" (allow_out in Python) instead",
                         pattern);
    return json_array_append_new(domains, json_string(pattern)) < 0 ? error_no_memory(err) : 0;
}

static int read_list(const json_t *network, const char *name, const char *python_name,
                     struct ranges *ranges, json_t *domains, struct error *err)
{
    json_t *list = NULL, *entry;
    if (member_strings(network, name, JSON_ARRAY, &list, err) < 0)
        return -1;
    if (json_array_size(list) > ENTRIES_MAX)
        return error_set(err, ERROR_INVALID, "\"%s\" has more than %d entries", name, ENTRIES_MAX);
    if (list && !(ranges->items = calloc(json_array_size(list) + 1, sizeof *ranges->items)))
        return error_no_memory(err);

    size_t i;
    json_array_foreach (list, i, entry)
        if (read_entry(json_string_value(entry), ranges, domains, err) < 0)
            return error_wrap(err, "in \"%s\" (%s in Python)", name, python_name);
    return 0;
}

/* It may go into a URL for the operator's proxy, where "x@10.0.0.5" would lead to an address that
 * nobody had checked. */
static bool is_host(const char *text)
{
    char name[DOMAIN_SIZE];
    return !strpbrk(text, "/*") &&
           (range_parse(text, &(struct range){0}) || domain_read_pattern(text, name));
}

static int read_proxy(json_t *given, struct policy *policy, struct error *err)
{
    const char *address = "";
    json_t *tls = NULL;
    bool wants_tls = false;
    struct socks *proxy = &policy->proxy;
    if (member_check_known(given, (const char *[]){"address", "username", "password", "tls", NULL},
                           err) < 0 ||
        member_str(given, "address", &address, err) < 0 ||
        member_str(given, "username", &proxy->username, err) < 0 ||
        member_str(given, "password", &proxy->password, err) < 0 ||
        member_object(given, "tls", &tls, err) < 0 ||
        member_bool(tls, "enabled", &wants_tls, err) < 0)
        return -1;
    if (wants_tls)
        return error_set(err, ERROR_INVALID, "\"tls\" is not supported");

    int64_t port;
    const char *colon = strrchr(address, ':');
    int brackets = address[0] == '[';
    char host[DOMAIN_SIZE];
    if (!colon || (brackets && colon[-1] != ']') ||
        !text_format(host, sizeof host, "%.*s", (int)(colon - address) - 2 * brackets,
                     address + brackets) ||
        !is_host(host) || !text_to_int(colon + 1, 1, UINT16_MAX, &port))
        return error_set(err, ERROR_INVALID, "\"address\" must be like proxy.example.com:1080");
    proxy->port = (int)port;
    proxy->host = policy->proxy_host = strdup(host);
    return proxy->host ? 0 : error_no_memory(err);
}

static int fill(struct policy *policy, json_t *network, struct error *err)
{
    static const char *const members[] = {"allowOut", "denyOut", "rules", "egressProxy",
                                          "allow_internet_access"};
    json_t *written = policy->written, *proxy = NULL, *rules = NULL;
    for (size_t i = 0; i < COUNT(members); i++) {
        const json_t *value = json_object_get(network, members[i]);
        if (value && !json_is_null(value) &&
            json_object_set_new(written, members[i], json_deep_copy(value)) < 0)
            return error_no_memory(err);
    }
    if (json_dumpb(written, NULL, 0, JSON_COMPACT) > WRITTEN_MAX)
        return error_set(err, ERROR_INVALID, "it is larger than %zu KiB", WRITTEN_MAX / KIB);

    bool has_access = true;
    if (member_bool(written, "allow_internet_access", &has_access, err) < 0 ||
        read_list(written, "allowOut", "allow_out", &policy->allowed, policy->domains, err) < 0 ||
        read_list(written, "denyOut", "deny_out", &policy->denied, NULL, err) < 0 ||
        member_object(written, "rules", &rules, err) < 0 ||
        member_object(written, "egressProxy", &proxy, err) < 0)
        return -1;
    if (json_object_size(rules) > 0 && !(policy->rules = rules_read(rules, err)))
        return error_wrap(err, "in \"rules\"");
    if (proxy && read_proxy(proxy, policy, err) < 0)
        return error_wrap(err, "in \"egressProxy\"");

    policy->closed = !has_access || policy->denied.everything ||
                     (json_object_get(written, "allowOut") && policy->denied.count == 0);
    return 0;
}

struct policy *policy_read(json_t *network, struct error *err)
{
    auto_policy struct policy *policy = malloc(sizeof *policy);
    if (policy)
        *policy =
            (struct policy){.references = 1, .written = json_object(), .domains = json_array()};
    if (!policy || !policy->written || !policy->domains) {
        (void)error_no_memory(err);
        return NULL;
    }
    return fill(policy, network, err) < 0 ? NULL : TAKE(policy);
}

struct policy *policy_allowing(json_t *hosts, struct error *err)
{
    json_auto_t *network = json_is_array(hosts) && json_array_size(hosts) == 0
                               ? json_pack("{sb}", "allow_internet_access", false)
                               : json_pack("{sO}", "allowOut", hosts);
    if (network)
        return policy_read(network, err);
    (void)error_no_memory(err);
    return NULL;
}

struct policy *policy_read_short(const char *net, struct error *err)
{
    /* Each of these would pass for a host's name. */
    static const char *const switches[] = {"off", "on", "false", "true", "no", "yes"};
    for (size_t i = 0; i < COUNT(switches); i++) {
        if (text_equal(net, switches[i])) {
            error_fill(err, ERROR_INVALID, "it must be none, all or a list of hosts, not %s", net);
            return NULL;
        }
    }
    if (text_equal(net, "all"))
        return policy_read(NULL, err);

    json_auto_t *hosts = json_array();
    for (const char *at = text_equal(net, "none") ? "" : net; *at; at += *at == ',') {
        size_t len = strcspn(at, ",");
        json_array_append_new(hosts, json_stringn(at, len));
        at += len;
    }
    return policy_allowing(hosts, err);
}

json_t *policy_write(const struct policy *policy)
{
    return json_deep_copy(policy->written);
}

json_t *policy_describe(const struct policy *policy)
{
    json_t *shown = policy_write(policy);
    json_object_del(json_object_get(shown, "egressProxy"), "password");
    if (policy->rules)
        json_object_set_new(shown, "rules", rules_describe(policy->rules));
    return shown;
}

static bool holds(const struct ranges *ranges, const struct address *address)
{
    for (size_t i = 0; address && i < ranges->count; i++)
        if (range_contains(&ranges->items[i], address) &&
            (ranges->items[i].bits >= 96 || !address_is_v4(address)))
            return true;
    return ranges->everything;
}

static bool lists_name(const struct policy *policy, const char *name)
{
    size_t i;
    const json_t *pattern;
    json_array_foreach (policy->domains, i, pattern)
        if (domain_matches(json_string_value(pattern), name, true))
            return true;
    return false;
}

enum verdict policy_judge(const struct policy *policy, const char *name,
                          const struct address *address)
{
    if (holds(&policy->allowed, address) || (!policy->closed && !holds(&policy->denied, address)))
        return VERDICT_ALLOWED;
    return name && lists_name(policy, name) ? VERDICT_BY_NAME : VERDICT_DENIED;
}

bool policy_allows_anywhere(const struct policy *policy, const char *name)
{
    return policy->allowed.everything || (!policy->closed && policy->denied.count == 0) ||
           lists_name(policy, name);
}

bool policy_allows_all(const struct policy *policy)
{
    return !policy->proxy.host &&
           (policy->allowed.everything || (!policy->closed && policy->denied.count == 0));
}

bool policy_needs_network(const struct policy *policy)
{
    return policy->allowed.count > 0 || json_array_size(policy->domains) > 0 || policy->rules ||
           policy->proxy.host;
}

const json_t *policy_rules(const struct policy *policy)
{
    return policy->rules;
}

struct socks policy_proxy(const struct policy *policy)
{
    return policy->proxy;
}
