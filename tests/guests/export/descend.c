/* Only other files call this function. */
#include "step.h"

void descend(int depth) {
    sink++;
    step(depth);
}
