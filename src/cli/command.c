#include "cli/command.h"

#include "base/text.h"

const struct command *const command_table[] = {
    &serve_command,
    &doctor_command,
    &backup_command,
    &restore_command,
    &env_command,
    &run_command,
    &create_command,
    &ls_command,
    &exec_command,
    &shell_command,
    &cp_command,
    &logs_command,
    &pause_command,
    &resume_command,
    &fork_command,
    &rm_command,
    &mcp_command,
    &agent_command,
    &template_build_command,
    &template_ls_command,
    &template_rm_command,
    &volume_create_command,
    &volume_ls_command,
    &volume_rm_command,
    &skill_add_command,
    &skill_ls_command,
    &skill_rm_command,
    &artifact_ls_command,
    &artifact_get_command,
    &artifact_rm_command,
    &js_command,
    &app_publish_command,
    &app_ls_command,
    &app_run_command,
    &app_rm_command,
    &grant_create_command,
    &grant_ls_command,
    &grant_rm_command,
    &whoami_command,
    &key_create_command,
    &key_ls_command,
    &key_rm_command,
    &pair_create_command,
    &pair_ls_command,
    &pair_rm_command,
    &tenant_ls_command,
    &tenant_block_command,
    &tenant_unblock_command,
    &tenant_erase_command,
    &help_command,
    &manual_command,
    &complete_command,
    NULL,
};

bool command_in_group(const struct command *command, const char *group)
{
    const char *rest = text_after(command->name, group);
    return rest && *rest == ' ';
}

bool command_is_group(const char *word)
{
    for (const struct command *const *command = command_table; *command; command++)
        if (command_in_group(*command, word))
            return true;
    return false;
}

const struct command *command_find(const char *const *words, size_t *used, struct error *err)
{
    char name[128];
    bool grouped = words[1] && command_is_group(words[0]);
    text_format(name, sizeof name, "%s%s%s", words[0], grouped ? " " : "", grouped ? words[1] : "");
    *used = grouped ? 2 : 1;

    const struct command *nearest = &serve_command;
    for (const struct command *const *command = command_table; *command; command++)
        if (text_distance(name, (*command)->name) < text_distance(name, nearest->name))
            nearest = *command;
    if (text_equal(name, nearest->name))
        return nearest;

    if (name[0] == '-')
        error_fill(err, ERROR_INVALID, "a command must come before %s: see `hutch help`", name);
    else if (text_distance(name, nearest->name) <= ARGS_TYPO_DISTANCE)
        error_fill(err, ERROR_INVALID, "unknown command '%s': did you mean '%s'?", name,
                   nearest->name);
    else
        error_fill(err, ERROR_INVALID, "unknown command '%s': see `hutch help`", name);
    return NULL;
}
