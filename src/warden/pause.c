#include "warden/pause.h"

#include "warden/disk.h"
#include "warden/freezer.h"
#include "warden/pool.h"

static int open_running(const struct warden *warden, const struct frame *request,
                        struct record *record, struct error *err)
{
    const char *id = request_name(request, WARDEN_ID, err);
    if (!id || record_open(warden, id, 0, record, err) < 0)
        return -1;
    auto_fd int guest = record_open_guest(record, err);
    return guest < 0 ? -1 : 0;
}

int pause_freeze(const struct warden *warden, const struct frame *request, struct channel *gateway,
                 struct error *err)
{
    auto_record struct record record = {.fd = -1};
    if (open_running(warden, request, &record, err) < 0 || freezer_freeze(&record, err) < 0)
        return -1;
    if (pool_sync(err) == 0)
        return 0;
    struct error ignored;
    (void)freezer_thaw(&record, &ignored);
    return -1;
}

int pause_thaw(const struct warden *warden, const struct frame *request, struct channel *gateway,
               struct error *err)
{
    auto_record struct record record = {.fd = -1};
    return open_running(warden, request, &record, err) < 0 ? -1 : freezer_thaw(&record, err);
}

/* A snapshot takes what has been flushed, so only a source that is still gives one moment's
 * files. */
int pause_and_copy(const struct warden *warden, const struct frame *request,
                   struct channel *gateway, struct error *err)
{
    const char *source = request_name(request, WARDEN_ID, err);
    const char *target = request_name(request, WARDEN_TARGET, err);
    if (!source || !target || pool_check_room(warden, err) < 0)
        return -1;

    auto_record struct record record = {.fd = -1};
    bool running = open_running(warden, request, &record, err) == 0;
    if (!running && err->kind != ERROR_NOT_FOUND)
        return -1;
    bool moving = running && !freezer_is_frozen(&record);
    if (moving && freezer_freeze(&record, err) < 0)
        return -1;

    int result = disk_copy(warden, source, target, err);
    if (moving && freezer_thaw(&record, err) < 0)
        return -1;
    return result == 0 && frame_int(request, WARDEN_DURABLY, false) ? pool_sync(err) : result;
}
