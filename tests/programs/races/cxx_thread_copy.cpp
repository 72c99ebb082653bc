// A std::thread fetches a block, which the main thread may send on once it has joined that thread.
// kind: race; pes: 2; needs: oshrun --check
#include <array>
#include <shmem.h>
#include <thread>

static std::array<long, 4> original, staged, copy;

int main() {
    int provided;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    if (shmem_my_pe() == 0) {
        std::thread fetcher([] {
            shmem_long_get(staged.data(), original.data(), 4, 1); // FAULT
            shmem_quiet();
        });
#if !FAULTY
        fetcher.join();
#endif
        shmem_long_put(copy.data(), staged.data(), 4, 1); // FAULT
        if (fetcher.joinable())
            fetcher.join();
    }
    shmem_finalize();
}
