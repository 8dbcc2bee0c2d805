#include "guest/port.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "guest/listeners.h"

struct direction {
    int from, to;
    size_t start, end; /* of what is waiting in `bytes` */
    bool finished;
    char bytes[64 * KIB];
};

static int connect_to(const void *address, socklen_t len)
{
    auto_fd int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, address, len) < 0)
        return -1;
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd_take(&fd);
}

/* The last address is that of the sandbox's host name. */
static int dial(uint16_t port)
{
    struct sockaddr_in v4 = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr_in6 v6 = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = connect_to(&v4, sizeof v4);
    if (fd < 0)
        fd = connect_to(&v6, sizeof v6);
    v4.sin_addr.s_addr = htonl(0x7f000101);
    return fd < 0 ? connect_to(&v4, sizeof v4) : fd;
}

static void advance(struct direction *way)
{
    if (way->start == way->end && !way->finished) {
        ssize_t len = recv(way->from, way->bytes, sizeof way->bytes, MSG_DONTWAIT);
        way->finished = len == 0 || (len < 0 && errno != EAGAIN);
        way->start = 0;
        way->end = (size_t)MAX(len, 0);
        if (way->finished)
            shutdown(way->to, SHUT_WR);
    }
    if (way->start < way->end) {
        ssize_t len = send(way->to, way->bytes + way->start, way->end - way->start,
                           MSG_DONTWAIT | MSG_NOSIGNAL);
        way->start += (size_t)MAX(len, 0);
        /* A server may answer without reading all that it is sent. */
        if (len < 0 && errno != EAGAIN)
            *way = (struct direction){.from = way->from, .to = way->to, .finished = true};
    }
}

static struct pollfd next_event(const struct direction *way)
{
    if (way->start < way->end)
        return (struct pollfd){.fd = way->to, .events = POLLOUT};
    return (struct pollfd){.fd = way->finished ? -1 : way->from, .events = POLLIN};
}

int port_relay(struct job *job, struct error *err)
{
    int gateway = job->gateway->fd;
    uint16_t port = (uint16_t)frame_int(job->request, GUEST_PORT, 0);
    auto_fd int server = listeners_admit(port) ? dial(port) : -1;
    if (server < 0)
        return error_set(err, ERROR_NOT_FOUND, "nothing is listening on that port");

    /* The gateway speaks first, so that no byte of the server's is read as part of a frame. */
    frame_begin(&job->gateway->out, GUEST_STARTED);
    if (channel_flush(job->gateway, WAIT_FOREVER, err) < 0 ||
        io_wait(gateway, POLLIN, WAIT_FOREVER, err) < 0)
        return -1;

    static struct direction in, out;
    in.from = out.to = gateway;
    in.to = out.from = server;
    for (bool wanted = true; wanted && !(in.finished && out.finished);) {
        struct pollfd fds[] = {next_event(&in), next_event(&out), {.fd = gateway}};
        poll(fds, COUNT(fds), -1);
        advance(&in);
        advance(&out);
        wanted = !fds[2].revents;
    }
    channel_close(job->gateway);
    return 0;
}
