#include "cli/cli.h"

#include <stdio.h>

#include "base/text.h"

int cli_main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[1], "--version"))
        return puts("hutch " HUTCH_VERSION) < 0;
    fputs("usage: hutch serve | --version\n", stderr);
    return 125;
}
