// The least that C++20 needs for a coroutine that yields values and never ends.
#pragma once

#include <coroutine>
#include <exception>

template <typename Value> class Generator {
public:
    // The compiler puts one of these in the coroutine's frame, on the heap, beside its local variables.
    struct promise_type {
        Value latest;

        Generator get_return_object() { return Generator(Handle::from_promise(*this)); }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void unhandled_exception() { std::terminate(); }
        void return_void() { std::terminate(); }

        std::suspend_always yield_value(Value value) {
            latest = value;
            return {};
        }
    };

    Generator(const Generator &) = delete;
    Generator &operator=(const Generator &) = delete;
    ~Generator() { coroutine.destroy(); }

    // Runs the coroutine up to its next co_yield.
    Value next() {
        coroutine.resume();
        return coroutine.promise().latest;
    }

private:
    using Handle = std::coroutine_handle<promise_type>;

    explicit Generator(Handle handle) : coroutine(handle) {}

    Handle coroutine;
};
