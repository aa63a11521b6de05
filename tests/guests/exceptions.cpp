// Throws through three frames with destructors, rethrows, and catches again. `after` must be main's own call.
#include <stdexcept>

#define NOINLINE __attribute__((noipa))

static volatile int sink;

namespace shapes {
struct Guard {
    NOINLINE ~Guard() { sink = sink + 1; }
};

template <int Depth> NOINLINE void descend(int code) {
    Guard guard;
    if constexpr (Depth == 1) {
        if (code > 0)
            throw std::runtime_error("deep");
    } else {
        descend<Depth - 1>(code);
    }
}
} // namespace shapes

NOINLINE void relay(int code) {
    try {
        shapes::descend<3>(code);
    } catch (...) {
        sink = sink + 10;
        throw;
    }
}

NOINLINE void after() { sink = sink + 100; }

int main(int argc, char **) {
    for (int round = 0; round < 4; round++) {
        try {
            relay(argc);
        } catch (const std::exception &) {
            after();
        }
    }
    return sink == 4 * 113 ? 0 : 1;
}
