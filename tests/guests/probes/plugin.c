// A library with a marker that does nothing unless its semaphore is raised.
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#include "pwb.h"

unsigned short plugin_guarded_semaphore __attribute__((section(".probes"), visibility("hidden")));

int plug(int value) {
    PWB_MARK("plugged", value);
    if (!plugin_guarded_semaphore)
        return 0;
    DTRACE_PROBE1(plugin, guarded, value);
    return 1;
}
