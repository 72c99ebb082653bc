// exit_handlers MODE: PE 0 ends the job with status 0, and every PE must still save its file.
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <numeric>
#include <pthread.h>
#include <shmem.h>
#include <string>
#include <unistd.h>
#include <vector>

static std::string mode;
static std::ofstream saved;
static std::vector<long> ones(1 << 20, 1);

static void handler() {
    if (mode == "barrier") {
        shmem_barrier_all();
        shmem_finalize();
    } else if (mode == "slow") {
        sleep(3);
    } else if (mode == "stack") {
        volatile char locals[2 << 20];
        for (size_t i = 0; i < sizeof locals; i += 1024) locals[i] = 1;
    } else if (mode == "killed") {
        raise(SIGKILL);
    }
}

// Runs after the vector's destructor, and leaves time for a thread that still reads it.
__attribute__((destructor)) static void linger() { usleep(50000); }

int main(int, char **argv) {
    mode = argv[1];
    shmem_init();
    int me = shmem_my_pe();
    saved.open("saved" + std::to_string(me));
    std::atexit(handler);
    if (me == 0 && mode == "thread_local") {
        thread_local std::ofstream mine("saved0");
        mine << "saved";
    } else {
        saved << "saved";
    }
    shmem_barrier_all();

    if (mode == "pthread_exit") {
        shmem_finalize();
        pthread_exit(nullptr);
    }
    if (me == 0) {
        usleep(100000);
        shmem_global_exit(0);
    }
    int ends[2];
    if (mode == "reading" && pipe(ends) == 0) std::fgetc(fdopen(ends[0], "r"));
    while (mode == "computing") {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (std::accumulate(ones.begin(), ones.end(), 0L) != 1 << 20) _exit(9);
        saved << "";
    }
    for (;;) pause();
}
