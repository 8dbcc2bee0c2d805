/* A pass is what a grantee gets in place of a sandbox's own tokens. Each of its two is its id and a
 * hash of that with the sandbox's, so the store holds no secret for it. It is looked up at every
 * use, and a request that came with it is cut off when it lapses. */
#pragma once

#include <sys/queue.h>

#include "auth/signature.h"
#include "sandbox/sandbox.h"
#include "store/grants.h"

#define PASS_TOKEN_LEN (PASS_ID_LEN + 32)

/* Starts zeroed, and with no id is none. */
struct pass {
    char id[PASS_ID_LEN + 1];
    char token[PASS_TOKEN_LEN + 1];
    char traffic_token[PASS_TOKEN_LEN + 1];

    int socket;
    bool is_in_use;
    LIST_ENTRY(pass) link;
};

/* Returns 1, or 0 if no grant is for the key. */
int pass_draw(const struct key *key, const struct sandbox *box, struct pass *pass,
              struct error *err);

/* Whether either token, each of which may be NULL, is of a pass that was once drawn for it. */
bool pass_recognise(const struct sandbox *box, const char *token, const char *traffic_token,
                    struct pass *pass);

/* Finds the pass that signed a URL, and returns its sandbox. `sandbox_id` may be NULL. Fails with
 * ERROR_UNAUTHENTICATED if there is none. */
struct sandbox *pass_find_signer(const char *sandbox_id, const struct signed_url *url,
                                 struct pass *pass, struct error *err);

/* Fails with ERROR_FORBIDDEN if it has lapsed. End its use before the socket is closed. */
int pass_use(struct pass *pass, int socket, struct error *err);
void pass_end_use(struct pass *pass);

/* Cuts off at once those that have lapsed, which otherwise takes a moment. */
void passes_review(void);
