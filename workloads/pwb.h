// pwb.h: performance counters and markers for C and C++ programs on MIPS32 and x86. It needs no library.
//
//     struct pwb_region region;
//     if (pwb_open(&region, "cycles,L1-dcache-load-misses") != 0)
//         return 1;
//     pwb_start(&region);
//     work();
//     pwb_stop(&region);
//     pwb_print(&region, stderr); // or read region.count[0] and region.count[1]
//     pwb_close(&region);
//
// Regions use perf_event_open, so they also work on a real Linux system. The functions after them use the counter
// registers, which outside pwb only a kernel may do. `pwb events` lists what each core can count.
//
// SPDX-License-Identifier: MIT
// Copyright (c) the pwb authors
//
// Permission is hereby granted, free of charge, to any person obtaining a copy of this software and associated
// documentation files (the "Software"), to deal in the Software without restriction, including without limitation the
// rights to use, copy, modify, merge, publish, distribute, sublicense, and/or sell copies of the Software, and to
// permit persons to whom the Software is furnished to do so, subject to the following conditions:
//
// The above copyright notice and this permission notice shall be included in all copies or substantial portions of the
// Software.
//
// THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT NOT LIMITED TO THE
// WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE AUTHORS OR
// COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR
// OTHERWISE, ARISING FROM, OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE SOFTWARE.

#ifndef PWB_H
#define PWB_H

#include <stdint.h>
#if __STDC_HOSTED__
#include <stdio.h>
#endif

// For functions with assembly in them. MIPS16 has neither syscall nor mfc0, so there they are called as 32-bit code.
#ifdef __mips16
#define PWB_ASSEMBLY static __attribute__((nomips16, noinline, unused))
#else
#define PWB_ASSEMBLY static inline __attribute__((always_inline))
#endif

// Markers. Each is one nop, and a note in the format of sys/sdt.h. `pwb run` records them; elsewhere they do nothing.
// A name is a string literal without quotes, backslashes or percent signs in it.
//
//     PWB_MARK("name", ...)       A hit, with up to six integers or pointers
//     PWB_BEGIN("name")           The start of a region, whose cost `pwb cost` shows
//     PWB_END("name")             Its end, in the same thread
//     PWB_TRACK(pointer, length)  Adds memory to the state that `pwb debug` tracks

#if __SIZEOF_POINTER__ == 8
#define PWB_WORD "8"
#else
#define PWB_WORD "4"
#endif

// clang-format off
#define PWB_NOTE(code, provider, name, places, ...)                                                                    \
    __asm__ __volatile__(code "\n"                                                                                     \
        ".pushsection .note.stapsdt, \"?\", @note\n"                                                                   \
        ".balign 4\n"                                                                                                  \
        ".4byte 8, 993f - 992f, 3\n"                                                                                   \
        ".asciz \"stapsdt\"\n"                                                                                         \
        "992: ." PWB_WORD "byte 990b, _.stapsdt.base, 0\n"                                                             \
        ".asciz \"" provider "\", \"" name "\", \"" places "\"\n"                                                      \
        "993: .balign 4\n"                                                                                             \
        ".popsection\n"                                                                                                \
        ".ifndef _.stapsdt.base\n"                                                                                     \
        ".pushsection .stapsdt.base, \"aG\", @progbits, .stapsdt.base, comdat\n"                                       \
        ".weak _.stapsdt.base\n"                                                                                       \
        ".hidden _.stapsdt.base\n"                                                                                     \
        "_.stapsdt.base: .byte 0\n"                                                                                    \
        ".popsection\n"                                                                                                \
        ".endif" : : __VA_ARGS__)

#define PWB_BEGIN(name) PWB_NOTE("nop\n990:", "pwb_begin", name, "", : "memory")
#define PWB_END(name) PWB_NOTE("990: nop", "pwb_end", name, "", : "memory")
#define PWB_TRACK(pointer, length) PWB_NOTE("990: nop", "pwb", "track", PWB_WORD "@%0 " PWB_WORD "@%1",                \
    PWB_VALUE(pointer), PWB_VALUE(length) : "memory")
#define PWB_MARK(...) PWB_MARK_WITH(PWB_COUNT(__VA_ARGS__, 6, 5, 4, 3, 2, 1, 0, 0), __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

#define PWB_VALUE(value) "nr"((long)(value))
#define PWB_COUNT(name, a, b, c, d, e, f, count, ...) PWB_PLACES_##count
#define PWB_MARK_WITH(places, name, a, b, c, d, e, f, ...) PWB_NOTE("990: nop", "pwb_mark", name, places,              \
    PWB_VALUE(a), PWB_VALUE(b), PWB_VALUE(c), PWB_VALUE(d), PWB_VALUE(e), PWB_VALUE(f))
#define PWB_PLACES_0 ""
#define PWB_PLACES_1 "-" PWB_WORD "@%0"
#define PWB_PLACES_2 PWB_PLACES_1 " -" PWB_WORD "@%1"
#define PWB_PLACES_3 PWB_PLACES_2 " -" PWB_WORD "@%2"
#define PWB_PLACES_4 PWB_PLACES_3 " -" PWB_WORD "@%3"
#define PWB_PLACES_5 PWB_PLACES_4 " -" PWB_WORD "@%4"
#define PWB_PLACES_6 PWB_PLACES_5 " -" PWB_WORD "@%5"
// clang-format on

// System calls. A failure gives the negated error number.

#if defined(__mips__)
enum { PWB_SYS_READ = 4003, PWB_SYS_CLOSE = 4006, PWB_SYS_IOCTL = 4054, PWB_SYS_PERF = 4333, PWB_IOCTL = 0x20002400 };

PWB_ASSEMBLY long pwb_syscall(long number, long a, long b, long c, long d, long e) {
    register long v0 __asm__("$2") = number, a0 __asm__("$4") = a, a1 __asm__("$5") = b;
    register long a2 __asm__("$6") = c, a3 __asm__("$7") = d;
    __asm__ volatile("addiu $sp, -24; sw %5, 16($sp); syscall; addiu $sp, 24"
                     : "+r"(v0), "+r"(a3)
                     : "r"(a0), "r"(a1), "r"(a2), "r"(e)
                     : "$1", "$3", "$8", "$9", "$10", "$11", "$12", "$13", "$14", "$15", "$24", "$25", "hi", "lo",
                       "memory");
    return a3 ? -v0 : v0;
}
#elif defined(__x86_64__)
enum { PWB_SYS_READ = 0, PWB_SYS_CLOSE = 3, PWB_SYS_IOCTL = 16, PWB_SYS_PERF = 298, PWB_IOCTL = 0x2400 };

PWB_ASSEMBLY long pwb_syscall(long number, long a, long b, long c, long d, long e) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8) : "rcx", "r11", "memory");
    return number;
}
#elif defined(__i386__)
enum { PWB_SYS_READ = 3, PWB_SYS_CLOSE = 6, PWB_SYS_IOCTL = 54, PWB_SYS_PERF = 336, PWB_IOCTL = 0x2400 };

PWB_ASSEMBLY long pwb_syscall(long number, long a, long b, long c, long d, long e) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c), "S"(d), "D"(e) : "memory");
    return number;
}
#else
#error "pwb.h is for MIPS32 and x86"
#endif

// Regions.

enum { PWB_MOST_EVENTS = 8 };

// What a function returns, negated, when it fails. These are errno's numbers, and the kernel may give others.
enum {
    PWB_NO_EVENT = 2, // The name is unknown, or the core does not count that.
    PWB_SHARED = 16,  // Other events had the counters for part of the region, so the counts are too low.
    PWB_TOO_MANY = 22 // The counters cannot hold these events at once.
};

struct pwb_region {
    uint64_t count[PWB_MOST_EVENTS]; // In the order of the names, from the last pwb_start to pwb_stop.
    int events;
    int fd[PWB_MOST_EVENTS];
    uint64_t time_missed;
    const char *names;
};

// The first version of struct perf_event_attr.
struct pwb_attributes {
    uint32_t type, size;
    uint64_t config, sample_period, sample_type, read_format;
    uint64_t disabled : 1, : 4, exclude_kernel : 1, exclude_hv : 1, : 57;
    uint64_t unused[2];
};

// Reads the name at the start of `text`, and returns its length, or 0 if it is unknown.
static inline int pwb_parse_event(const char *text, struct pwb_attributes *event) {
    static const struct {
        const char *name;
        uint32_t type, config;
    } known[] = {
        {"cycles", 0, 0},
        {"instructions", 0, 1},
        {"cache-references", 0, 2},
        {"cache-misses", 0, 3},
        {"branches", 0, 4},
        {"branch-misses", 0, 5},
        {"task-clock", 1, 1},
        {"L1-dcache-loads", 3, 0},
        {"L1-dcache-load-misses", 3, 0x10000},
        {"L1-dcache-stores", 3, 0x100},
        {"L1-dcache-store-misses", 3, 0x10100},
        {"L1-icache-load-misses", 3, 0x10001},
        {"LLC-loads", 3, 2},
        {"LLC-load-misses", 3, 0x10002},
        {"dTLB-load-misses", 3, 0x10003},
        {"iTLB-load-misses", 3, 0x10004},
    };
    int length = 0;
    while (text[length] && text[length] != ',')
        length++;
    for (unsigned i = 0; i < sizeof known / sizeof *known; i++) {
        int same = 0;
        while (same < length && text[same] == known[i].name[same])
            same++;
        event->type = known[i].type;
        event->config = known[i].config;
        if (same == length && !known[i].name[same])
            return length;
    }
    // A raw code, such as r2d.
    uint32_t code = 0;
    for (int i = 1; i < length; i++) {
        unsigned digit = (unsigned)text[i] - '0', letter = ((unsigned)text[i] | 32) - 'a';
        if (digit > 9 && letter > 5)
            return 0;
        code = code * 16 + (digit <= 9 ? digit : 10 + letter);
    }
    event->type = 4;
    event->config = code;
    return text[0] == 'r' && length >= 2 && length <= 9 ? length : 0;
}

static inline void pwb_close(struct pwb_region *region) {
    while (region->events > 0)
        pwb_syscall(PWB_SYS_CLOSE, region->fd[--region->events], 0, 0, 0, 0);
}

// Prepares to count the calling thread. `names` are as for `perf stat -e`, and must outlive the region. Returns 0.
static inline int pwb_open(struct pwb_region *region, const char *names) {
    enum { TIMES_AND_GROUP = 11, CLOSE_ON_EXEC = 8 };
    region->events = 0;
    region->time_missed = 0;
    region->names = names;
    do {
        struct pwb_attributes event;
        // An initialiser would call memset, which a freestanding program may lack.
        for (unsigned i = 0; i < sizeof event; i++)
            ((volatile char *)&event)[i] = 0;
        event.size = sizeof event;
        event.read_format = TIMES_AND_GROUP;
        event.disabled = region->events == 0;
        event.exclude_kernel = event.exclude_hv = 1;
        int length = pwb_parse_event(names, &event), leader = region->events ? region->fd[0] : -1;
        long fd = length ? -PWB_TOO_MANY : -PWB_NO_EVENT;
        if (length && region->events < PWB_MOST_EVENTS)
            fd = pwb_syscall(PWB_SYS_PERF, (long)&event, 0, -1, leader, CLOSE_ON_EXEC);
        if (fd < 0) {
            pwb_close(region);
            return (int)fd;
        }
        region->count[region->events] = 0;
        region->fd[region->events++] = (int)fd;
        names += length;
    } while (*names++);
    return 0;
}

static inline long pwb_request(const struct pwb_region *region, int request, int whole_group) {
    return pwb_syscall(PWB_SYS_IOCTL, region->events ? region->fd[0] : -1, PWB_IOCTL + request, whole_group, 0, 0);
}

// Starts counting from zero.
static inline void pwb_start(struct pwb_region *region) {
    enum { ENABLE = 0, RESET = 3 };
    pwb_request(region, RESET, 1);
    pwb_request(region, ENABLE, 0);
}

// Stops counting and fills in region->count. Returns 0.
static inline int pwb_stop(struct pwb_region *region) {
    enum { DISABLE = 1, ENABLED = 1, RUNNING = 2, COUNTS = 3 };
    uint64_t words[COUNTS + PWB_MOST_EVENTS];
    long result = pwb_request(region, DISABLE, 0);
    if (result == 0)
        result = pwb_syscall(PWB_SYS_READ, region->fd[0], (long)words, sizeof words, 0, 0);
    if (result < 0)
        return (int)result;
    for (int i = 0; i < region->events; i++)
        region->count[i] = ((volatile uint64_t *)words)[COUNTS + i];
    uint64_t missed_before = region->time_missed;
    region->time_missed = words[ENABLED] - words[RUNNING];
    return region->time_missed == missed_before ? 0 : -PWB_SHARED;
}

#if __STDC_HOSTED__
// Prints a line for each event.
static inline void pwb_print(const struct pwb_region *region, FILE *file) {
    const char *name = region->names;
    for (int i = 0; i < region->events; i++, name++) {
        fprintf(file, "%15llu  ", (unsigned long long)region->count[i]);
        while (*name && *name != ',')
            fputc(*name++, file);
        fputs(region->time_missed ? " (the counters were shared)\n" : "\n", file);
    }
}
#endif

// Registers. On every core:
//
//     pwb_counters()               how many programmable counters there are
//     pwb_counter_start(n, event)  counts from zero; `event` is the number on MIPS, and the raw code on x86
//     pwb_counter_read(n)          32 bits on MIPS, 48 on x86
//     pwb_counter_stop(n)
//     pwb_ticks()                  Count, a step for two cycles, on MIPS; the time-stamp counter on x86

#ifdef __mips__
// Any CP0 register, by constant number and select. These two are not for MIPS16 functions.
#define PWB_MFC0(number, select)                                                                                       \
    __extension__({                                                                                                    \
        uint32_t pwb_value;                                                                                            \
        __asm__ volatile("mfc0 %0, $%1, %2" : "=r"(pwb_value) : "i"(number), "i"(select) : "memory");                  \
        pwb_value;                                                                                                     \
    })
#define PWB_MTC0(number, select, value)                                                                                \
    __extension__({ __asm__ volatile("mtc0 %z0, $%1, %2" : : "Jr"(value), "i"(number), "i"(select) : "memory"); })

#define PWB_READ_PAIR(n, half)                                                                                         \
    (n == 0   ? PWB_MFC0(25, half)                                                                                     \
     : n == 1 ? PWB_MFC0(25, 2 + half)                                                                                 \
     : n == 2 ? PWB_MFC0(25, 4 + half)                                                                                 \
              : PWB_MFC0(25, 6 + half))
#define PWB_WRITE_PAIR(n, half, value)                                                                                 \
    (n == 0   ? PWB_MTC0(25, half, value)                                                                              \
     : n == 1 ? PWB_MTC0(25, 2 + half, value)                                                                          \
     : n == 2 ? PWB_MTC0(25, 4 + half, value)                                                                          \
              : PWB_MTC0(25, 6 + half, value))

PWB_ASSEMBLY uint32_t pwb_read_perfctl(int n) { return PWB_READ_PAIR(n, 0); }
PWB_ASSEMBLY uint32_t pwb_read_perfcnt(int n) { return PWB_READ_PAIR(n, 1); }
PWB_ASSEMBLY void pwb_write_perfctl(int n, uint32_t value) { PWB_WRITE_PAIR(n, 0, value); }
PWB_ASSEMBLY void pwb_write_perfcnt(int n, uint32_t value) { PWB_WRITE_PAIR(n, 1, value); }
PWB_ASSEMBLY uint32_t pwb_read_prid(void) { return PWB_MFC0(15, 0); }
PWB_ASSEMBLY uint32_t pwb_read_config1(void) { return PWB_MFC0(16, 1); }
PWB_ASSEMBLY uint32_t pwb_ticks(void) { return PWB_MFC0(9, 0); }

static inline int pwb_counters(void) {
    int count = pwb_read_config1() >> 4 & 1;
    while (count > 0 && pwb_read_perfctl(count - 1) >> 31)
        count++;
    return count;
}

static inline uint32_t pwb_counter_read(int n) { return pwb_read_perfcnt(n); }
static inline void pwb_counter_stop(int n) { pwb_write_perfctl(n, 0); }

static inline void pwb_counter_start(int n, uint32_t event) {
    enum { ALL_MODES = 15 };
    pwb_counter_stop(n);
    pwb_write_perfcnt(n, 0);
    pwb_write_perfctl(n, event << 5 | ALL_MODES);
}
#else
enum { PWB_MSR_COUNTER = 0xc1, PWB_MSR_SELECT = 0x186 };

PWB_ASSEMBLY uint64_t pwb_rdpmc(uint32_t counter) {
    uint32_t low, high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(counter) : "memory");
    return (uint64_t)high << 32 | low;
}

PWB_ASSEMBLY uint64_t pwb_rdmsr(uint32_t msr) {
    uint32_t low, high;
    __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(msr) : "memory");
    return (uint64_t)high << 32 | low;
}

PWB_ASSEMBLY void pwb_wrmsr(uint32_t msr, uint64_t value) {
    __asm__ volatile("wrmsr" : : "c"(msr), "a"((uint32_t)value), "d"((uint32_t)(value >> 32)) : "memory");
}

PWB_ASSEMBLY uint64_t pwb_ticks(void) {
    uint32_t low, high;
    __asm__ volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

static inline int pwb_counters(void) {
    uint32_t leaf = 0xa;
    __asm__ volatile("cpuid" : "+a"(leaf) : : "ebx", "ecx", "edx");
    return leaf >> 8 & 0xff;
}

static inline uint64_t pwb_counter_read(int n) { return pwb_rdpmc(n); }
static inline void pwb_counter_stop(int n) { pwb_wrmsr(PWB_MSR_SELECT + n, 0); }

static inline void pwb_counter_start(int n, uint32_t event) {
    enum { ENABLE_IN_ALL_MODES = 0x430000 };
    pwb_counter_stop(n);
    pwb_wrmsr(PWB_MSR_COUNTER + n, 0);
    pwb_wrmsr(PWB_MSR_SELECT + n, event | ENABLE_IN_ALL_MODES);
}
#endif

#endif
