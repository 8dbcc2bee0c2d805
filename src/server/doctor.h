/* `hutch doctor`: tries what the server needs of this machine, with no server running. */
#pragma once

/* Returns the exit status: 1 if the server cannot work here, and 2 for bad arguments. */
int doctor_main(int argc, char **argv);
