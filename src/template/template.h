/* Templates: what a new sandbox's files start as. Each is built in, or has been built by the
 * tenant, or is one of its snapshots. A reference to one is its id or its name, and may end with
 * ":tag". */
#pragma once

#include "sandbox/image.h"
#include "sandbox/snapshot.h"
#include "store/builds.h"
#include "store/templates.h"

/* A build, as the store has it. Starts zeroed. */
struct build_record {
    char id[BUILD_ID_SIZE];
    char status[16];
    char image[SANDBOX_ID_SIZE];
    int64_t created_ms;
    int64_t updated_ms;
    /* A stored format: cpus, memory_mb, processes, disk_mb, tags, and once it has ended either
     * start_command and ready_command or reason. */
    json_t *settings;
};

#define auto_build_record AUTO(build_record_free)
void build_record_free(struct build_record *record);

/* A build_visitor, whose context is the record. */
int build_record_load(const struct build_row *row, void *record, struct error *err);

/* By its id or a tag or, given NULL, the latest. Fails with ERROR_NOT_FOUND if there is none. */
int template_find_build(const struct template_row *template, const char *which,
                        struct build_record *record, struct error *err);

/* What a spec points into once a template has been applied to it. Starts zeroed. */
struct origin {
    struct snapshot snapshot;
    struct template_row template;
    struct build_record build;
    struct image image;
};

#define auto_origin AUTO(origin_free)
void origin_free(struct origin *origin);

/* Finds one of a tenant's own, and a build of it that is ready. */
int template_resolve(int64_t tenant, const char *reference, struct origin *origin,
                     struct error *err);

/* Fills in all of a spec that its template decides. A built-in template that has yet to be built
 * gives ERROR_UNAVAILABLE, and its build begins. */
int template_apply(const char *reference, struct sandbox_spec *spec, struct origin *origin,
                   struct error *err);

/* An image's config is a stored format: layer, env, and perhaps user, uid, gid and workdir. */
void template_apply_config(const json_t *config, struct sandbox_spec *spec);

/* NAME:BUILD_ID pins a build, so no tag, a snapshot's included, may pass for a build's id. */
int template_check_tag(const char *tag, struct error *err);

/* Templates and snapshots share their names. `name` may have a tag. */
int template_check_snapshot_name(int64_t tenant, const char *name, struct error *err);

/* Fails with ERROR_INVALID while sandboxes use it. */
int template_delete(const struct template_row *template, struct error *err);
