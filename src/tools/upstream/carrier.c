#include "tools/upstream/carrier.h"

#include "base/text.h"
#include "http/json.h"

#define RPC_NO_SUCH_METHOD (-32601)

/* hutch declares no capabilities: it has no model to sample and no user to ask. */
json_t *carrier_hear(struct carrier *carrier, const json_t *message)
{
    const char *method = member_text(message, "method");
    json_t *id = json_object_get(message, "id");
    if (text_equal(method, "notifications/tools/list_changed"))
        carrier->tools_changed = true;
    if (!json_is_string(id) && !json_is_number(id))
        return NULL;
    return text_equal(method, "ping")
               ? json_pack("{ss sO s{}}", "jsonrpc", "2.0", "id", id, "result")
               : json_pack("{ss sO s{si ss}}", "jsonrpc", "2.0", "id", id, "error", "code",
                           RPC_NO_SUCH_METHOD, "message", "Method not found");
}

int carrier_unreadable(struct error *err)
{
    return error_set(err, ERROR_INVALID,
                     "it sent something other than a JSON object of up to %d values, nested up to "
                     "%d deep",
                     JSON_MAX_VALUES, JSON_MAX_DEPTH);
}

int carrier_charge(const struct exchange *exchange, size_t bytes, struct error *err)
{
    const struct allowance *allowance = &exchange->allowance;
    return allowance->reserve ? allowance->reserve(allowance->context, bytes, err) : 0;
}
