// A real tracepoint that no session has enabled, as a region of its own.
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng.h"

#include "pwb.h"

__attribute__((noipa)) void serve(int number) {
    PWB_BEGIN("tracepoint");
    lttng_ust_tracepoint(app, request, number);
    PWB_END("tracepoint");
}

int main(void) {
    for (int number = 0; number < 1000; number++)
        serve(number);
    return 0;
}
