#include "base/text.h"
#include "cli/cli.h"
#include "server/backup/backup.h"
#include "server/backup/restore.h"
#include "server/doctor.h"
#include "server/serve.h"

int main(int argc, char **argv)
{
    if (argc > 1 && text_equal(argv[1], "serve"))
        return serve_main(argc - 1, argv + 1);
    if (argc > 1 && text_equal(argv[1], "doctor"))
        return doctor_main(argc - 1, argv + 1);
    if (argc > 1 && text_equal(argv[1], "backup"))
        return backup_main(argc - 1, argv + 1);
    if (argc > 1 && text_equal(argv[1], "restore"))
        return restore_main(argc - 1, argv + 1);
    return cli_main(argc, argv);
}
