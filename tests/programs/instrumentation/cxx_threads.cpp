#include "handover.h"

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

int main(int argc, char **argv) {
    begin(argc, argv);
    std::mutex mutex;
    std::promise<void> promise;
    std::future<void> future = promise.get_future();
    std::atomic<bool> flag{false};
    mutex.lock();
    std::thread second([&] {
        if (by("mutex")) std::lock_guard<std::mutex>{mutex};
        if (by("future")) future.wait();
        while (by("atomic") && !flag) std::this_thread::yield();
        put();
    });
    before_passing();
    mutex.unlock();
    promise.set_value();
    flag = true;
    after_passing();
    second.join();
    put();
    shmem_finalize();
}
