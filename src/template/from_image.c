#include "template/from_image.h"

#include "base/embed.h"
#include "base/text.h"
#include "http/json.h"
#include "sandbox/files.h"
#include "sandbox/network.h"
#include "template/registry.h"
#include "template/steps.h"
#include "template/upload.h"
#include "template/variables.h"
#include "wire/capture.h"
#include "wire/warden.h"

#define LAYERS_MAX 256

EMBED(adapt_script, "adapt.sh");

struct pull {
    struct registry *registry; /* NULL for uploads */
    const json_t *layers;      /* descriptors, or the hashes of uploads */
    const json_t *config;
};

static int read_login(const json_t *recipe, struct registry_login *login, struct error *err)
{
    json_t *given = NULL;
    const char *type = "registry";
    if (member_object(recipe, "fromImageRegistry", &given, err) < 0 ||
        member_str(given, "type", &type, err) < 0)
        return -1;
    if (text_equal(type, "gcp")) {
        login->username = "_json_key";
        return member_str(given, "serviceAccountJson", &login->password, err);
    }
    if (!text_equal(type, "registry"))
        return error_set(
            err, ERROR_INVALID,
            "a registry of the type \"%s\" is not supported: give a username and a "
            "password, which for ECR are AWS and what `aws ecr get-login-password` prints",
            type);
    return member_str(given, "username", &login->username, err) < 0
               ? -1
               : member_str(given, "password", &login->password, err);
}

int from_image_check(json_t *recipe, struct error *err)
{
    struct image_name name;
    const char *image = json_string_value(json_object_get(recipe, "fromImage"));
    if (image)
        return registry_read_name(image, &name, err) < 0
                   ? -1
                   : read_login(recipe, &(struct registry_login){0}, err);

    json_t *archive = json_object_get(recipe, "fromArchive"), *layers = NULL, *config = NULL;
    if (member_check_known(archive, (const char *[]){"config", "layers", NULL}, err) < 0 ||
        member_object(archive, "config", &config, err) < 0 ||
        member_strings(archive, "layers", JSON_ARRAY, &layers, err) < 0)
        return error_wrap(err, "in \"fromArchive\"");
    for (size_t i = 0; i < json_array_size(layers); i++)
        if (upload_check_hash(json_string_value(json_array_get(layers, i)), err) < 0)
            return -1;
    return 0;
}

static int unpack_layer(struct builder *builder, const struct pull *pull, size_t index,
                        struct error *err)
{
    const json_t *layer = json_array_get(pull->layers, index);
    int64_t size = json_integer_value(json_object_get(layer, "size"));
    auto_file_source struct file_source upload = file_source_new(-1);
    struct source *archive = &upload.source;
    if (pull->registry ? !(archive = registry_open_blob(pull->registry, layer, err))
                       : (upload.fd = upload_open(&builder->template, json_string_value(layer),
                                                  &size, err)) < 0)
        return -1;

    builder_log(builder, "info", "unpacking layer %zu of %zu, %.1f MiB", index + 1,
                json_array_size(pull->layers), (double)size / (double)MIB);
    auto_operation struct operation op = builder_operation(builder, "root");
    return files_unpack_layer(&op, archive, err);
}

static int check_shell(const struct builder *builder, struct error *err)
{
    struct file_entry shell;
    auto_operation struct operation op = builder_operation(builder, "root");
    if (files_stat(&op, "/bin/sh", &shell, err) == 0 && (!shell.target || shell.target_mode))
        return 0;
    return error_set(
        err, ERROR_INVALID,
        "the image has no /bin/sh, and commands need a shell: use one that has, such as "
        "its debug variant");
}

/* Its user is left aside, as E2B leaves it: commands run as `user` until a step says otherwise. */
static int take_settings(struct builder *builder, const json_t *given, json_t *config,
                         struct error *err)
{
    json_auto_t *env = json_object();
    const json_t *pairs = json_object_get(given, "Env");
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const char *pair = json_string_value(json_array_get(pairs, i));
        if (pair && pair[0] != '=' && strchr(pair, '='))
            json_set_pair(env, pair, '=');
    }
    json_object_del(env, "HOME"); /* which is that user's */

    const char *workdir = json_string_value(json_object_get(given, "WorkingDir"));
    if (variables_set(config, env, err) < 0)
        return -1;
    return workdir && *workdir && !text_equal(workdir, "/") && !text_equal(workdir, "/root")
               ? step_set_workdir(builder, workdir, config, err)
               : 0;
}

static int install(struct builder *builder, const void *context, json_t *config, struct error *err)
{
    const struct pull *pull = context;
    for (size_t i = 0; i < json_array_size(pull->layers); i++)
        if (unpack_layer(builder, pull, i, err) < 0)
            return error_wrap(err, "layer %zu", i + 1);

    /* The layers have replaced the authorities that the sandbox started with. */
    if (check_shell(builder, err) < 0 || sandbox_install_trust(builder->box, err) < 0)
        return -1;
    if (step_set_user(builder, DEFAULT_USER, config, err) < 0 ||
        builder_run_script(builder, adapt_script, CAPTURE_RESOLVER_TEXT, NULL, err) < 0)
        return error_wrap(err, "the image cannot be made usable");
    return take_settings(builder, json_object_get(pull->config, "config"), config, err);
}

static int take_step(struct builder *builder, const char *title, const struct pull *pull,
                     struct error *err)
{
    size_t count = json_array_size(pull->layers);
    if (count == 0 || count > LAYERS_MAX)
        return error_set(err, ERROR_INVALID, "an image must have from 1 to %d layers", LAYERS_MAX);
    if (registry_check_platform(pull->config, err) < 0)
        return -1;

    json_auto_t *identity = json_pack("[soo*]", adapt_script, json_deep_copy(pull->layers),
                                      json_deep_copy(json_object_get(pull->config, "config")));
    if (!identity || !(builder->image.config = json_pack("{ss s{}}", "layer", EMPTY_LAYER, "env")))
        return error_no_memory(err);
    return builder_take_step(builder, &(struct step){title, identity, false, install, pull}, err);
}

int from_image(struct builder *builder, struct error *err)
{
    const char *image = json_string_value(json_object_get(builder->recipe, "fromImage"));
    const json_t *archive = json_object_get(builder->recipe, "fromArchive");
    if (!image)
        return take_step(builder, "FROM an archive",
                         &(struct pull){NULL, json_object_get(archive, "layers"),
                                        json_object_get(archive, "config")},
                         err);

    struct registry_login login = {0};
    auto_registry struct registry *registry =
        read_login(builder->recipe, &login, err) < 0
            ? NULL
            : registry_open(builder->template.tenant, image, login, builder->deadline, err);
    json_auto_t *manifest = registry ? registry_read_manifest(registry, err) : NULL;
    json_auto_t *config =
        manifest ? registry_read_json_blob(registry, json_object_get(manifest, "config"), err)
                 : NULL;

    char title[400];
    text_format(title, sizeof title, "FROM %s", image);
    if (!config ||
        take_step(builder, title,
                  &(struct pull){registry, json_object_get(manifest, "layers"), config}, err) < 0)
        return error_wrap(err, "the image %s", image);
    return 0;
}
