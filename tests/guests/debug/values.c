// Globals of every kind, with values that the tests know.
#include <stdbool.h>

enum colour { RED, GREEN = 5, BLACK = -1 };

struct node {
    short id;
    struct node *next;
};

struct flags {
    unsigned char low : 3;
    int sign : 4;
    enum colour colour : 5;
    unsigned long long wide : 40;
    bool on : 1;
};

typedef struct {
    struct node *items[3];
    union {
        unsigned word;
        unsigned char bytes[4];
    };
    void (*notify)(void);
} queue_t;

__attribute__((noipa)) void ready(void) {}

struct node nodes[3] = {{1, &nodes[1]}, {2, &nodes[2]}, {-3, &nodes[0]}};
queue_t queue = {{&nodes[0], 0, &nodes[1]}, {0x01020304}, ready};
struct flags flags = {5, -3, BLACK, 0x123456789a, true};
const volatile long long large = -5000000000;
double ratio = 0.1;
float grid[2][2] = {{1.5f, 2}, {3, -4}};
char name[8] = "a\nb";
const char *greeting = "hello";
int zeros[100] = {7};
__thread int mine;

int main(void) {
    static volatile int calls;
    calls = 42;
    ready();
    flags.sign = 6;
    nodes[2].id = 9;
    ready();
    flags.sign = -3;
    nodes[2].id = -3;
    ready();
    return mine;
}
