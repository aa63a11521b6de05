// Leaves a region in every way, and starts threads inside one. Only the ticks inside are small numbers.
#include <csetjmp>
#include <csignal>
#include <ctime>
#include <thread>
#include <valgrind/callgrind.h>

#define NOINLINE __attribute__((noinline, noclone))
static std::jmp_buf landing;
static thread_local volatile unsigned sink;

NOINLINE void tick() { sink = sink + 1; }

NOINLINE void spin(int rounds) {
    while (rounds--)
        tick();
}

namespace job {
NOINLINE void worker(int rounds) {
    spin(rounds);
    sink = 0;
}

NOINLINE void measured(int way) {
    spin(1 << way);
    if (way == 1)
        throw 1;
    if (way == 2)
        std::longjmp(landing, 1);
    if (way == 3) {
        std::thread first(worker, 100), second(worker, 200);
        first.join();
        second.join();
    }
    sink = 0;
}

NOINLINE void measured(double) {
    measured(4);
    sink = 0;
}
} // namespace job

int main(int argc, char **) {
    std::thread outsider(spin, 100000);
    job::measured(0);
    spin(100000);
    try {
        job::measured(1);
    } catch (int) {
        spin(100000);
    }
    if (!setjmp(landing))
        job::measured(2);
    spin(100000);
    job::measured(3);
    std::signal(SIGUSR1, [](int) { job::measured(0.5); });
    std::raise(SIGUSR1);
    spin(100000);
    outsider.join();
    if (argc > 1) {
        // Time must pass without a model too.
        for (std::clock_t start = std::clock(); std::clock() - start < 100;) {
        }
        CALLGRIND_START_INSTRUMENTATION;
        job::measured(3);
        CALLGRIND_STOP_INSTRUMENTATION;
        spin(100000);
    }
}
