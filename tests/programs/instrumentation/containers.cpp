// The standard library's algorithms race with a put, unless there is an argument.
#include <algorithm>
#include <numeric>
#include <shmem.h>
#include <vector>

static int copied[64], filled[64], summed[64], compared[64];

int main(int argc, char **) {
    shmem_init();
    std::vector<int> ones(64, 1);
    if (shmem_my_pe() == 1)
        for (int *array : {copied, filled, summed, compared}) shmem_int_p(&array[63], 1, 0);
    if (argc > 1) shmem_barrier_all();
    volatile int sum = 1;
    if (shmem_my_pe() == 0) {
        std::copy(ones.begin(), ones.end(), copied);   // RACE
        std::fill(filled, filled + 64, 0);             // RACE
        sum = std::accumulate(summed, summed + 64, 0); // RACE
        const int *last = compared + 62;
        sum = sum + std::equal(last, last + 2, summed); // RACE
    }
    shmem_finalize();
    return argc > 1 && sum != 1;
}
