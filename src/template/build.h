/* Building a tenant's template. A build is first requested, then given its files, then started, and
 * goes on in the background. Its tags move to it only once it has succeeded. */
#pragma once

#include "template/template.h"

struct build_caps {
    int64_t at_once; /* for each tenant; more wait their turn */
    int64_t timeout_s;
    int64_t uploads_mb; /* for each tenant */
};

/* Also starts the thread that removes old images and uploads. */
int builds_start(const struct build_caps *caps, struct error *err);

struct build_request {
    int64_t tenant;
    const char *name; /* which may end with a tag */
    json_t *tags;     /* an array of strings, or NULL */
    struct sandbox_limits limits;
};

int build_request(const struct build_request *request, struct template_row *template,
                  struct build_record *record, struct error *err);

/* `recipe` is E2B's TemplateBuildStartV2. */
int build_start(const struct template_row *template, const struct build_record *record,
                json_t *recipe, struct error *err);

/* Returns a new array of these tags, checked. Each may be given after the template's name. */
json_t *build_read_tags(const json_t *tags, const char *name, struct error *err);

/* For this folder. */
void builds_cancel(const char *template_id);
