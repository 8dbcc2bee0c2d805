/* The loop of pid 1: accepts the gateway's connections, and reaps every orphan in the sandbox. It
 * never blocks, and opens no file that the sandbox could have put in its way. */
#pragma once

/* `exits` is a signalfd for SIGCHLD and, in plain mode, for the SIGTERM that ends the sandbox. */
_Noreturn void serve(int listener, int exits);
