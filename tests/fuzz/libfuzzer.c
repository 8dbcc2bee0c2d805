/* libFuzzer's way in to the one target that a program is linked with. */
#include "fuzz.h"

#include <signal.h>
#include <time.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

/* libFuzzer's own limit counts time on the wall, which says little on a busy machine. It ends in
 * good order on SIGUSR1. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *given = getenv("HUTCH_FUZZ_CPU_SECONDS");
    int64_t seconds = 0;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    CHECK(!given || text_to_int(given, 1, INT32_MAX, &seconds));
    CHECK(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL) == 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    fuzz_run(fuzz_targets, (struct span){(const char *)bytes, len});
    return 0;
}
