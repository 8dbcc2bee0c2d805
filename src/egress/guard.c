#include "egress/guard.h"

#include "base/text.h"
#include "http/json.h"
#include "store/tenants.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#define OPENINGS_MAX 256

static struct opening {
    struct range range;
    json_t *ports; /* arrays of strings, or NULL for all */
    json_t *tenants;
} openings[OPENINGS_MAX];
static size_t opening_count;

static int read_narrowing(json_t *entry, const char *name, json_t **list, struct error *err)
{
    if (member_strings(entry, name, JSON_ARRAY, list, err) < 0)
        return error_set(err, ERROR_INVALID, "%s must be a list, as in [a, b]", name);
    if (json_object_get(entry, name) && json_array_size(*list) == 0)
        return error_set(err, ERROR_INVALID, "%s is empty: leave it out to mean all", name);
    return 0;
}

int guard_open(json_t *entry, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (entry, key, value)
        if (!text_equal(key, "cidr") && !text_equal(key, "ports") && !text_equal(key, "tenants"))
            return error_set(err, ERROR_INVALID, "an entry has cidr, ports and tenants, not \"%s\"",
                             key);

    struct opening opening = {0};
    const char *range =
        json_string_value(json_is_object(entry) ? json_object_get(entry, "cidr") : entry);
    if (!range || !range_parse(range, &opening.range))
        return error_set(
            err, ERROR_INVALID,
            "\"%.100s\" is not an address or a range such as 10.1.0.0/16. An entry has "
            "no name, and takes ports as in {cidr: 10.0.0.5, ports: [5432]}",
            range ? range : "");
    if (read_narrowing(entry, "ports", &opening.ports, err) < 0 ||
        read_narrowing(entry, "tenants", &opening.tenants, err) < 0)
        return -1;

    size_t i;
    json_array_foreach (opening.ports, i, value)
        if (!text_to_int(json_string_value(value), 1, UINT16_MAX, &(int64_t){0}))
            return error_set(err, ERROR_INVALID, "a port is a number from 1 to 65535");
    if (opening_count == OPENINGS_MAX)
        return error_set(err, ERROR_INVALID, "there can be at most %d entries", OPENINGS_MAX);

    json_incref(opening.ports);
    json_incref(opening.tenants);
    openings[opening_count++] = opening;
    return 0;
}

void guard_warn_of_unknown_tenants(void)
{
    for (size_t i = 0; i < opening_count; i++)
        store_warn_of_unknown_tenants("network.allow_private", openings[i].tenants);
}

static bool opens(const struct opening *opening, int64_t tenant, const struct address *address,
                  int port)
{
    /* ::/0 holds the mapped form of every IPv4 address, and is not meant to. */
    if (!range_contains(&opening->range, address) ||
        (address_is_v4(address) && opening->range.bits < 96))
        return false;

    bool port_fits = !opening->ports || port == ANY_PORT, tenant_fits = !opening->tenants;
    size_t i;
    json_t *item;
    json_array_foreach (opening->ports, i, item)
        port_fits |= strtol(json_string_value(item), NULL, 10) == port;
    json_array_foreach (opening->tenants, i, item)
        tenant_fits |= store_tenant_is(tenant, json_string_value(item));
    return port_fits && tenant_fits;
}

/* The kernel is asked each time, since addresses come and go. Returns 1, 0, or -1 with errno. */
static int is_this_host(const struct address *address)
{
    _Alignas(struct nlmsghdr) char bytes[KIB] = {0};
    struct nlmsghdr *message = mnl_nlmsg_put_header(bytes);
    message->nlmsg_type = RTM_GETROUTE;
    message->nlmsg_flags = NLM_F_REQUEST;
    struct rtmsg *route = mnl_nlmsg_put_extra_header(message, sizeof *route);
    size_t size = address_is_v4(address) ? 4 : 16;
    route->rtm_family = size == 4 ? AF_INET : AF_INET6;
    route->rtm_dst_len = (uint8_t)(8 * size);
    mnl_attr_put(message, RTA_DST, size, address->bytes + 16 - size);

    auto_fd int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (netlink < 0 || send(netlink, bytes, message->nlmsg_len, 0) < 0 ||
        recv(netlink, bytes, sizeof bytes, MSG_DONTWAIT) < 0)
        return -1;
    return message->nlmsg_type == RTM_NEWROUTE && route->rtm_type != RTN_UNICAST;
}

int guard_check(int64_t tenant, const struct address *address, int port, struct error *err)
{
    for (size_t i = 0; i < opening_count; i++)
        if (opens(&openings[i], tenant, address, port))
            return 1;

    const char *use = address_special_use(address);
    int is_ours = use ? 0 : is_this_host(address);
    if (is_ours < 0)
        return error_system(err, "finding out whether the address is this host's");
    if (!use && !is_ours)
        return 0;
    return error_set(err, ERROR_FORBIDDEN,
                     "it is %s, which only the operator's network.allow_private opens",
                     use ? use : "an address of the host");
}
