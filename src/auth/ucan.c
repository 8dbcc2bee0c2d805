/* Searches a token's proofs, depth first, for a chain that holds. All that needs no key is checked
 * on the way down, so signatures and lookups are spent only on a chain that would do. */
#include "auth/ucan.h"

#include "auth/car.h"
#include "auth/delegation.h"
#include "base/text.h"
#include "http/json.h"

struct search {
    const struct ucan_policy *policy;
    const struct car *car;
    const char *ability;                     /* that the invocation claims */
    struct delegation chain[UCAN_MAX_CHAIN]; /* from the invocation towards the root */
    int steps;
    bool lookup_failed; /* which ends the search, as each further chain could wait as long */
};

static int check_signature(struct search *search, const struct delegation *delegation,
                           struct error *err)
{
    const struct ucan_policy *policy = search->policy;
    const char *issuer = delegation->issuer.text;
    struct did_keys keys;
    int found = text_after(issuer, "did:key:")
                    ? did_read_key(issuer, &keys, err)
                    : policy->resolve(issuer, &keys, policy->context, err);
    if (found == 0)
        return delegation_check_signature(delegation, &keys, err);
    search->lookup_failed = true;
    return error_wrap(err, "finding the keys of %s", issuer);
}

/* Starts at the end that is trusted. A link's signature covers both its audience and its proofs, so
 * in either direction each issuer has been vouched for before it is looked up. */
static int check_signatures(struct search *search, size_t root, struct error *err)
{
    const struct did *invoker = &search->chain[0].issuer;
    bool from_root = json_lists(search->policy->trusted, search->chain[root].issuer.text);
    if (!from_root && !json_lists(search->policy->trusted, invoker->text))
        return error_set(
            err, ERROR_UNAUTHENTICATED,
            "the operator's ucan.trusted has neither its root, %s, nor its invoker, %s",
            search->chain[root].issuer.text, invoker->text);
    for (size_t i = 0; i <= root; i++)
        if (check_signature(search, &search->chain[from_root ? root - i : i], err) < 0)
            return -1;
    return 0;
}

/* Reads the proof that `link` names into the chain, after the delegation that it is to support. */
static int add_proof(struct search *search, size_t at, const json_t *link, struct error *err)
{
    struct delegation *proof = &search->chain[at];
    const char *holder = search->chain[at - 1].issuer.text, *resource = search->policy->resource;
    if (delegation_read(car_follow(search->car, link), proof, err) < 0)
        return -1;
    if (!text_equal(proof->audience.text, holder))
        return error_set(err, ERROR_UNAUTHENTICATED, "%s offers a proof that was given to %s",
                         holder, proof->audience.text);
    if (!delegation_covers(proof, search->ability, resource))
        return error_set(err, ERROR_UNAUTHENTICATED, "%s has not granted %s on %s without caveats",
                         proof->issuer.text, search->ability, resource);
    return delegation_check_time(proof, search->policy->now_s, err);
}

/* Completes a chain that is good as far as `last`. Returns the place of its root, or fails as the
 * last proof that was tried did. */
static int find_root(struct search *search, size_t last, struct error *err)
{
    const json_t *proofs = search->chain[last].proofs;
    if (json_array_size(proofs) == 0)
        return check_signatures(search, last, err) < 0 ? -1 : (int)last;
    if (last + 1 == UCAN_MAX_CHAIN)
        return error_set(err, ERROR_UNAUTHENTICATED, "its chain has more than %d links",
                         UCAN_MAX_CHAIN);

    int root = -1;
    for (size_t i = 0; root < 0 && i < json_array_size(proofs) && !search->lookup_failed; i++) {
        if (++search->steps > UCAN_MAX_STEPS)
            return error_set(err, ERROR_UNAUTHENTICATED, "it has too many proofs to try");
        if (add_proof(search, last + 1, json_array_get(proofs, i), err) == 0)
            root = find_root(search, last + 1, err);
    }
    return root;
}

static int read_invocation(struct search *search, struct error *err)
{
    const struct ucan_policy *policy = search->policy;
    struct delegation *invocation = &search->chain[0];
    const json_t *link = json_object_get(car_root(search->car), "ucan@" UCAN_VERSION);
    if (!link)
        return error_set(err, ERROR_INVALID, "it is no archive of a UCAN of version " UCAN_VERSION);
    if (delegation_read(car_follow(search->car, link), invocation, err) < 0)
        return -1;
    if (!text_equal(invocation->audience.text, policy->audience))
        return error_set(err, ERROR_UNAUTHENTICATED, "it is addressed to %s, and this server is %s",
                         invocation->audience.text, policy->audience);

    /* To claim everything will do too, but then everything must be proven. */
    search->ability =
        delegation_claims(invocation, policy->ability, policy->resource) ? policy->ability : "*";
    if (!delegation_claims(invocation, search->ability, policy->resource))
        return error_set(err, ERROR_UNAUTHENTICATED, "it must invoke %s on %s", policy->ability,
                         policy->resource);
    return delegation_check_time(invocation, policy->now_s, err);
}

static int read_archive(const char *token, struct car *car, struct error *err)
{
    size_t len = strlen(token);
    auto_buf struct buf bytes = BUF(UCAN_MAX_LEN);
    if (len > UCAN_MAX_LEN)
        return error_set(err, ERROR_INVALID, "it is longer than %zu characters", UCAN_MAX_LEN);
    if (!text_decode_base64(&bytes, token, len))
        return error_set(err, ERROR_INVALID, "it is not base64");
    return car_read((struct span){bytes.data, bytes.len}, car, err);
}

int ucan_verify(const char *token, const struct ucan_policy *policy, struct ucan_caller *caller,
                struct error *err)
{
    auto_car struct car car = {0};
    struct search search = {.policy = policy, .car = &car};
    int root = read_archive(token, &car, err) < 0 || read_invocation(&search, err) < 0
                   ? -1
                   : find_root(&search, 0, err);
    if (root < 0) {
        err->kind = ERROR_UNAUTHENTICATED;
        return error_wrap(err, "the UCAN is refused");
    }
    caller->root = search.chain[root].issuer;
    caller->invoker = search.chain[0].issuer;
    caller->root_is_trusted = json_lists(policy->trusted, caller->root.text);
    return 0;
}
