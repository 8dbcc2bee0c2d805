#include "sandbox/image.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/text.h"
#include "sandbox/lifecycle.h"
#include "sandbox/persist.h"
#include "sandbox/shared.h"

#include "store/tenants.h"

#define CACHED_FOR_MS ((int64_t)7 * 24 * 3600 * 1000)
#define CACHED_MAX 100

void image_free(struct image *image)
{
    json_decref(TAKE(image->config));
}

/* As with sandboxes, a disk is made before its row and removed after it. */
static int copy_and_record(struct sandbox *box, const struct image_row *row,
                           const struct image_claim *claim, const json_t *config, struct error *err)
{
    auto_free char *text = json_dumps(config, JSON_COMPACT);
    if (!text)
        return error_no_memory(err);

    HOLD(&box->changing);
    if (lifecycle_check_running(box, err) < 0 || store_check_tenant(row->tenant, err) < 0)
        return -1;
    if (box->profile->copy(box->info.id, row->id, true, err) == 0 &&
        store_add_image(row, claim, text, err) == 0)
        return 0;
    lifecycle_mend_source(box);
    shared_remove_disk(row->id);
    return -1;
}

int image_save(struct sandbox *box, const struct image_claim *claim, struct image *image,
               struct error *err)
{
    char id[SANDBOX_ID_SIZE];
    persist_make_id('m', id);
    struct usage usage;
    if (box->profile->measure(box->info.id, &usage, err) < 0)
        return -1;

    struct grant grant;
    const struct image_row row = {id, box->info.spec.tenant, usage.disk_bytes / (int64_t)MIB + 1};
    if (box->profile->disk_needs_watching && row.size_mb > box->info.spec.limits.disk_mb)
        return error_set(err, ERROR_INVALID, "the template is larger than its limit on disk");
    if (admission_request(&grant, NEED_DISK, SHARED_SPEC(row.tenant, row.size_mb), err) < 0)
        return -1;
    if (copy_and_record(box, &row, claim, image->config, err) < 0) {
        admission_return(&grant);
        return -1;
    }
    memcpy(image->id, id, sizeof id);
    return 0;
}

int image_find(int64_t tenant, const char *id, const struct image_claim *claim, struct image *image,
               struct error *err)
{
    auto_buf struct buf found_id = BUF(SANDBOX_ID_SIZE), config = BUF(SEALED_MAX);
    int found = store_find_image(tenant, id, claim, &found_id, &config, err);
    if (found <= 0)
        return found;
    image_free(image);
    text_format(image->id, sizeof image->id, "%s", buf_str(&found_id));
    image->config = json_loads(buf_str(&config), 0, NULL);
    return image->config ? 1 : error_no_memory(err);
}

bool image_would_fit(int64_t tenant, int64_t size_mb)
{
    struct grant grant;
    struct error over_a_cap;
    if (admission_request(&grant, NEED_DISK, SHARED_SPEC(tenant, size_mb), &over_a_cap) < 0)
        return false;
    admission_return(&grant);
    return true;
}

static int list_spare(const struct image_row *row, void *list, struct error *err)
{
    return json_array_append_new(list, json_pack("[sII]", row->id, row->tenant, row->size_mb)) < 0
               ? error_no_memory(err)
               : 0;
}

int images_sweep(int64_t tenant, bool cache_too, struct error *err)
{
    json_auto_t *spare = json_array();
    if (store_each_spare_image(tenant, clock_now_ms() - CACHED_FOR_MS, cache_too ? 0 : CACHED_MAX,
                               list_spare, spare, err) < 0)
        return -1;

    size_t i;
    json_t *entry;
    json_array_foreach (spare, i, entry) {
        struct image_row row;
        json_unpack(entry, "[sII]", &row.id, &row.tenant, &row.size_mb);
        int deleted = shared_retire(row.id, store_delete_image, err);
        if (deleted < 0 && err->kind != ERROR_EXISTS)
            return -1;
        if (deleted > 0)
            admission_refund(NEED_DISK, SHARED_SPEC(row.tenant, row.size_mb));
    }
    return 0;
}

static int adopt(const struct image_row *row, void *ids, struct error *err)
{
    struct grant grant;
    admission_impose(&grant, NEED_DISK, SHARED_SPEC(row->tenant, row->size_mb));
    return json_object_set_new(ids, row->id, json_true()) < 0 ? error_no_memory(err) : 0;
}

int images_adopt(json_t *ids, struct error *err)
{
    return store_each_image(adopt, ids, err);
}
