#include "api/mcp/flights.h"

#include "base/lock.h"
#include "base/text.h"

#include <sys/socket.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, flight) flights = LIST_HEAD_INITIALIZER(flights);

void flight_begin(struct flight *flight, const struct mcp_exchange *exchange, const json_t *id)
{
    *flight = (struct flight){.exchange = exchange, .id = id};
    HOLD(&lock);
    LIST_INSERT_HEAD(&flights, flight, link);
}

void flight_end(struct flight *flight)
{
    HOLD(&lock);
    LIST_REMOVE(flight, link);
}

static const char *session_of(const struct mcp_exchange *exchange)
{
    const char *session = http_header(exchange->req->http, "Mcp-Session-Id");
    return session ? session : "";
}

/* Every wait of the call's watches its socket for just this. The reply can still be sent. */
void flights_cancel(const struct mcp_exchange *asker, const json_t *id)
{
    const struct selection *wanted = &asker->caller.selection;
    const struct flight *flight;
    if (!*session_of(asker))
        return; /* the id could be any client's, and one with no session cancels by hanging up */
    HOLD(&lock);
    LIST_FOREACH (flight, &flights, link) {
        const struct caller *caller = &flight->exchange->caller;
        if (caller->selection.tenant == wanted->tenant &&
            text_equal(caller->selection.key, wanted->key) &&
            text_equal(session_of(flight->exchange), session_of(asker)) &&
            json_equal(flight->id, id))
            shutdown(caller->socket, SHUT_RD);
    }
}
