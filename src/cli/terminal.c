#include "cli/terminal.h"

int terminal_make_raw(struct terminal *terminal, struct error *err)
{
    if (tcgetattr(STDIN_FILENO, &terminal->before) < 0)
        return error_system(err, "examining the terminal");
    struct termios raw = terminal->before;
    cfmakeraw(&raw);
    terminal->raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
    return terminal->raw ? 0 : error_system(err, "setting up the terminal");
}

void terminal_restore(struct terminal *terminal)
{
    if (terminal->raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal->before);
    terminal->raw = false;
}

struct winsize terminal_size(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct winsize size;
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0)
            return size;
    }
    return (struct winsize){.ws_row = 24, .ws_col = 80};
}
