// The part of the C library that a bare-metal program gets. It may define any of it itself.
// SPDX-License-Identifier: MIT

#include <board.h>
#include <stdarg.h>

// The second attribute stops the compiler from turning memset's loop into a call of memset.
#define LIBRARY __attribute__((weak, optimize("no-tree-loop-distribute-patterns")))

typedef uint32_t word __attribute__((may_alias, aligned(1)));

void board_write(const char *bytes, size_t size);

LIBRARY void *memmove(void *to, const void *from, size_t size) {
    for (size_t n = 0; n < size; n++) {
        size_t at = (uintptr_t)to < (uintptr_t)from ? n : size - 1 - n;
        ((char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

LIBRARY void *memcpy(void *to, const void *from, size_t size) {
    size_t n = 0;
    for (; size - n >= 4; n += 4)
        *(word *)((char *)to + n) = *(const word *)((const char *)from + n);
    for (; n < size; n++)
        ((char *)to)[n] = ((const char *)from)[n];
    return to;
}

LIBRARY void *memset(void *to, int byte, size_t size) {
    size_t n = 0;
    for (; size - n >= 4; n += 4)
        *(word *)((char *)to + n) = (unsigned char)byte * 0x01010101u;
    for (; n < size; n++)
        ((char *)to)[n] = byte;
    return to;
}

LIBRARY int memcmp(const void *left, const void *right, size_t size) {
    for (const unsigned char *l = left, *r = right; size--; l++, r++)
        if (*l != *r)
            return *l - *r;
    return 0;
}

LIBRARY size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

LIBRARY int strcmp(const char *left, const char *right) { return memcmp(left, right, strlen(left) + 1); }

LIBRARY void abort(void) { __builtin_trap(); }

// Text on its way to the host. A short line goes in one piece, so that those of several TCs do not mix.
struct output {
    int count;
    char buffer[128];
};

static void put(struct output *output, char character) {
    output->buffer[output->count++ % sizeof output->buffer] = character;
    if (output->count % sizeof output->buffer == 0)
        board_write(output->buffer, sizeof output->buffer);
}

static void pad(struct output *output, char filler, int count) {
    while (count-- > 0)
        put(output, filler);
}

// Writes the digits so that they end at `end`, and returns the first.
static char *digits(char *end, unsigned long long number, unsigned base) {
    do
        *--end = "0123456789abcdef"[number % base];
    while (number /= base);
    return end;
}

// Prints the conversion that starts after a %, and returns its last character.
static const char *convert(struct output *output, const char *format, va_list *arguments) {
    int is_left = 0, has_zeros = 0, width = 0, longs = 0;
    for (; *format == '-' || *format == '0'; format++)
        *(*format == '-' ? &is_left : &has_zeros) = 1;
    for (; *format >= '0' && *format <= '9'; format++)
        width = 10 * width + *format - '0';
    for (; *format == 'l' || *format == 'z'; format++)
        longs++;

    char room[20], *end = room + sizeof room, *text = end - 1;
    const char *prefix = "";
    if (*format == 'd' || *format == 'i') {
        long long number = longs > 1 ? va_arg(*arguments, long long) : va_arg(*arguments, int);
        prefix = number < 0 ? "-" : "";
        text = digits(end, number < 0 ? 0ull - number : 0ull + number, 10);
    } else if (*format == 'u' || *format == 'x' || *format == 'p') {
        unsigned long long number = longs > 1 ? va_arg(*arguments, unsigned long long) : va_arg(*arguments, unsigned);
        prefix = *format == 'p' ? "0x" : "";
        text = digits(end, number, *format == 'u' ? 10 : 16);
    } else if (*format == 's') {
        text = va_arg(*arguments, char *);
        end = text + strlen(text);
    } else if (*format == 'c' || *format == '%') {
        *text = *format == 'c' ? va_arg(*arguments, int) : '%';
    } else {
        // The arguments after this one could not be found, so anything more would be wrong.
        puts("printf: the bare-metal runtime lacks a conversion in this format");
        abort();
    }

    width -= strlen(prefix) + (end - text);
    pad(output, ' ', is_left || has_zeros ? 0 : width);
    while (*prefix)
        put(output, *prefix++);
    pad(output, '0', !is_left && has_zeros ? width : 0);
    while (text < end)
        put(output, *text++);
    pad(output, ' ', is_left ? width : 0);
    return format;
}

LIBRARY int printf(const char *format, ...) {
    struct output output;
    output.count = 0;
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++) {
        if (*format == '%')
            format = convert(&output, format + 1, &arguments);
        else
            put(&output, *format);
    }
    va_end(arguments);
    board_write(output.buffer, output.count % sizeof output.buffer);
    return output.count;
}

LIBRARY int puts(const char *text) { return printf("%s\n", text); }

LIBRARY int putchar(int character) {
    printf("%c", character);
    return (unsigned char)character;
}
