/* `hutch restore`. */
#pragma once

/* `argv` starts with the command's name. Returns the exit status. */
int restore_main(int argc, char **argv);
