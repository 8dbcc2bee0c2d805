#include "egress/pump.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#define BUFFER_SIZE (256 * KIB)

struct direction {
    int from, to;
    size_t start, end; /* of what is waiting in `bytes` */
    bool finished;
    bool closed; /* and `to` has been told */
    bool broken;
    char *bytes;
};

/* Returns whether it got anywhere. */
static bool advance(struct direction *way)
{
    bool moved = false;
    if (way->start == way->end && !way->finished) {
        ssize_t len = recv(way->from, way->bytes, BUFFER_SIZE, MSG_DONTWAIT);
        way->broken = len < 0 && errno != EAGAIN;
        way->finished = len == 0;
        way->start = 0;
        way->end = (size_t)MAX(len, 0);
    }
    if (way->start < way->end) {
        ssize_t len = send(way->to, way->bytes + way->start, way->end - way->start,
                           MSG_DONTWAIT | MSG_NOSIGNAL);
        way->broken = len < 0 && errno != EAGAIN;
        way->start += (size_t)MAX(len, 0);
        moved = len > 0;
    }
    return moved;
}

static short wanted(const struct direction *out, const struct direction *in)
{
    return (short)((out->start == out->end && !out->finished ? POLLIN : 0) |
                   (in->start < in->end ? POLLOUT : 0));
}

/* What an end sent before it was reset still goes on, as far as it will without a wait. */
static int give_up(struct direction *ways, struct error *err)
{
    for (size_t i = 0; i < 2; i++)
        while (!ways[i].broken && advance(&ways[i]))
            continue;
    return error_set(err, ERROR_CLOSED, "the connection was reset");
}

int pump(int a, int b, struct error *err)
{
    auto_free char *bytes = malloc(2 * BUFFER_SIZE);
    if (!bytes)
        return error_no_memory(err);
    struct direction ways[] = {{a, b, .bytes = bytes}, {b, a, .bytes = bytes + BUFFER_SIZE}};

    while (!ways[0].finished || !ways[1].finished) {
        /* An end that has closed both ways is always ready, and has nothing more to say. */
        struct pollfd ends[2];
        for (size_t i = 0; i < 2; i++) {
            short events = wanted(&ways[i], &ways[!i]);
            ends[i] = (struct pollfd){events || !ways[!i].finished ? ways[i].from : -1, events, 0};
        }
        if (poll(ends, COUNT(ends), -1) < 0)
            continue;

        for (size_t i = 0; i < 2; i++)
            if (ends[i].revents & (POLLIN | POLLHUP) || ends[!i].revents & POLLOUT)
                advance(&ways[i]);
        bool hung_up = (ends[0].revents & POLLHUP && !ways[1].finished) ||
                       (ends[1].revents & POLLHUP && !ways[0].finished);
        if (hung_up || ways[0].broken || ways[1].broken ||
            (ends[0].revents | ends[1].revents) & POLLERR)
            return give_up(ways, err);

        /* Only now, since a socket whose reset a send has reported reads as if it had ended. */
        for (size_t i = 0; i < 2; i++) {
            if (ways[i].finished && !ways[i].closed)
                shutdown(ways[i].to, SHUT_WR);
            ways[i].closed = ways[i].finished;
        }
    }
    return 0;
}
