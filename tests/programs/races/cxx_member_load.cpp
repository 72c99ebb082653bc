// A method reads a member of a symmetric object that a neighbour fills.
// kind: race; pes: 2; needs: oshcc --check
#include <cstdio>
#include <shmem.h>

class Mailbox {
    long letter = 0;

  public:
    void send(long value, int pe) {
        shmem_long_p(&letter, value, pe); // FAULT
    }
    long read() const {
        return letter; // FAULT
    }
};

static Mailbox mailbox;

int main() {
    shmem_init();
    int me = shmem_my_pe();
    mailbox.send(me, 1 - me);
#if FAULTY
    shmem_sync_all();
#else
    shmem_barrier_all();
#endif
    std::printf("%ld\n", mailbox.read());
    shmem_finalize();
}
