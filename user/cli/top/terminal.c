#include "cli/top/top.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    PAIR_BAD = 1,
    PAIR_GOOD,
    ESCAPE_DELAY_MS = 50,
};

int terminal_check(struct error *err)
{
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        return 0;

    const int result = error_input(err, "top needs a terminal for its input and output");

    error_hint(err, "for a pipe or a file, use: cgtally stat -I 1000");
    return result;
}

int terminal_open(struct terminal *terminal, bool colour, struct error *err)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        return error_system(err, ENOENT, "cannot load the C.UTF-8 locale");
    terminal->screen = newterm(NULL, stdout, stdin);
    if (!terminal->screen || !tigetstr("cup")) {
        const char *type = getenv("TERM");
        const int result =
            error_input(err, "cannot draw on a terminal of type '%s'", type ? type : "");

        error_hint(err, "set TERM to one that terminfo knows, such as xterm-256color");
        return result;
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    terminal->colour = colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    if (terminal->colour) {
        init_pair(PAIR_BAD, COLOR_RED, -1);
        init_pair(PAIR_GOOD, COLOR_GREEN, -1);
    }
    return 0;
}

/* SIGWINCH comes through a descriptor, so ncurses does not see it. */
void terminal_resize(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
}

attr_t terminal_tone(const struct terminal *terminal, enum cell_tone tone)
{
    switch (tone) {
    case TONE_FAINT:
        return A_DIM;
    case TONE_BAD:
        return A_BOLD | (terminal->colour ? COLOR_PAIR(PAIR_BAD) : A_NORMAL);
    case TONE_GOOD:
        return terminal->colour ? COLOR_PAIR(PAIR_GOOD) : A_NORMAL;
    default:
        return A_NORMAL;
    }
}

void terminal_close(struct terminal *terminal)
{
    if (!terminal->screen)
        return;
    endwin();
    delscreen(terminal->screen);
    terminal->screen = NULL;
}
