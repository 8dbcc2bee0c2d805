/* The door is the guest's parent, so that its relays are not counted among the workload's
 * processes. Anything in the sandbox can reach its port, so only the token lets a caller in. */
#include "guest/door.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/io.h"
#include "wire/door.h"

#define HANDSHAKE_S 20
#define TOKEN_LEN 64
#define ACCEPT_LEN 28

static const struct sockaddr_un inner = {AF_UNIX, DOOR_FOLDER "/socket"};
static char token[TOKEN_LEN + 1], proof[TOKEN_LEN + 1];

static _Noreturn void fail(const char *doing, int status)
{
    fprintf(stderr, "hutch-guest: %s: %s\n", doing, strerror(errno));
    _exit(status);
}

static int listen_at(const void *address, socklen_t len)
{
    auto_fd int fd = socket(((const struct sockaddr *)address)->sa_family,
                            SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address, len) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return fd_take(&fd);
}

/* The value of a header, if it has this length. `start` is a line break, its name and a colon. */
static const char *find_header(const char *head, const char *start, size_t len)
{
    const char *at = strcasestr(head, start);
    if (at) {
        at += strlen(start);
        at += strspn(at, " \t");
    }
    return at && strcspn(at, " \t\r\n") == len ? at : NULL;
}

static bool has_token(const char *head)
{
    const char *given = find_header(head, "\n" DOOR_TOKEN_HEADER ":", TOKEN_LEN);
    int difference = !given;
    for (size_t i = 0; given && i < TOKEN_LEN; i++)
        difference |= given[i] ^ token[i];
    return !difference;
}

static ssize_t read_some(struct websocket *socket, char *out, size_t size)
{
    ssize_t len = recv(socket->fd, out, size, MSG_DONTWAIT);
    return len > 0 ? len : len < 0 && errno == EAGAIN ? 0 : -1;
}

static ssize_t write_some(struct websocket *socket, struct span bytes)
{
    ssize_t len = send(socket->fd, bytes.bytes, bytes.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    return len < 0 && errno == EAGAIN ? 0 : len;
}

/* A client sends no frame before it is answered, so nothing follows the head. */
static void admit(int caller)
{
    static char head[16 * KIB];
    alarm(HANDSHAKE_S);
    for (size_t held = 0; !strstr(head, "\r\n\r\n");) {
        ssize_t len = read(caller, head + held, sizeof head - 1 - held);
        if (len <= 0)
            return;
        held += (size_t)len;
    }
    const char *accept = find_header(head, "\n" DOOR_ACCEPT_HEADER ":", ACCEPT_LEN);
    if (!accept || !has_token(head)) {
        dprintf(caller, "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        return;
    }

    auto_fd int guest = socket(AF_UNIX, SOCK_STREAM, 0);
    if (guest < 0 || connect(guest, (const struct sockaddr *)&inner, sizeof inner) < 0)
        return;
    io_tune_tcp(caller);
    dprintf(caller,
            "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            "Sec-WebSocket-Accept: %.*s\r\n" DOOR_PROOF_HEADER ": %s\r\n\r\n",
            ACCEPT_LEN, accept, proof);
    alarm(0);
    prctl(PR_SET_PDEATHSIG, 0);
    door_relay(&(struct websocket){caller, false, NEVER, .read = read_some, .write = write_some},
               guest);
}

/* The port closes when the guest has gone, which is how the gateway knows to start another. */
static _Noreturn void keep(int port, int guest_alive)
{
    prctl(PR_SET_NAME, "hutch-door");
    signal(SIGCHLD, SIG_IGN);
    const pid_t door = getpid();
    for (;;) {
        struct pollfd fds[] = {{port, POLLIN, 0}, {guest_alive, POLLIN, 0}};
        if (poll(fds, COUNT(fds), -1) > 0 && fds[1].revents)
            _exit(0);
        auto_fd int caller = accept(port, NULL, NULL);
        if (caller < 0 && errno != EAGAIN) /* out of descriptors or memory: do not spin */
            clock_sleep_ms(10);
        if (caller >= 0 && fork() == 0) {
            close(port);
            /* Whoever has the port next is sent our token, which must by then open nothing. */
            if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == door)
                admit(caller);
            _exit(0);
        }
    }
}

static void go_into_background(void)
{
    auto_fd int null = open("/dev/null", O_RDWR);
    pid_t pid = null < 0 || chdir("/") < 0 ? -1 : fork();
    if (pid < 0)
        fail("going into the background", 1);
    if (pid > 0)
        _exit(0);
    setsid();
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
}

static void read_secret(const char *variable, char *out)
{
    const char *given = getenv(variable);
    errno = EINVAL;
    if (!given || strlen(given) != TOKEN_LEN)
        fail(variable, 1);
    memcpy(out, given, TOKEN_LEN);
}

int door_open(void)
{
    read_secret(DOOR_TOKEN_VARIABLE, token);
    read_secret(DOOR_PROOF_VARIABLE, proof);
    clearenv();
    io_close_others(NULL, 0);

    /* The port comes first, so that a second door leaves the first one's socket alone. */
    const struct sockaddr_in outer = {.sin_family = AF_INET, .sin_port = htons(DOOR_PORT)};
    int port = listen_at(&outer, sizeof outer), alive[2];
    if (port < 0)
        fail("listening on its port", errno == EADDRINUSE ? DOOR_EXIT_PORT_TAKEN : 1);
    unlink(inner.sun_path);
    umask(077);
    int listener = listen_at(&inner, sizeof inner);
    if (listener < 0 || pipe2(alive, O_CLOEXEC) < 0)
        fail("making its socket", 1);

    go_into_background();
    if (fork() != 0) {
        close(listener);
        close(alive[1]);
        keep(port, alive[0]);
    }
    close(port);
    close(alive[0]);
    prctl(PR_SET_PDEATHSIG, SIGTERM); /* nothing could reach it again */
    return listener;
}
