// C++ leaves a resilient body by an exception, while another thread's wait returns.
#define SHMEMX_PROPOSAL_NAMES
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <shmemx.h>
#include <thread>

static long lock, never;
static int built, destroyed, cleaned, error_on_thread;

struct Guard {
    std::thread waiter;

    Guard() {
        built++;
        shmemx_cleanup_push([](void *) { cleaned++; }, nullptr);
        if (built == 1 && shmem_pe_my_incarnation() == 1)
            waiter = std::thread([] {
                shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
                error_on_thread = shmem_error;
            });
    }

    ~Guard() {
        if (waiter.joinable()) waiter.join();
        // No call leaves a destructor that unwinds, so none runs its cleanups.
        shmemx_cleanup_push([](void *) { std::abort(); }, nullptr);
        shmem_set_lock(&lock);
        shmem_clear_lock(&lock);
        shmemx_cleanup_pop(0);
        shmemx_cleanup_pop(1);
        destroyed++;
    }
};

int main() {
    shmem_init();
    shmemx_run_resilient(
        [](void *) {
            Guard guard;
            if (shmem_my_pe() == 1 && shmem_pe_my_incarnation() == 1) std::raise(SIGKILL);
            shmem_barrier_all();
        },
        nullptr);
    std::printf("%d: built %d, destroyed %d, cleaned %d, error %d\n", shmem_my_pe(), built,
                destroyed, cleaned, error_on_thread);
    shmem_finalize();
}
