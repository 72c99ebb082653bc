/* Every triplet that leaves its parent, or whose arithmetic overflows, is refused on every PE, and
 * leaves the parent usable. */
#include "conformance/check.h"

static bool is_valid(int64_t first, int64_t stride, int64_t size, int parent_size)
{
    int64_t last = first + stride * (size - 1);
    return size > 0 && (stride != 0 || size == 1) && 0 <= first && first < parent_size &&
           0 <= last && last < parent_size;
}

static void try_everything_on(shmem_team_t parent)
{
    int n = shmem_team_n_pes(parent);
    const int numbers[] = {INT_MIN, INT_MIN + 1, -n, -2, -1, 0, 1, 2, 3, n - 1, n, n + 1,
                           1 << 16, (1 << 16) + 1, 1 << 30, INT_MAX};
    EACH(first, numbers) EACH(stride, numbers) EACH(size, numbers) {
        shmem_team_t team = SHMEM_TEAM_WORLD;
        DOING("the split (%d, %d, %d) of %d PEs", *first, *stride, *size, n);
        int status = shmem_team_split_strided(parent, *first, *stride, *size, NULL, 0, &team);
        if (is_valid(*first, *stride, *size, n)) {
            CHECK(status == 0 && (team == SHMEM_TEAM_INVALID || shmem_team_n_pes(team) == *size));
            if (shmem_team_my_pe(parent) == *first)
                CHECK(shmem_team_my_pe(team) == 0);
            shmem_team_destroy(team);
        } else {
            CHECK(status != 0 && team == SHMEM_TEAM_INVALID);
        }
    }
    EACH(xrange, numbers) {
        shmem_team_t x = SHMEM_TEAM_WORLD, y = SHMEM_TEAM_WORLD;
        DOING("a grid %d wide", *xrange);
        if (*xrange <= 0)
            CHECK(shmem_team_split_2d(parent, *xrange, NULL, 0, &x, NULL, 0, &y) != 0 &&
                  x == SHMEM_TEAM_INVALID && y == SHMEM_TEAM_INVALID);
    }
    CHECK(shmem_team_sync(parent) == 0);
}

int main(void)
{
    start();
    try_everything_on(SHMEM_TEAM_WORLD);
    try_everything_on(reversed_world());
    try_everything_on(same_parity());
    return finish();
}
