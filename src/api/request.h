/* What a handler is given, and the tables that lead to it. */
#pragma once

#include "api/api.h"
#include "api/pass.h"
#include "auth/pairs.h"
#include "auth/rights.h"
#include "auth/ucan.h"
#include "base/ration.h"
#include "http/json.h"
#include "http/query.h"
#include "sandbox/tether.h"
#include "store/volumes.h"
#include "template/upload.h"
#include "tools/artifacts.h"

#define JSON_BODY_MAX MIB

enum access {
    OPEN_TO_ALL,
    NEEDS_KEY,
    NEEDS_OPERATOR,
    NEEDS_PAIR, /* a signature, which covers the body: so that has been read */

    /* From here on, a request may last. */
    NEEDS_KEY_AND_TIME,
    NEEDS_AGENT, /* a key or, where the operator trusts any, a UCAN */
    NEEDS_ARTIFACT_LINK,
    NEEDS_VOLUME_TOKEN, /* of the route's {volume} */
    NEEDS_UPLOAD_LINK,  /* the route's {link} */

    /* These name a sandbox, by a routing header or the host. */
    NEEDS_SANDBOX_ID,
    NEEDS_TOKEN,
    NEEDS_TOKEN_OR_SIGNATURE,
    NEEDS_TRAFFIC_TOKEN_IF_PRIVATE,
};

struct request {
    struct source held_body; /* the body, for a reader that keeps it in memory */
    struct http_exchange *http;
    const struct api_settings *settings;
    char *segments[8]; /* of the path, decoded */
    size_t segment_count;
    struct query query;
    const struct route *route;
    char id[48];
    int64_t began_us;
    char made[SANDBOX_ID_SIZE]; /* the sandbox that it created, for the log */

    /* Where it is going, if to a sandbox. */
    const char *sandbox_id;
    int64_t port;
    bool by_host;
    char host_label[64];
    bool answers_cors; /* rather than a server in the sandbox */

    /* Who is asking: with a key, with a pair or for one sandbox, as the route's access says. */
    int64_t tenant;
    struct key key;
    bool is_visit; /* by the operator's key, to the tenant that its Hutch-Tenant names */
    struct pair pair;
    struct volume volume;
    struct upload upload;
    struct artifact artifact;
    char root_did[DID_SIZE]; /* these two are empty unless it came with a UCAN */
    char invoker_did[DID_SIZE];
    struct sandbox *box;
    struct pass pass; /* if it has only a grant to that sandbox, or to the next */

    /* Where the route's right is on a sandbox: the one that its {id} names. */
    struct sandbox *subject;
    bool controls_subject;

    json_t *body;         /* once it has been read */
    struct tether tether; /* on the client, during a stream from the sandbox */

    struct share thread;
    struct share visit;
    struct share process;
    struct share memory;
    size_t charged;
};

/* A handler that fails leaves the reply to the service. */
struct route {
    const char *method;
    const char *pattern; /* in which {name} matches any one segment */
    enum access access;
    enum right right; /* that a key must have, if its access takes any key */
    int (*handle)(struct request *req, struct error *err);
};

struct service {
    const struct route *routes; /* to the first that is empty */

    /* Puts an error in the protocol's own form, even if the reply has been begun. */
    void (*refuse)(struct request *req, const struct error *err);
};

/* The segment that the route's {name} matched. */
const char *request_param(const struct request *req, const char *name);

/* The sandbox that the route's {id} names: its subject, or else one of the tenant's. */
struct sandbox *request_sandbox(const struct request *req, struct error *err);

/* Fails unless the key may lend the host's folders to a sandbox. */
int request_check_may_mount(const struct request *req, struct error *err);

/* A value from the query, or NULL if it is absent or empty. */
const char *request_query(const struct request *req, const char *name);

/* Reads the body, a JSON object, into req->body. An empty body counts as {}. */
int request_read_json(struct request *req, size_t max_len, struct error *err);

/* A number from the query. If it is absent or empty, `*value` is left as it was. */
int request_query_int(const struct request *req, const char *name, int64_t min, int64_t max,
                      int64_t *value, struct error *err);

/* These yield 0, to be returned. The second releases the value. */
int reply_empty(struct request *req, int status);
int reply_json(struct request *req, int status, json_t *value);

/* For JSON that is in the reply's body already. */
int reply_written(struct request *req, int status);

/* Writes an array that may be long straight into the reply: begin it, add items, then reply. */
void reply_begin_array(struct request *req, const char *member);
int reply_add_item(struct request *req, json_t *item, struct error *err);
int reply_end_array(struct request *req, int status);

int status_for(const struct error *err);

/* Errors as {"code": STATUS, "message": "..."}. */
void refuse_plainly(struct request *req, const struct error *err);
