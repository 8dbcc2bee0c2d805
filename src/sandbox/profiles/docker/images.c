#include "sandbox/profiles/docker/images.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "http/json.h"
#include "sandbox/profiles/docker/engine.h"

#define PULL_TIMEOUT_S 1800
#define DIGEST_DIGITS 64

/* A host's account with a container's id could signal its processes and read their files. Neither
 * useradd nor systemd gives this one out. */
#define UNCLAIMED_ID 65530

/* The id and the variables of each image that has been used, by its id. Specs point into this, so
 * nothing leaves it. */
static json_t *known;
static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;

int docker_check_image(json_t *entry, struct error *err)
{
    const char *image = member_text(entry, "image");
    if (json_object_size(entry) == 2 &&
        text_made_of(member_text(entry, "template"), TEXT_LOWER TEXT_DIGITS "-_", 64) &&
        text_made_of(image, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "._-:/@", 400) &&
        !strstr(image, ".."))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "each entry must be like {template: base, image: \"debian@sha256:...\"}");
}

static bool is_pinned(const char *image)
{
    const char *at = strchr(image, '@'), *digest = text_after(at ? at + 1 : image, "sha256:");
    return digest && strlen(digest) == DIGEST_DIGITS &&
           text_made_of(digest, TEXT_DIGITS "abcdef", DIGEST_DIGITS);
}

static json_t *find_entry(const struct docker_settings *settings, const char *template_name)
{
    size_t i;
    json_t *entry;
    json_array_foreach (settings->images, i, entry)
        if (text_equal(member_text(entry, "template"), template_name))
            return entry;
    return NULL;
}

int docker_images_check(const struct docker_settings *settings, struct error *err)
{
    size_t i;
    json_t *entry;
    json_array_foreach (settings->images, i, entry) {
        const char *name = member_text(entry, "template"), *image = member_text(entry, "image");
        if (find_entry(settings, name) != entry)
            return error_set(err, ERROR_INVALID, "docker.images has the template %s twice", name);
        if (!settings->allow_unpinned && !is_pinned(image))
            return error_set(err, ERROR_INVALID,
                             "docker.images has %s, which is not pinned: give NAME@sha256:DIGEST "
                             "or the image's whole id, or set docker.allow_unpinned",
                             image);
    }
    return find_entry(settings, "base")
               ? 0
               : error_set(err, ERROR_INVALID, "docker.images must have the template base");
}

/* The answer is a line of JSON for each step, and a failure on the way is only its last. Given no
 * tag, Docker would pull them all. */
static int pull(const char *image, struct error *err)
{
    const char *slash = strrchr(image, '/');
    auto_buf struct buf path = BUF(KIB), progress = BUF(64 * MIB);
    buf_printf(&path, "/images/create?fromImage=%s%s", image,
               strchr(slash ? slash : image, ':') ? "" : ":latest");
    log_info("having Docker pull %s", image);
    if (engine_exchange(&(struct engine_request){.method = "POST", .timeout_s = PULL_TIMEOUT_S},
                        buf_str(&path), &progress, err) < 0)
        return -1;

    const char *failure = strstr(buf_str(&progress), "{\"errorDetail\"");
    json_auto_t *step = failure ? json_loads(failure, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    return failure ? error_set(err, ERROR_INTERNAL, "%s",
                               member_text(json_object_get(step, "errorDetail"), "message"))
                   : 0;
}

static json_t *inspect(const struct docker_settings *settings, const char *image, struct error *err)
{
    json_t *found = engine_get(err, "/images/%s/json", image);
    if (found || err->kind != ERROR_NOT_FOUND)
        return found;
    if (!settings->pull || text_after(image, "sha256:"))
        error_fill(err, ERROR_INVALID, "Docker does not have the image %s: the operator must %s",
                   image, text_after(image, "sha256:") ? "load it" : "pull it, or set docker.pull");
    else if (pull(image, err) == 0)
        return engine_get(err, "/images/%s/json", image);
    else
        error_prefix(err, "pulling the image %s", image);
    err->kind = ERROR_INVALID;
    return NULL;
}

/* HOME is the sandbox's own. */
static json_t *read_variables(const json_t *image)
{
    size_t i;
    json_t *pair, *variables = json_object();
    json_array_foreach (engine_member(image, "Config", "Env"), i, pair)
        if (json_is_plain_string(pair))
            json_set_pair(variables, json_string_value(pair), '=');
    json_object_del(variables, "HOME");
    return variables;
}

static const json_t *remember(const json_t *image)
{
    const char *id = member_text(image, "Id");
    HOLD(&known_lock);
    known = known ? known : json_object();
    if (!json_object_get(known, id))
        json_object_set_new(known, id,
                            json_pack("{ss so}", "id", id, "env", read_variables(image)));
    return json_object_get(known, id);
}

static int refuse_template(const struct docker_settings *settings, const char *template_name,
                           struct error *err)
{
    size_t i;
    json_t *entry;
    auto_buf struct buf names = BUF(sizeof err->message);
    json_array_foreach (settings->images, i, entry)
        buf_printf(&names, "%s'%s'", i ? ", " : "", member_text(entry, "template"));
    return error_set(err, ERROR_NOT_FOUND, "template '%s' not found: the profile docker has %s",
                     template_name, buf_str(&names));
}

int docker_images_apply(const struct docker_settings *settings, const char *template_name,
                        struct sandbox_spec *spec, struct error *err)
{
    const json_t *entry = find_entry(settings, template_name);
    if (!entry)
        return refuse_template(settings, template_name, err);
    json_auto_t *image = inspect(settings, member_text(entry, "image"), err);
    if (!image)
        return -1;

    /* Docker would keep each outside the container, where no limit on disk would see it. */
    if (json_object_size(engine_member(image, "Config", "Volumes")) > 0)
        return error_set(err, ERROR_INVALID,
                         "the image of the template %s declares a VOLUME: the operator must "
                         "choose one that does not",
                         template_name);

    const json_t *kept = remember(image);
    if (!kept)
        return error_no_memory(err);
    spec->template_name = member_text(entry, "template");
    spec->layer = member_text(kept, "id");
    spec->uid = spec->gid = UNCLAIMED_ID;
    spec->env = json_object_get(kept, "env");
    return 0;
}
