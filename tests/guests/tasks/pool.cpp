// Exceptions that cross threads, thread-local destructors, and an OpenMP loop.
#include <atomic>
#include <future>
#include <iostream>
#include <stdexcept>
#include <vector>

static std::atomic<int> destroyed;

struct Witness {
    ~Witness() { destroyed++; }
};

static int square(int value) {
    thread_local Witness of_thread;
    Witness of_call;
    if (value % 3 == 0)
        throw std::runtime_error("refused " + std::to_string(value));
    return value * value;
}

int main() {
    std::vector<std::future<int>> results;
    for (int value = 1; value <= 6; value++)
        results.push_back(std::async(std::launch::async, square, value));
    for (auto &result : results) {
        try {
            std::cout << result.get() << '\n';
        } catch (const std::exception &error) {
            std::cout << error.what() << '\n';
        }
    }
    long sum = 0;
    int threads = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum, threads)
    {
        threads++;
#pragma omp for schedule(dynamic, 100)
        for (int i = 0; i < 10000; i++)
            sum += i % 7;
    }
    std::cout << destroyed << ' ' << threads << ' ' << sum << '\n';
}
