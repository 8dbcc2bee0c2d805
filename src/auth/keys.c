#include "auth/keys.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/random.h"
#include "base/text.h"
#include "http/digest.h"

#define PREFIX "e2b_" /* older SDKs insist on it, and on hex after it */
#define ID_LEN 12

/* A key's id is the start of its hash, so looking it up reveals nothing of any secret. */
static void identify(const char *secret, struct key *key)
{
    struct digest digest = digest_of(secret, strlen(secret));
    text_format(key->hash, sizeof key->hash, "%s", digest.hex);
    text_format(key->id, sizeof key->id, "%.*s", ID_LEN, digest.hex);
}

static void mint(const char *name, const char *tenant_name, int64_t expires_ms, struct key *key,
                 struct key_secret *secret)
{
    *secret = (struct key_secret){PREFIX};
    random_text(secret->text + strlen(PREFIX), sizeof secret->text - sizeof PREFIX,
                TEXT_DIGITS "abcdef");
    *key =
        (struct key){.created_ms = clock_now_ms(), .expires_ms = expires_ms, .rights = EVERY_RIGHT};
    identify(secret->text, key);
    text_format(key->name, sizeof key->name, "%s", name);
    text_format(key->tenant_name, sizeof key->tenant_name, "%s", tenant_name);
}

static int check_name(const char *name, size_t max_len, const char *what, struct error *err)
{
    if (name && !strchr(".-", name[0]) &&
        text_made_of(name, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "._@-", max_len))
        return 0;
    return error_set(
        err, ERROR_INVALID,
        "a %s's name is 1 to %d letters, digits and \"._@-\", and starts with neither '.' nor '-'",
        what, NAME_MAX_LEN);
}

int key_check_names(const char *name, const char *tenant_name, struct error *err)
{
    if (check_name(name, NAME_MAX_LEN, "key", err) < 0)
        return -1;
    return tenant_name ? check_name(tenant_name, TENANT_NAME_SIZE - 1, "tenant", err) : 0;
}

bool key_has_our_shape(const char *text)
{
    const size_t len = sizeof(struct key_secret) - sizeof PREFIX;
    const char *digits = text_after(text, PREFIX);
    return digits && strlen(digits) == len && text_made_of(digits, TEXT_DIGITS "abcdef", len);
}

int key_create(const struct key_spec *spec, struct key *key, struct key_secret *secret,
               struct error *err)
{
    const char *name = spec->name, *tenant_name = spec->tenant_name;
    if (key_check_names(name, tenant_name, err) < 0)
        return -1;

    mint(name, tenant_name ? tenant_name : name, spec->expires_ms, key, secret);
    text_format(key->pair, sizeof key->pair, "%s", spec->pair ? spec->pair : "");
    if (spec->rights)
        key->rights = *spec->rights;
    if (store_add_key(key, !tenant_name, err) == 0)
        return 0;
    if (tenant_name || err->kind != ERROR_EXISTS)
        return -1;
    text_format(key->tenant_name, sizeof key->tenant_name, "%s-%.8s", name, key->id);
    return store_add_key(key, true, err);
}

int key_check(const char *secret, struct key *key, struct error *err)
{
    if (!secret || !*secret)
        return error_set(err, ERROR_UNAUTHENTICATED,
                         "no API key was sent: put one in X-API-Key, or in Authorization after "
                         "\"Bearer \" (`hutch env` prints one)");

    struct key given;
    identify(secret, &given);
    int found = store_find_key(given.id, key, err);
    if (found < 0)
        return -1;
    if (!found || !secret_equal(given.hash, key->hash))
        return error_set(err, ERROR_UNAUTHENTICATED, "the API key is not one of this server's");
    if (clock_now_ms() >= key->expires_ms)
        return error_set(err, ERROR_UNAUTHENTICATED, "the API key expired at %s",
                         clock_format(key->expires_ms).text);
    return key->tenant_blocked ? store_check_tenant(key->tenant, err) : 0;
}

struct key_file {
    char name[NAME_MAX_LEN + 8];
};

static struct key_file file_of(const char *name)
{
    struct key_file file;
    text_format(file.name, sizeof file.name, "%s.key", name);
    return file;
}

/* The file is written first: if we stop before the key is stored, the next start finds the file
 * wrong and tries again. */
static int replace_built_in(const char *name, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    HOLD(&lock);

    struct key key;
    struct key_secret secret;
    mint(name, "default", NEVER, &key, &secret);
    key.built_in = true;
    key.is_operator = text_equal(name, "operator");

    char line[sizeof secret.text + 1];
    text_format(line, sizeof line, "%s\n", secret.text);
    if (file_replace(AT_FDCWD, file_of(name).name, line, strlen(line), err) < 0)
        return -1;
    return store_add_key(&key, false, err);
}

static int prepare_built_in(const char *name, struct error *err)
{
    struct key key;
    auto_buf struct buf line = BUF(KIB);
    if (file_read(AT_FDCWD, file_of(name).name, &line, err) == 0) {
        char *rest = line.data;
        if (key_check(strsep(&rest, "\r\n"), &key, err) == 0)
            return 0;
    }
    bool lost = err->kind == ERROR_NOT_FOUND || err->kind == ERROR_UNAUTHENTICATED;
    return lost ? replace_built_in(name, err) : -1;
}

int keys_prepare(struct error *err)
{
    return prepare_built_in("default", err) < 0 ? -1 : prepare_built_in("operator", err);
}

struct search {
    const char *name;
    int64_t tenant;
    struct key found;
    int count;
};

static void match_name(const struct key *key, void *context)
{
    struct search *search = context;
    if (text_equal(key->name, search->name) && (!search->tenant || key->tenant == search->tenant)) {
        search->found = *key;
        search->count++;
    }
}

int key_find(const char *id_or_name, int64_t tenant, struct key *key, struct error *err)
{
    struct search search = {.name = id_or_name, .tenant = tenant};
    search.count = store_find_key(id_or_name, &search.found, err);
    if (search.count < 0 ||
        (search.count == 0 && store_each_key(NULL, match_name, &search, err) < 0))
        return -1;
    if (search.count == 0 && text_after(id_or_name, "e2b_"))
        return error_set(
            err, ERROR_NOT_FOUND,
            "that is a key's secret: give its id, which `hutch whoami` shows its holder");
    if (search.count == 0)
        return error_set(err, ERROR_NOT_FOUND, "no key has the id or name \"%s\"", id_or_name);
    if (search.count > 1)
        return error_set(err, ERROR_EXISTS, "%d keys are called \"%s\": name one by its id",
                         search.count, id_or_name);
    *key = search.found;
    return 0;
}

int key_remove(const char *id_or_name, struct error *err)
{
    struct key key;
    if (key_find(id_or_name, 0, &key, err) < 0)
        return -1;
    return key.built_in ? replace_built_in(key.name, err) : store_delete_key(key.id, err);
}
