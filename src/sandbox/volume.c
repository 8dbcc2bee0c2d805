#include "sandbox/volume.h"

#include "base/lock.h"
#include "base/random.h"
#include "base/text.h"
#include "sandbox/admission.h"
#include "sandbox/mount.h"
#include "sandbox/persist.h"
#include "sandbox/shared.h"
#include "wire/warden.h"

#define MOUNT_PATH "/volume"
#define LINGER_MS 3000
#define LETTING_GO_MS 1000
#define LONGEST_USE_S (7 * 24 * 3600)

/* There is one for each volume that has a sandbox to serve it, or lately had. */
struct keeper {
    char volume[SANDBOX_ID_SIZE];
    int visitors; /* under the list's lock */
    int64_t left_ms;
    LIST_ENTRY(keeper) link;

    pthread_mutex_t lock; /* over the rest */
    struct sandbox *box;
    int users;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, keeper) keepers = LIST_HEAD_INITIALIZER(keepers);

int volume_create(int64_t tenant, const char *name, int64_t size_mb, struct volume *volume,
                  struct error *err)
{
    if (!name || !text_made_of(name, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-", NAME_MAX_LEN))
        return error_set(err, ERROR_INVALID,
                         "a volume's name is 1 to %d letters, digits, '_' and '-'", NAME_MAX_LEN);
    *volume = (struct volume){.tenant = tenant, .size_mb = size_mb};
    persist_make_id('v', volume->id);
    random_text(volume->token, 40, TEXT_LOWER TEXT_UPPER TEXT_DIGITS);
    text_format(volume->name, sizeof volume->name, "%s", name);

    struct grant grant;
    if (admission_request(&grant, NEED_DISK, SHARED_SPEC(tenant, size_mb), err) < 0)
        return -1;
    if (profile_at(0)->make_volume(volume->id, err) == 0 && store_add_volume(volume, err) == 0)
        return 0;
    admission_return(&grant);
    shared_remove_disk(volume->id);
    return -1;
}

static void forget(struct keeper *keeper)
{
    LIST_REMOVE(keeper, link);
    release_sandbox(&keeper->box);
    pthread_mutex_destroy(&keeper->lock);
    free(keeper);
}

static struct keeper *visit_keeper(const char *volume)
{
    HOLD(&lock);
    struct keeper *found = NULL;
    for (struct keeper *keeper = LIST_FIRST(&keepers), *next; keeper; keeper = next) {
        next = LIST_NEXT(keeper, link);
        if (text_equal(keeper->volume, volume))
            found = keeper;
        else if (keeper->visitors == 0 && clock_steady_ms() - keeper->left_ms > LINGER_MS)
            forget(keeper);
    }
    if (!found && (found = malloc(sizeof *found))) {
        *found = (struct keeper){.lock = PTHREAD_MUTEX_INITIALIZER};
        text_format(found->volume, sizeof found->volume, "%s", volume);
        LIST_INSERT_HEAD(&keepers, found, link);
    }
    if (found)
        found->visitors++;
    return found;
}

static void leave_keeper(struct keeper *keeper)
{
    HOLD(&lock);
    keeper->visitors--;
    keeper->left_ms = clock_steady_ms();
}

static struct sandbox *start_keeper(const struct volume *volume, struct error *err)
{
    json_auto_t *mounts = json_array();
    const struct mount mount = {MOUNT_PATH, volume->id, volume->name, .volume_mb = volume->size_mb};
    const struct sandbox_spec spec = {
        .tenant = volume->tenant,
        .role = ROLE_VOLUME,
        .template_name = "volume",
        .layer = BASE_LAYER,
        .limits = {.cpus = 2, .memory_mb = 512, .processes = 1024, .disk_mb = MIN_DISK_MB},
        .mounts = mounts,
        .lifetime_s = LONGEST_USE_S,
        .at_deadline = SANDBOX_ENDED,
    };
    return mounts_add(mounts, &mount, err) < 0 ? NULL : sandbox_create(&spec, err);
}

int volume_open(const struct volume *volume, struct wait wait, struct volume_access *access,
                struct error *err)
{
    struct keeper *keeper = access->keeper = visit_keeper(volume->id);
    if (!keeper)
        return error_no_memory(err);

    HOLD(&keeper->lock);
    if (!keeper->box || sandbox_set_deadline(
                            keeper->box, clock_now_ms() + (int64_t)LONGEST_USE_S * 1000, err) < 0) {
        release_sandbox(&keeper->box);
        if (!(keeper->box = start_keeper(volume, err)))
            return -1;
    }
    keeper->users++;
    access->op = OPERATION(sandbox_retain(keeper->box), NULL, wait);
    access->op.root = MOUNT_PATH;
    return 0;
}

void volume_close(struct volume_access *access)
{
    struct keeper *keeper = access->keeper;
    operation_close(&access->op);
    if (access->op.box) {
        struct error ended;
        HOLD(&keeper->lock);
        if (--keeper->users == 0 && keeper->box)
            (void)sandbox_set_deadline(keeper->box, clock_now_ms() + LINGER_MS, &ended);
        sandbox_release(access->op.box);
    }
    if (keeper)
        leave_keeper(keeper);
}

static bool is_in_use(struct keeper *keeper)
{
    HOLD(&keeper->lock);
    return keeper->users > 0;
}

static int retire(struct keeper *keeper, struct error *err)
{
    /* A request lets go only after its reply has left, and its client may be here sooner. */
    for (int64_t until = clock_steady_ms() + LETTING_GO_MS;
         is_in_use(keeper) && clock_steady_ms() < until;)
        clock_sleep_ms(2);

    HOLD(&keeper->lock);
    if (keeper->box && keeper->users == 0)
        (void)sandbox_kill(keeper->box, err);
    return shared_retire(keeper->volume, store_delete_volume, err);
}

int volume_delete(const struct volume *volume, struct error *err)
{
    struct keeper *keeper = visit_keeper(volume->id);
    if (!keeper)
        return error_no_memory(err);
    int deleted = retire(keeper, err);
    leave_keeper(keeper);

    if (deleted < 0)
        return error_wrap(err, "deleting the volume %s", volume->name);
    if (deleted == 0)
        return error_set(err, ERROR_NOT_FOUND, "the volume has been deleted");
    admission_refund(NEED_DISK, SHARED_SPEC(volume->tenant, volume->size_mb));
    return 0;
}

static int keep_last(const struct volume *volume, void *last, struct error *err)
{
    *(struct volume *)last = *volume;
    return 0;
}

int volume_delete_all(int64_t tenant, struct error *err)
{
    for (;;) {
        struct volume last = {0};
        if (store_each_volume(tenant, keep_last, &last, err) < 0)
            return -1;
        if (!last.id[0])
            return 0;
        if (volume_delete(&last, err) < 0 && err->kind != ERROR_NOT_FOUND)
            return -1;
    }
}

static int adopt(const struct volume *volume, void *ids, struct error *err)
{
    struct grant grant;
    admission_impose(&grant, NEED_DISK, SHARED_SPEC(volume->tenant, volume->size_mb));
    return json_object_set_new(ids, volume->id, json_true()) < 0 ? error_no_memory(err) : 0;
}

int volumes_adopt(json_t *ids, struct error *err)
{
    return store_each_volume(EVERY_TENANT, adopt, ids, err);
}
