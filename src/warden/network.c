#include "warden/network.h"

#include "warden/program.h"
#include "warden/record.h"

#include <fcntl.h>
#include <sched.h>

static int enter(int pidfd_or_namespace, struct error *err)
{
    return setns(pidfd_or_namespace, CLONE_NEWNET) < 0
               ? error_system(err, "entering the sandbox's network")
               : 0;
}

int network_start(int namespace, struct capture *capture, struct error *err)
{
    return enter(namespace, err) < 0 || capture_steer(err) < 0 ? -1 : capture_open(capture, err);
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
    if (guest < 0 || enter(guest, err) < 0 || capture_open(&capture, err) < 0)
        return -1;
    return capture_send(&capture, gateway->fd, err);
}

static int rehearse(const void *unused, struct error *err)
{
    struct capture capture;
    if (unshare(CLONE_NEWNET) < 0)
        return error_system(err, "making a network namespace");
    return capture_steer(err) < 0 ? -1 : capture_open(&capture, err);
}

/* The rehearsal's namespace is kept. The kernel patches its own code when the first such rules are
 * loaded and when the last go, which would otherwise slow each create on an idle server. */
int network_prepare(const struct warden *warden, struct error *err)
{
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
