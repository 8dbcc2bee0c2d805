#include "wire/capture.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stddef.h>

/* On what the gateway writes to the tap. Setting a mark takes a power that no sandbox has. */
#define MARK 1

#define LOAD_MARK BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_MARK))
#define IF_EQUAL(value, then_skip, else_skip)                                                      \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then_skip, else_skip)
#define KEEP BPF_STMT(BPF_RET | BPF_K, UINT32_MAX)
#define DROP BPF_STMT(BPF_RET | BPF_K, 0)

/* The tap sees whole IP packets, and keeps the sandbox's own SYNs to anywhere else. */
static struct sock_filter outbound_syns[] = {
    BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
    BPF_STMT(BPF_LD | BPF_B | BPF_IND, offsetof(struct tcphdr, th_flags)),
    BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK),
    IF_EQUAL(TH_SYN, 0, 7),
    LOAD_MARK,
    IF_EQUAL(MARK, 5, 0),
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct iphdr, daddr)),
    IF_EQUAL(CAPTURE_OWN_ADDRESS, 3, 0),
    BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 24),
    IF_EQUAL(IN_LOOPBACKNET, 1, 0),
    KEEP,
    DROP,
};

/* The listener sees TCP segments, and ignores a SYN that has not come through the tap. */
static struct sock_filter approved_syns[] = {
    BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct tcphdr, th_flags)),
    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 2),
    LOAD_MARK,
    IF_EQUAL(MARK, 0, 1),
    KEEP,
    DROP,
};

static bool set(int socket, int level, int option, int value)
{
    return setsockopt(socket, level, option, &value, sizeof value) == 0;
}

static bool attach(int socket, struct sock_filter *code, unsigned short len)
{
    const struct sock_fprog program = {len, code};
    return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

static bool bind_as_target(int socket)
{
    const struct sockaddr_in target = {.sin_family = AF_INET,
                                       .sin_port = htons(CAPTURE_PORT),
                                       .sin_addr = {htonl(CAPTURE_RESOLVER)}};
    return set(socket, IPPROTO_IP, IP_TRANSPARENT, true) &&
           bind(socket, (const struct sockaddr *)&target, sizeof target) == 0;
}

int capture_open(struct capture *capture, struct error *err)
{
    const int flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
    int tap = socket(AF_INET, SOCK_RAW | flags, IPPROTO_TCP);
    int listener = socket(AF_INET, SOCK_STREAM | flags, 0);
    int queries = socket(AF_INET, SOCK_DGRAM | flags, 0);
    *capture = (struct capture){
        {[CAPTURE_TAP] = tap, [CAPTURE_LISTENER] = listener, [CAPTURE_QUERIES] = queries}};

    bool ready = attach(tap, outbound_syns, COUNT(outbound_syns)) &&
                 set(tap, IPPROTO_IP, IP_HDRINCL, true) && set(tap, SOL_SOCKET, SO_MARK, MARK) &&
                 attach(listener, approved_syns, COUNT(approved_syns)) &&
                 set(listener, SOL_SOCKET, SO_REUSEADDR, true) && bind_as_target(listener) &&
                 listen(listener, SOMAXCONN) == 0 &&
                 set(queries, IPPROTO_IP, IP_RECVORIGDSTADDR, true) && bind_as_target(queries);
    return ready ? 0 : error_system(err, "opening the sandbox's way out");
}

int capture_send(const struct capture *capture, int socket, struct error *err)
{
    for (size_t i = 0; i < CAPTURE_SOCKET_COUNT; i++)
        if (io_send_fd(socket, capture->sockets[i], 0) < 0)
            return error_system(err, "handing over the sandbox's way out");
    return 0;
}

int capture_receive(struct capture *capture, int socket, struct wait wait, struct error *err)
{
    for (size_t i = 0; i < CAPTURE_SOCKET_COUNT; i++) {
        if (io_wait(socket, POLLIN, wait, err) < 0)
            return -1;
        if (i == 0 && !io_has_fd(socket))
            break;
        if ((capture->sockets[i] = io_receive_fd(socket)) < 0)
            return error_set(err, ERROR_UNAVAILABLE, "the server is out of descriptors");
    }
    return 0;
}
