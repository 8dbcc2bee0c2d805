#include "server/backup/manifest.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "server/backup/job.h"
#include "server/backup/pack.h"
#include "store/store.h"

#define MANIFEST_MAX (64 * KIB)
#define SIZE_MAX_MB ((int64_t)1 << 40)

int backup_manifest_write(struct envelope *envelope, const struct backup_manifest *manifest,
                          struct error *err)
{
    struct utsname host;
    uname(&host);
    json_auto_t *object =
        json_pack("{si ss sI sI ss sb sI sI sI}", "format", BACKUP_FORMAT, "release", HUTCH_VERSION,
                  "schema", store_schema_version(), "created_ms", clock_now_ms(), "architecture",
                  host.machine, "rootless", manifest->is_rootless, "data_mb", manifest->data_mb,
                  "disks_mb", manifest->disks_mb, "layers_mb", manifest->layers_mb);
    auto_free char *text = json_dumps(object, JSON_INDENT(2));
    return text ? pack_text(envelope, text, BACKUP_MANIFEST, err) : error_no_memory(err);
}

static json_t *load(struct envelope *envelope)
{
    static char text[MANIFEST_MAX];
    struct archive_entry *entry;
    if (envelope_next(envelope, &entry, &(struct error){0}) < 1 ||
        !text_equal(archive_entry_pathname(entry), BACKUP_MANIFEST))
        return NULL;
    la_ssize_t len = archive_read_data(envelope->archive, text, sizeof text);
    return len < 0 ? NULL : json_loadb(text, (size_t)len, 0, NULL);
}

static bool is_size(int64_t mb)
{
    return mb >= 0 && mb <= SIZE_MAX_MB;
}

int backup_manifest_read(struct envelope *envelope, struct backup_manifest *manifest,
                         struct error *err)
{
    json_auto_t *object = load(envelope);
    json_int_t format, schema;
    const char *release, *architecture;
    int is_rootless;
    if (json_unpack(object, "{sI ss sI}", "format", &format, "release", &release, "schema",
                    &schema) < 0)
        return envelope_read_failed(envelope, err);
    if (format > BACKUP_FORMAT || schema > store_schema_version())
        return error_set(err, ERROR_UNSUPPORTED,
                         "the backup was made by a newer hutch (%.40s): upgrade this one", release);
    if (json_unpack(object, "{ss sb sI sI sI}", "architecture", &architecture, "rootless",
                    &is_rootless, "data_mb", &manifest->data_mb, "disks_mb", &manifest->disks_mb,
                    "layers_mb", &manifest->layers_mb) < 0 ||
        !is_size(manifest->data_mb) || !is_size(manifest->disks_mb) ||
        !is_size(manifest->layers_mb))
        return envelope_read_failed(envelope, err);
    manifest->is_rootless = is_rootless;

    struct utsname host;
    uname(&host);
    if (!text_equal(architecture, host.machine))
        return error_set(err, ERROR_UNSUPPORTED,
                         "the backup's programs are for %.40s, and this machine is %s",
                         architecture, host.machine);
    return 0;
}
