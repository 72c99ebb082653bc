/* Runs a command on a terminal of its own, whose keyboard and screen are our input and output. */
#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

static int copy(int from, int to)
{
    char bytes[4096];
    ssize_t count = read(from, bytes, sizeof bytes);
    return count > 0 && write(to, bytes, (size_t)count) == count;
}

int main(int argc, char **argv)
{
    struct winsize size = {.ws_row = 1000, .ws_col = 1000};
    int terminal, status;
    pid_t child = argc > 1 ? forkpty(&terminal, NULL, NULL, &size) : -1;
    if (child < 0)
        return 125;
    if (child == 0) {
        execvp(argv[1], argv + 1);
        return 127;
    }
    struct pollfd ends[] = {{.fd = 0, .events = POLLIN}, {.fd = terminal, .events = POLLIN}};
    while (poll(ends, 2, -1) > 0) {
        if (ends[0].revents && !copy(0, terminal))
            ends[0].fd = -1;
        if (ends[1].revents && !copy(terminal, 1))
            break;
    }
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 125;
}
