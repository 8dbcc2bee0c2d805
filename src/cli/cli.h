/* The command line: every command but `serve` and `doctor`. */
#pragma once

/* Runs the command that argv[1] names, and returns the program's exit status. */
int cli_main(int argc, char **argv);
