#include "cli/each.h"

#include "base/notice.h"
#include "cli/command.h"
#include "cli/dial.h"

int each_sandbox(const struct args *args, sandbox_action *act, struct error *err)
{
    auto_client struct client *client = dial(args, err);
    if (!client)
        return -1;

    int status = 0;
    for (const char **name = args->operands; *name; name++) {
        struct remote box;
        if (remote_find(client, *name, &box, err) == 0 && act(client, &box, args, err) == 0) {
            puts(box.id);
        } else if (err->kind != ERROR_NOT_FOUND || !args_flag(args, "force")) {
            notice("%s", err->message);
            status = EXIT_HUTCH;
        }
    }
    return status;
}

int each_name(const struct args *args,
              int (*act)(struct client *client, const char *name, struct error *err),
              struct error *err)
{
    auto_client struct client *client = dial(args, err);
    if (!client)
        return -1;

    int status = 0;
    for (const char **name = args->operands; *name; name++) {
        if (act(client, *name, err) == 0) {
            puts(*name);
        } else {
            notice("%s", err->message);
            status = EXIT_HUTCH;
        }
    }
    return status;
}
