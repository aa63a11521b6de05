/* main > descend > bounce > descend > ... > work, with descend's calls made from code inlined from this file. */
extern volatile int sink;

void descend(int depth), bounce(int depth), work(int rounds);

__attribute__((always_inline)) static inline void step(int depth) {
    depth ? bounce(depth) : work(200000);
    sink++;
}
