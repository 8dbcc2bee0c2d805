#include "cli/cli.h"

#include <fcntl.h>
#include <signal.h>

#include "base/notice.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/help.h"

/* Otherwise a socket could take the place of a closed one, and be read or written as that. */
static int open_standard_streams(struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return error_system(err, "opening /dev/null");
    return 0;
}

static bool asks_for_help(const char *word)
{
    return !word || text_equal(word, "--help") || text_equal(word, "-h");
}

static int dispatch(const char *const *words, struct error *err)
{
    if (asks_for_help(words[0]))
        return help_list(NULL);
    if (command_is_group(words[0]) && asks_for_help(words[1]))
        return help_list(words[0]);
    if (text_equal(words[0], "--version")) {
        puts("hutch " HUTCH_VERSION);
        return 0;
    }

    size_t used;
    const struct command *command = command_find(words, &used, err);
    if (!command)
        return -1;
    auto_args struct args args = {0};
    if (args_parse(&command->syntax, words + used, &args, err) < 0) {
        notice("%s", err->message);
        return error_set(err, ERROR_INVALID, "see `hutch %s --help`", command->name);
    }
    return args_flag(&args, "help") || !command->run ? help_describe(command)
                                                     : command->run(&args, err);
}

int cli_main(int argc, char **argv)
{
    /* A closed pipe must not end the program before it has cleaned up. */
    signal(SIGPIPE, SIG_IGN);

    struct error err;
    const char *const *words = (const char *const *)argv + (argc > 0);
    int status = open_standard_streams(&err) < 0 ? -1 : dispatch(words, &err);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = errno == EPIPE ? 128 + SIGPIPE : error_system(&err, "writing the output");
    if (status >= 0)
        return status;
    notice("%s", err.message);
    return EXIT_HUTCH;
}
