#include "server/backup/envelope.h"

#include "base/file.h"

#define BUFFER_SIZE MIB
#define DAMAGED "the backup is damaged or cut short, or is not one of hutch's"

/* The magic number of a skippable frame, and the length of what follows. */
static const unsigned char trailer_head[] = {0x50, 0x2a, 0x4d, 0x18, 32, 0, 0, 0};

void envelope_free(struct envelope *envelope)
{
    envelope->fd = -1; /* libarchive would finish what it was writing */
    if (envelope->archive)
        archive_free(TAKE(envelope->archive));
    hasher_free(&envelope->hasher);
    free(TAKE(envelope->buffer));
}

static int begin(struct envelope *envelope, struct archive *archive, int fd, struct error *err)
{
    *envelope = (struct envelope){archive, fd, .buffer = malloc(BUFFER_SIZE)};
    return archive && envelope->buffer ? hasher_begin(&envelope->hasher, err)
                                       : error_no_memory(err);
}

static void make_trailer(struct envelope *envelope, unsigned char trailer[ENVELOPE_TRAILER])
{
    memcpy(trailer, trailer_head, sizeof trailer_head);
    const struct digest digest = hasher_end(&envelope->hasher);
    memcpy(trailer + sizeof trailer_head, digest.bytes, sizeof digest.bytes);
}

/* libarchive is told of no failure, since after one in a header it cannot free all its memory. */
static la_ssize_t put(struct archive *archive, void *context, const void *bytes, size_t len)
{
    struct envelope *envelope = context;
    if (envelope->fd < 0 || envelope->failure)
        return (la_ssize_t)len;
    hasher_add(&envelope->hasher, bytes, len);
    if (file_write_all(envelope->fd, bytes, len) < 0)
        envelope->failure = errno;
    return (la_ssize_t)len;
}

int envelope_write_failed(const struct envelope *envelope, struct error *err)
{
    const char *reason = archive_error_string(envelope->archive);
    if ((errno = envelope->failure))
        return error_system(err, "writing the backup");
    return error_set(err, ERROR_INTERNAL, "writing the backup: %s", reason ? reason : "it failed");
}

/* Names are bytes, in no encoding. */
int envelope_create(struct envelope *envelope, int fd, struct error *err)
{
    if (begin(envelope, archive_write_new(), fd, err) < 0)
        return -1;
    struct archive *archive = envelope->archive;
    if (archive_write_set_format_pax(archive) || archive_write_add_filter_zstd(archive) ||
        archive_write_set_options(
            archive, "hdrcharset=BINARY,xattrheader=LIBARCHIVE,zstd:compression-level=1") ||
        archive_write_set_bytes_per_block(archive, 0) ||
        archive_write_open(archive, envelope, NULL, put, NULL))
        return envelope_write_failed(envelope, err);
    return 0;
}

int envelope_seal(struct envelope *envelope, struct error *err)
{
    unsigned char trailer[ENVELOPE_TRAILER];
    if (archive_write_close(envelope->archive) != ARCHIVE_OK || envelope->failure)
        return envelope_write_failed(envelope, err);
    make_trailer(envelope, trailer);
    return file_write_all(envelope->fd, trailer, sizeof trailer) < 0
               ? error_system(err, "writing the backup")
               : 0;
}

static la_ssize_t get(struct archive *archive, void *context, const void **bytes)
{
    struct envelope *envelope = context;
    envelope->filled -= envelope->given;
    memmove(envelope->buffer, envelope->buffer + envelope->given, envelope->filled);
    envelope->given = 0;
    while (envelope->filled <= ENVELOPE_TRAILER) {
        ssize_t len =
            read(envelope->fd, envelope->buffer + envelope->filled, BUFFER_SIZE - envelope->filled);
        if (len < 0)
            envelope->failure = errno;
        if (len <= 0)
            return len;
        envelope->filled += (size_t)len;
    }
    envelope->given = envelope->filled - ENVELOPE_TRAILER;
    hasher_add(&envelope->hasher, envelope->buffer, envelope->given);
    *bytes = envelope->buffer;
    return (la_ssize_t)envelope->given;
}

int envelope_read_failed(const struct envelope *envelope, struct error *err)
{
    if ((errno = envelope->failure))
        return error_system(err, "reading the backup");
    const char *reason = archive_error_string(envelope->archive);
    return reason ? error_set(err, ERROR_INVALID, DAMAGED " (%s)", reason)
                  : error_set(err, ERROR_INVALID, DAMAGED);
}

int envelope_open(struct envelope *envelope, int fd, struct error *err)
{
    if (begin(envelope, archive_read_new(), fd, err) < 0)
        return -1;
    struct archive *archive = envelope->archive;
    if (archive_read_support_filter_zstd(archive) || archive_read_support_format_tar(archive) ||
        archive_read_open(archive, envelope, NULL, get, NULL))
        return envelope_read_failed(envelope, err);
    return 0;
}

static int check_trailer(struct envelope *envelope, struct error *err)
{
    unsigned char expected[ENVELOPE_TRAILER];
    for (const void *unread; get(NULL, envelope, &unread) > 0;)
        continue;
    make_trailer(envelope, expected);
    if (envelope->failure || envelope->filled != sizeof expected ||
        memcmp(envelope->buffer, expected, sizeof expected) != 0)
        return envelope_read_failed(envelope, err);
    return 0;
}

int envelope_next(struct envelope *envelope, struct archive_entry **entry, struct error *err)
{
    int status = archive_read_next_header(envelope->archive, entry);
    if (status == ARCHIVE_EOF)
        return check_trailer(envelope, err);
    return status == ARCHIVE_OK && archive_entry_pathname(*entry)
               ? 1
               : envelope_read_failed(envelope, err);
}
