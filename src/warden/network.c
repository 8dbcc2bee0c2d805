#include "warden/network.h"

#include "warden/program.h"
#include "warden/record.h"
#include "warden/steering.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sched.h>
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
                                       .sin_port = htons(STEERING_PORT),
                                       .sin_addr = {htonl(CAPTURE_RESOLVER)}};
    return set(socket, IPPROTO_IP, IP_TRANSPARENT, true) &&
           bind(socket, (const struct sockaddr *)&target, sizeof target) == 0;
}

/* They last until the worker exits. */
static int open_sockets(struct capture *capture, struct error *err)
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

static int enter(int pidfd_or_namespace, struct error *err)
{
    return setns(pidfd_or_namespace, CLONE_NEWNET) < 0
               ? error_system(err, "entering the sandbox's network")
               : 0;
}

int network_start(int namespace, struct capture *capture, struct error *err)
{
    return enter(namespace, err) < 0 || steering_apply(err) < 0 ? -1 : open_sockets(capture, err);
}

int network_hand_over(const struct capture *capture, const struct channel *gateway,
                      struct error *err)
{
    for (size_t i = 0; i < CAPTURE_SOCKET_COUNT; i++)
        if (io_send_fd(gateway->fd, capture->sockets[i], 0) < 0)
            return error_system(err, "handing over the sandbox's way out");
    return 0;
}

int network_reopen(const struct warden *warden, const struct frame *request,
                   struct channel *gateway, struct error *err)
{
    const char *id = request_name(request, WARDEN_ID, err);
    auto_record struct record record = {.fd = -1};
    if (!id || record_open(warden, id, 0, &record, err) < 0)
        return -1;

    struct capture capture;
    auto_fd int guest = record_open_guest(&record, err);
    if (guest < 0 || enter(guest, err) < 0 || open_sockets(&capture, err) < 0)
        return -1;
    return network_hand_over(&capture, gateway, err);
}

static int rehearse(const void *unused, struct error *err)
{
    struct capture capture;
    if (unshare(CLONE_NEWNET) < 0)
        return error_system(err, "making a network namespace");
    return steering_apply(err) < 0 ? -1 : open_sockets(&capture, err);
}

/* The rehearsal's namespace is kept. The kernel patches its own code when the first such rules are
 * loaded and when the last go, which would otherwise slow each create on an idle server. */
int network_prepare(const struct warden *warden, struct error *err)
{
    if (steering_compose(err) < 0)
        return -1;
    if (warden->is_rootless) /* there would be no way back */
        return program_attempt(rehearse, NULL, 0, err);

    auto_fd int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (home < 0)
        return error_system(err, "opening the host's network namespace");

    int result = rehearse(NULL, err);
    if (setns(home, CLONE_NEWNET) < 0)
        abort(); /* templates would be built in the wrong network */
    return result;
}
