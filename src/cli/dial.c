#include "cli/dial.h"

#include "base/clock.h"
#include "base/home.h"
#include "base/notice.h"
#include "cli/summon.h"
#include "client/call.h"

#define READY_PATIENCE_MINUTES 30
#define READY_POLL_MS 200

const char *dial_state_directory(const struct args *args)
{
    const char *given = args_text(args, "state");
    return given ? given : home_state_directory();
}

struct client *dial(const struct args *args, struct error *err)
{
    if (args_text(args, "state") && credentials_in_environment())
        notice("--state is not used while HUTCH_URL and HUTCH_API_KEY are set");
    struct credentials credentials;
    if (credentials_find(dial_state_directory(args), &credentials, err) < 0)
        return NULL;
    return client_open(&credentials, err);
}

static int wait_until_ready(struct client *client, struct error *err)
{
    const struct client_request health = {.method = "GET", .path = "/health", .keyless = true};
    int64_t deadline = clock_steady_ms() + READY_PATIENCE_MINUTES * INT64_C(60000);
    for (bool told = false;; told = true) {
        int status = client_begin(client, &health, err);
        if (status != 503) /* whatever else is wrong, the real request will say so better */
            return status < 0 ? -1 : 0;
        call_refused(client, status, err);
        if (clock_steady_ms() >= deadline)
            return error_wrap(err, "the server is not ready after %d minutes",
                              READY_PATIENCE_MINUTES);
        if (!told)
            notice("waiting for the server: %s", err->message);
        clock_sleep_ms(READY_POLL_MS);
    }
}

struct client *dial_when_ready(const struct args *args, struct error *err)
{
    auto_client struct client *client = dial(args, err);
    return client && wait_until_ready(client, err) == 0 ? TAKE(client) : NULL;
}

struct client *dial_or_summon(const struct args *args, struct error *err)
{
    return summon_server(dial_state_directory(args), err) < 0 ? NULL : dial_when_ready(args, err);
}
