#include "template/template.h"

#include "wire/warden.h"

int template_apply(const char *name, struct sandbox_spec *spec, struct error *err)
{
    if (!text_equal(name, BASE_TEMPLATE) && !text_equal(name, BASE_TEMPLATE ":default"))
        return error_set(err, ERROR_NOT_FOUND,
                         "template '%s' not found: this server has '" BASE_TEMPLATE "'", name);
    spec->template_name = BASE_TEMPLATE;
    spec->layer = BASE_LAYER;
    return template_check_base(err);
}
