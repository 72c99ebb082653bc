/* Makes as many resilient runs as the argument says, each of which needs the one before. */
#include "../conformance/check.h"

#include <shmemx.h>

static long step, value = 1;

static void body(void *phase)
{
    if (me == 0)
        printf("phase %ld from step %ld\n", *(long *)phase, step);
    while (step < 3) {
        value = value * 10 + *(long *)phase;
        step++;
        shmemx_checkpoint();
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    start();
    shmemx_protect("step", &step, sizeof step);
    shmemx_protect("value", &value, sizeof value);
    for (long phase = 1; phase <= atol(argv[1]); phase++) {
        step = 0;
        shmemx_run_resilient(body, &phase);
    }
    shmem_finalize();
    if (me == 0)
        printf("%ld\n", value);
    return 0;
}
