/* `hutch serve`: starts the gateway and its warden, and runs until it is told to stop. */
#pragma once

/* argv[0] is "serve". */
int serve_main(int argc, char **argv);
