/* `hutch backup`. */
#pragma once

/* `argv` starts with the command's name. Returns the exit status. */
int backup_main(int argc, char **argv);
