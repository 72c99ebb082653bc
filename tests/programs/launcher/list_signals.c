/* Prints each signal that arrives, until shortly after SIGUSR2. */
#include <signal.h>
#include <stdio.h>

int main(void)
{
    const int listed[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM, SIGTSTP, SIGCONT};
    const struct timespec stragglers = {.tv_nsec = 200000000}, *timeout = NULL;
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof listed / sizeof *listed; i++)
        sigaddset(&set, listed[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (int number; (number = sigtimedwait(&set, NULL, timeout)) > 0;) {
        printf("got %d.\n", number);
        if (number == SIGUSR2)
            timeout = &stragglers;
    }
    return 0;
}
