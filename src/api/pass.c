#include "api/pass.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/text.h"
#include "base/thread.h"
#include "http/digest.h"

#define REVIEW_EVERY_MS 250

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, pass) in_use = LIST_HEAD_INITIALIZER(in_use);
static bool has_reviewer;

/* The hash is cut short, so it cannot be extended. */
static void derive(const char *id, const char *purpose, const char *secret, char *token)
{
    char text[256];
    text_format(text, sizeof text, "pass %s %s %s", purpose, id, secret);
    text_format(token, PASS_TOKEN_LEN + 1, "%s%.*s", id, PASS_TOKEN_LEN - PASS_ID_LEN,
                digest_of(text, strlen(text)).hex);
}

static struct pass compose(const char *id, const struct sandbox *box)
{
    struct pass pass = {0};
    text_format(pass.id, sizeof pass.id, "%.*s", PASS_ID_LEN, id);
    derive(pass.id, "access", sandbox_info(box)->token, pass.token);
    derive(pass.id, "traffic", sandbox_info(box)->token, pass.traffic_token);
    return pass;
}

int pass_draw(const struct key *key, const struct sandbox *box, struct pass *pass,
              struct error *err)
{
    char id[PASS_ID_LEN + 1];
    int drawn = store_draw_pass(sandbox_info(box)->id, key->id, id, err);
    if (drawn > 0)
        *pass = compose(id, box);
    return drawn;
}

bool pass_recognise(const struct sandbox *box, const char *token, const char *traffic_token,
                    struct pass *pass)
{
    const char *const given[] = {token, traffic_token};
    for (size_t i = 0; i < COUNT(given); i++) {
        if (!given[i] || strlen(given[i]) != PASS_TOKEN_LEN)
            continue;
        const struct pass claimed = compose(given[i], box);
        if (secret_equal(given[i], i == 0 ? claimed.token : claimed.traffic_token)) {
            *pass = claimed;
            return true;
        }
    }
    return false;
}

struct sandbox *pass_find_signer(const char *sandbox_id, const struct signed_url *url,
                                 struct pass *pass, struct error *err)
{
    json_auto_t *passes = store_list_passes(sandbox_id, err);
    if (!passes)
        return NULL;
    const char *id;
    json_t *its_sandbox;
    json_object_foreach (passes, id, its_sandbox) {
        auto_sandbox struct sandbox *box =
            sandbox_find_unchecked(json_string_value(its_sandbox), err);
        if (box && signature_matches(url, compose(id, box).token)) {
            *pass = compose(id, box);
            return TAKE(box);
        }
    }
    error_fill(err, ERROR_UNAUTHENTICATED, "invalid signature%s",
               sandbox_id ? "" : ", or its sandbox has ended");
    return NULL;
}

/* One that cannot be looked up is cut off too. */
void passes_review(void)
{
    HOLD(&lock);
    const struct pass *pass;
    LIST_FOREACH (pass, &in_use, link)
        if (store_check_pass(pass->id, &(struct error){0}) <= 0)
            shutdown(pass->socket, SHUT_RDWR);
}

static bool is_reviewer_needed(void)
{
    HOLD(&lock);
    return has_reviewer = !LIST_EMPTY(&in_use);
}

/* Asking again and again covers every way for one to lapse, whoever brings it about. */
static void *keep_reviewing(void *unused)
{
    do {
        clock_sleep_ms(REVIEW_EVERY_MS);
        passes_review();
    } while (is_reviewer_needed());
    return NULL;
}

/* Under the lock, so that no review comes between the looking and the listing. */
int pass_use(struct pass *pass, int socket, struct error *err)
{
    HOLD(&lock);
    int in_force = store_check_pass(pass->id, err);
    if (in_force == 0)
        return error_set(err, ERROR_FORBIDDEN,
                         "the grant to this sandbox has expired or been revoked: ask its owner for "
                         "another, and connect again");
    if (in_force < 0 || (!has_reviewer && thread_start(keep_reviewing, NULL, err) < 0))
        return -1;
    has_reviewer = pass->is_in_use = true;
    pass->socket = socket;
    LIST_INSERT_HEAD(&in_use, pass, link);
    return 0;
}

void pass_end_use(struct pass *pass)
{
    if (pass->is_in_use) {
        HOLD(&lock);
        LIST_REMOVE(pass, link);
        pass->is_in_use = false;
    }
}
