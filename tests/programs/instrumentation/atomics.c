// The hooks that replace atomic operations must compute what the operations do.
#include <assert.h>
#include <shmem.h>
#include <stdint.h>

#define ORDER __ATOMIC_ACQ_REL
#define TRY(Word)                                                                                  \
    do {                                                                                           \
        static Word word;                                                                          \
        const Word top = (Word)1 << (sizeof word * 8 - 1);                                         \
        Word expected = 0;                                                                         \
        __atomic_store_n(&word, top, __ATOMIC_RELEASE);                                            \
        assert(__atomic_exchange_n(&word, 12, ORDER) == top);                                      \
        assert(__atomic_fetch_add(&word, 3, ORDER) == 12);                                         \
        assert(__atomic_fetch_sub(&word, 1, ORDER) == 15);                                         \
        assert(__atomic_fetch_and(&word, 7, ORDER) == 14);                                         \
        assert(__atomic_fetch_or(&word, 3, ORDER) == 6);                                           \
        assert(__atomic_fetch_xor(&word, 2, ORDER) == 7);                                          \
        assert(!__atomic_compare_exchange_n(&word, &expected, 9, 0, ORDER, __ATOMIC_RELAXED));     \
        assert(expected == 5);                                                                     \
        assert(__atomic_compare_exchange_n(&word, &expected, 9, 0, ORDER, __ATOMIC_RELAXED));      \
        assert(__atomic_fetch_nand(&word, 3, ORDER) == 9);                                         \
        __atomic_thread_fence(__ATOMIC_SEQ_CST);                                                   \
        assert(__atomic_load_n(&word, __ATOMIC_ACQUIRE) == (Word)-2);                              \
    } while (0)

int main(void) {
    shmem_init();
    TRY(uint8_t);
    TRY(uint16_t);
    TRY(uint32_t);
    TRY(uint64_t);
#ifndef __clang__ // which calls libatomic for these
    TRY(unsigned __int128);
#endif
    shmem_finalize();
    return 0;
}
