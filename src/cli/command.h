/* The commands. To add one, define it in a file of its own, declare it here and list it in
 * command.c: its parsing and its help follow from the definition. */
#pragma once

#include "cli/args.h"

/* The exit status when hutch itself fails, which commands in a sandbox seldom use. */
#define EXIT_HUTCH 125

struct command {
    const char *name; /* one word, or a group's and its own */
    const char *summary;
    const char *details; /* more for its own help page, or NULL */
    struct syntax syntax;

    /* Returns the exit status, or fails. NULL for a command that main() runs itself. */
    int (*run)(const struct args *args, struct error *err);
};

extern const struct command cp_command, create_command, env_command, exec_command, fork_command,
    help_command, key_create_command, key_ls_command, key_rm_command, logs_command, ls_command,
    pair_create_command, pair_ls_command, pair_rm_command, pause_command, resume_command,
    rm_command, run_command, shell_command, skill_add_command, skill_ls_command, skill_rm_command,
    template_build_command, tenant_block_command, tenant_erase_command, tenant_ls_command,
    tenant_unblock_command;
extern const struct command agent_command, mcp_command, template_ls_command, template_rm_command;
extern const struct command artifact_get_command, artifact_ls_command, artifact_rm_command;
extern const struct command grant_create_command, grant_ls_command, grant_rm_command,
    whoami_command;
extern const struct command volume_create_command, volume_ls_command, volume_rm_command;

extern const struct command js_command, app_publish_command, app_ls_command, app_run_command,
    app_rm_command;
extern const struct command backup_command, doctor_command, restore_command, serve_command;
extern const struct command complete_command, manual_command;

/* All of them, ending with NULL. */
extern const struct command *const command_table[];

/* Finds the command that `words`, which end with NULL, start with. Sets `used` to its length. */
const struct command *command_find(const char *const *words, size_t *used, struct error *err);

/* Whether the command is `group` followed by a word. */
bool command_in_group(const struct command *command, const char *group);

/* Whether any is. */
bool command_is_group(const char *word);
