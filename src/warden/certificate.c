#include "warden/certificate.h"

#include "base/file.h"

static int put_file(struct frame_writer answer, int tag, const char *path, struct error *err)
{
    char resolved[PATH_MAX]; /* renewals are often published by moving a link */
    auto_buf struct buf contents = BUF(256 * KIB);
    if (!realpath(path, resolved))
        return error_system(err, "opening %s", path);
    if (file_read(AT_FDCWD, resolved, &contents, err) < 0)
        return -1;
    frame_put(answer, tag, contents.data, contents.len);
    return 0;
}

int certificate_read(const struct warden *warden, const struct frame *request,
                     struct channel *gateway, struct error *err)
{
    struct frame_writer answer = frame_begin(&gateway->out, WARDEN_CERTIFICATE);
    if (put_file(answer, WARDEN_CHAIN, warden->tls_chain, err) == 0 &&
        put_file(answer, WARDEN_KEY, warden->tls_key, err) == 0)
        return 0;
    buf_clear(&gateway->out);
    return -1;
}
