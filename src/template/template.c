#include "template/template.h"

int template_apply(const char *name, struct sandbox_spec *spec, struct snapshot *snapshot,
                   struct error *err)
{
    struct builtin *builtin = builtin_named(name);
    if (builtin)
        return builtin_apply(builtin, spec, err);

    if (snapshot_find(spec->tenant, name, snapshot, err) < 0) {
        if (err->kind == ERROR_NOT_FOUND)
            error_fill(err, ERROR_NOT_FOUND,
                       "template '%s' not found: there are '" BASE_TEMPLATE
                       "', '" INTERPRETER_TEMPLATE "' and your snapshots",
                       name);
        return -1;
    }
    spec->template_name = spec->source_disk = snapshot->id;
    spec->profile = snapshot->spec.profile;
    spec->layer = snapshot->spec.layer;
    spec->limits = snapshot->spec.limits;
    spec->env = snapshot->spec.env;
    return 0;
}
