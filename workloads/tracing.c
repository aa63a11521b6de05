// Four styles of tracing, each recording the same event into a ring buffer. Every event is a region, so
//
//     pwb run --arch mips34k workloads/tracing.c && pwb cost
//
// gives the cost per event of each. The argument is the number of events.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pwb.h"

// A tracer is a library, which the compiler cannot see into from the traced code.
#define LIBRARY __attribute__((noipa))

struct event {
    uint32_t id, size;
    int32_t task;
    uint32_t bytes;
};

static unsigned char ring[1 << 16];
static uint32_t head;

// Takes room for one event, as any of several threads might.
static inline unsigned char *reserve(uint32_t size) {
    return ring + __atomic_fetch_add(&head, size, __ATOMIC_RELAXED) % sizeof ring;
}

LIBRARY static void write_field(unsigned char **to, const void *value, size_t size) {
    memcpy(*to, value, size);
    *to += size;
}

static unsigned char *start_event(uint32_t id, uint32_t size) {
    unsigned char *to = reserve(size);
    write_field(&to, &id, sizeof id);
    write_field(&to, &size, sizeof size);
    return to;
}

// A marker describes its fields in a format string. Each event reads it twice: for its size, and to write them.

struct marker {
    volatile int enabled;
    uint32_t id;
    const char *format;
    void (*call)(const struct marker *, ...);
};

#define TRACE_MARK(marker, ...)                                                                                        \
    if (__builtin_expect((marker).enabled, 0))                                                                         \
    (marker).call(&(marker), __VA_ARGS__)

LIBRARY static void serialise(const struct marker *marker, ...) {
    uint32_t size = 2 * sizeof(uint32_t);
    for (const char *at = marker->format; *at; at++)
        size += *at == '%' ? sizeof(uint32_t) : 0;
    unsigned char *to = start_event(marker->id, size);
    va_list arguments;
    va_start(arguments, marker);
    for (const char *at = marker->format; *at; at++) {
        if (*at == '%') {
            uint32_t value = *++at == 'd' ? (uint32_t)va_arg(arguments, int) : va_arg(arguments, unsigned);
            write_field(&to, &value, sizeof value);
        }
    }
    va_end(arguments);
}

// A tracepoint calls each probe in a list, with typed arguments.

typedef void probe(int32_t task, uint32_t bytes);

struct tracepoint {
    volatile int enabled;
    probe *probes[2];
};

#define TRACEPOINT(tracepoint, ...)                                                                                    \
    if (__builtin_expect((tracepoint).enabled, 0))                                                                     \
        for (probe **each = (tracepoint).probes; *each; each++)                                                        \
    (*each)(__VA_ARGS__)

// What a tracer generates from the tracepoint's declaration: one call to its library for each field.
LIBRARY static void generated_probe(int32_t task, uint32_t bytes) {
    unsigned char *to = start_event(1, sizeof(struct event));
    write_field(&to, &task, sizeof task);
    write_field(&to, &bytes, sizeof bytes);
}

// What somebody writes who knows the layout of this one event.
LIBRARY static void custom_probe(int32_t task, uint32_t bytes) {
    struct event event = {1, sizeof event, task, bytes};
    memcpy(reserve(sizeof event), &event, sizeof event);
}

struct marker disabled = {0, 1, "task %d bytes %u", serialise}, enabled = {1, 1, "task %d bytes %u", serialise};
struct tracepoint typed = {1, {generated_probe}}, custom = {1, {custom_probe}};

// Makes a function that records events in one style, and says whether it left the last of them in the ring.
#define STYLE(function, name, record)                                                                                  \
    LIBRARY static int function(int events) {                                                                          \
        memset(ring, 0, sizeof ring);                                                                                  \
        for (int task = 0; task < events; task++) {                                                                    \
            PWB_BEGIN(name);                                                                                           \
            record;                                                                                                    \
            PWB_END(name);                                                                                             \
        }                                                                                                              \
        struct event last = {1, sizeof last, events - 1, 512};                                                         \
        return memcmp(ring + (head - sizeof last) % sizeof ring, &last, sizeof last) == 0;                             \
    }

STYLE(with_disabled_marker, "disabled marker", TRACE_MARK(disabled, task, 512))
STYLE(with_marker, "format-string marker", TRACE_MARK(enabled, task, 512))
STYLE(with_tracepoint, "typed tracepoint", TRACEPOINT(typed, task, 512))
STYLE(with_custom_probe, "custom probe", TRACEPOINT(custom, task, 512))

int main(int argc, char **argv) {
    int events = argc > 1 ? atoi(argv[1]) : 10000;
    if (events < 1) {
        fprintf(stderr, "usage: %s [EVENTS]\n", argv[0]);
        return 2;
    }
    return !(!with_disabled_marker(events) && with_marker(events) && with_tracepoint(events) &&
             with_custom_probe(events));
}
