#include "handover.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <threads.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;
static pthread_barrier_t barrier;
static sem_t semaphore;
static mtx_t c11_mutex;
static atomic_int flag;
static bool has_passed;

// The first thread holds the locks from the start.
static void pass(void) {
    if (by("mutex") || by("condition")) {
        has_passed = true;
        pthread_cond_signal(&condition);
        pthread_mutex_unlock(&mutex);
    }
    if (by("rwlock")) pthread_rwlock_unlock(&rwlock);
    if (by("spinlock")) pthread_spin_unlock(&spinlock);
    if (by("barrier")) pthread_barrier_wait(&barrier);
    if (by("semaphore")) sem_post(&semaphore);
    if (by("c11")) mtx_unlock(&c11_mutex);
    if (by("atomic")) atomic_store_explicit(&flag, 1, memory_order_release);
    if (by("fences")) {
        atomic_thread_fence(memory_order_release);
        atomic_store_explicit(&flag, 1, memory_order_relaxed);
    }
}

static void await(void) {
    if (by("mutex")) {
        pthread_mutex_lock(&mutex);
    } else if (by("condition")) {
        pthread_mutex_lock(&mutex);
        sem_post(&semaphore);
        while (!has_passed) pthread_cond_wait(&condition, &mutex);
    } else if (by("rwlock")) {
        pthread_rwlock_rdlock(&rwlock);
    } else if (by("spinlock")) {
        pthread_spin_lock(&spinlock);
    } else if (by("barrier")) {
        pthread_barrier_wait(&barrier);
    } else if (by("semaphore")) {
        sem_wait(&semaphore);
    } else if (by("c11")) {
        mtx_lock(&c11_mutex);
    } else if (by("atomic")) {
        while (!atomic_load_explicit(&flag, memory_order_acquire)) thrd_yield();
    } else if (by("fences")) {
        while (!atomic_load_explicit(&flag, memory_order_relaxed)) thrd_yield();
        atomic_thread_fence(memory_order_acquire);
    } else {
        abort();
    }
}

static void *second(void *unused) {
    await();
    put();
    return unused;
}

int main(int argc, char **argv) {
    begin(argc, argv);
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&semaphore, 0, 0);
    mtx_init(&c11_mutex, mtx_plain);
    if (!by("condition")) pthread_mutex_lock(&mutex);
    pthread_rwlock_wrlock(&rwlock);
    pthread_spin_lock(&spinlock);
    mtx_lock(&c11_mutex);

    pthread_t thread;
    pthread_create(&thread, NULL, second, NULL);
    if (by("condition")) {
        sem_wait(&semaphore);
        pthread_mutex_lock(&mutex);
    }
    before_passing();
    pass();
    after_passing();
    pthread_join(thread, NULL);
    put();
    shmem_finalize();
    return 0;
}
