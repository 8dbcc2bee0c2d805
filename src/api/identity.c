/* The server's own DID, to which UCAN clients address their tokens. It signs nothing, so the
 * document has no key. */
#include "api/services.h"
#include "auth/did.h"

static int describe(struct request *req, struct error *err)
{
    if (json_array_size(req->settings->ucan.trusted) == 0)
        return error_set(err, ERROR_NOT_FOUND, "UCAN is off until the operator sets ucan.trusted");
    return reply_json(req, 200,
                      json_pack("{s[s] ss}", "@context", "https://www.w3.org/ns/did/v1", "id",
                                did_of_server(req->settings->url).text));
}

static const struct route routes[] = {
    {"GET", "/.well-known/did.json", OPEN_TO_ALL, BY_ACCESS, describe},
    {0},
};

const struct service identity_service = {routes, refuse_plainly};
