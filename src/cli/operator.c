#include "cli/operator.h"

#include "base/notice.h"
#include "base/text.h"
#include "cli/dial.h"
#include "client/call.h"

static int explain(struct error *err)
{
    if (err->kind != ERROR_FORBIDDEN)
        return -1;
    return error_set(
        err, ERROR_FORBIDDEN,
        "only the operator's key can do this, and HUTCH_API_KEY holds another: run "
        "this after eval \"$(hutch env --operator)\", with sudo if the server is root's");
}

int operator_create(const struct args *args, const char *path, const json_t *body, json_t **reply,
                    struct error *err)
{
    auto_client struct client *client = dial(args, err);
    if (!client)
        return -1;
    if (call_json(client, "POST", path, body, reply, err) < 0)
        return explain(err);

    const char *name = args->operands[0], *tenant = call_text(*reply, "tenant");
    if (!args_text(args, "tenant") && *tenant && !text_equal(tenant, name))
        notice("there is a tenant called %s already, so this has a new one, %s. To share the "
               "first, give --tenant",
               name, tenant);
    return 0;
}

int operator_list(const struct args *args, const char *path, const struct column *columns,
                  struct error *err)
{
    auto_client struct client *client = dial(args, err);
    if (!client)
        return -1;
    json_auto_t *items = call_list(client, path, err);
    return items ? listing_print(args, columns, items, err) : explain(err);
}

int operator_act(const struct args *args, const char *method, const char *before, const char *after,
                 struct error *err)
{
    const struct named_route route = {method, before, args->operands[0], after};
    auto_client struct client *client = dial(args, err);
    if (!client)
        return -1;
    return call_named(client, route, NULL, err) < 0 ? explain(err) : 0;
}
