#include "guest/poller.h"

#include <string.h>

#include "base/clock.h"
#include "base/util.h"

/* Both are indexed by descriptor. */
static struct pollfd *slots;
static short *found;
static size_t slot_count;
static int64_t wake_at = NEVER;

static bool make_room(size_t count)
{
    struct pollfd *more_slots = reallocarray(slots, count, sizeof *slots);
    if (more_slots)
        slots = more_slots;
    short *more_found = more_slots ? reallocarray(found, count, sizeof *found) : NULL;
    if (!more_found)
        return false;

    found = more_found;
    for (; slot_count < count; slot_count++) {
        slots[slot_count] = (struct pollfd){.fd = -1};
        found[slot_count] = 0;
    }
    return true;
}

void poller_want(int fd, short events)
{
    if (fd < 0 || ((size_t)fd >= slot_count && !make_room((size_t)fd + 1)))
        return;
    slots[fd].fd = fd;
    slots[fd].events = (short)(slots[fd].events | events);
}

void poller_wake_at(int64_t deadline)
{
    wake_at = MIN(wake_at, deadline);
}

void poller_wait(void)
{
    if (poll(slots, slot_count, clock_poll_timeout(wake_at)) < 0)
        clock_sleep_ms(10);
    for (size_t fd = 0; fd < slot_count; fd++) {
        found[fd] = slots[fd].revents;
        slots[fd] = (struct pollfd){.fd = -1};
    }
    wake_at = NEVER;
}

short poller_found(int fd)
{
    return (short)(fd >= 0 && (size_t)fd < slot_count ? found[fd] : 0);
}
