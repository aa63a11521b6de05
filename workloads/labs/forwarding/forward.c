// A router's inner loop, on bare metal. Every TC serves a port of its own, and they share 10,080 packets evenly.
//
//     forward ROUTES [voice]
//
// ROUTES is the size of the routing table, a power of two from 16 to 65536. With `voice`, the last TC's port carries
// telephone calls, and that TC joins the policy manager's most favoured group.

#include <board.h>

// Keeps a function whole, so that it has a row of its own in the profile.
#define SEPARATE __attribute__((noipa))

// Any number of TCs up to 9 divides the packets.
enum { PACKETS = 10080, MOST_TCS = 9, MOST_ROUTES = 65536, NEXT_HOPS = 4096, FAVOURED_GROUP = 3, FINISHED_CELL = 8 };

// An IPv4 header and the ports of UDP, in a cache line of their own.
struct packet {
    union {
        uint16_t halves[10];
        struct {
            uint16_t version, length, id, fragment;
            uint8_t time_to_live, protocol;
            uint16_t checksum;
            uint32_t source, destination;
        };
    };
    uint32_t udp_ports, next_hop, queue;
};

// A route names a next hop, which has the address to send to. Each fills a cache line.
struct entry {
    uint32_t value, unused[7];
};

struct port {
    struct packet *first, *end;
    uint32_t dropped;
    int is_voice;
} __attribute__((aligned(32)));

static struct packet packets[PACKETS] __attribute__((aligned(32)));
static struct entry routes[MOST_ROUTES] __attribute__((aligned(32))), next_hops[NEXT_HOPS] __attribute__((aligned(32)));
static struct port ports[MOST_TCS];
static uint32_t route_count;

// The ones' complement sum of a header, which is all ones if the header is whole.
static inline uint32_t header_sum(const struct packet *packet) {
    uint32_t sum = 0;
#pragma GCC unroll 10
    for (int i = 0; i < 10; i++)
        sum += packet->halves[i];
    sum = (sum & 0xffff) + (sum >> 16);
    return (sum + (sum >> 16)) & 0xffff;
}

// Spreads the flows over 16 output queues, and keeps each flow's packets in one.
static inline uint32_t queue_of(const struct packet *packet) {
    uint32_t hash = packet->source ^ packet->udp_ports;
#pragma GCC unroll 4
    for (int round = 0; round < 4; round++) {
        hash += hash << 10;
        hash ^= hash >> 6;
    }
    return hash % 16;
}

// Three loads in a row each need the one before: the header, its route, and that route's next hop.
SEPARATE static void forward(struct port *port) {
    uint32_t mask = route_count - 1;
    for (struct packet *packet = port->first; packet < port->end; packet++) {
#ifdef PREFETCH
        __builtin_prefetch(packet + 1);
#endif
        if (header_sum(packet) != 0xffff || packet->time_to_live <= 1) {
            port->dropped++;
            continue;
        }
        uint32_t route = routes[packet->destination >> 16 & mask].value;
        packet->next_hop = next_hops[route].value;
        packet->queue = queue_of(packet);
        packet->time_to_live--;
        packet->checksum = 0;
        packet->checksum = ~header_sum(packet);
    }
}

static void serve(void *argument) {
    struct port *port = argument;
    if (port->is_voice)
        BOARD_WRITE(BOARD_TC_SCHEDULE, FAVOURED_GROUP);
    forward(port);
    board_signal(FINISHED_CELL);
}

SEPARATE static void make_routes(void) {
    for (uint32_t hop = 0; hop < NEXT_HOPS; hop++)
        next_hops[hop].value = 0x0a000000 + hop;
    for (uint32_t route = 0; route < route_count; route++)
        routes[route].value = route % NEXT_HOPS;
}

// There are so many that the first have left the cache again, as if a network device had written them to memory.
SEPARATE static void receive_packets(void) {
    uint32_t state = 1;
    for (struct packet *packet = packets; packet < packets + PACKETS; packet++) {
        state = state * 1664525 + 1013904223;
        packet->version = 0x4500, packet->length = 64, packet->time_to_live = 64, packet->protocol = 17;
        packet->source = state * 69069, packet->destination = state, packet->udp_ports = state >> 7;
        packet->checksum = ~header_sum(packet);
    }
}

// Prints what must not depend on the TCs.
SEPARATE static int check_packets(int tcs) {
    uint32_t digest = 0, bad = 0;
    for (struct packet *packet = packets; packet < packets + PACKETS; packet++) {
        digest = digest * 31 + packet->next_hop + packet->queue;
        bad += header_sum(packet) != 0xffff || packet->time_to_live != 63;
    }
    for (int tc = 0; tc < tcs; tc++)
        bad += ports[tc].dropped;
    printf("%d packets, %u bad, digest %08x\n", PACKETS, bad, digest);
    return bad != 0;
}

int main(int argc, char **argv) {
    for (const char *digit = argc > 1 ? argv[1] : ""; *digit && route_count <= MOST_ROUTES; digit++)
        route_count = 10 * route_count + *digit - '0';
    if (route_count < 16 || route_count > MOST_ROUTES || (route_count & (route_count - 1))) {
        puts("usage: forward ROUTES [voice], where ROUTES is a power of two from 16 to 65536");
        return 2;
    }
    make_routes();
    receive_packets();

    int tcs = board_tcs(), share = PACKETS / tcs;
    for (int tc = 0; tc < tcs; tc++)
        ports[tc].first = packets + tc * share, ports[tc].end = ports[tc].first + share;
    ports[tcs - 1].is_voice = argc > 2 && strcmp(argv[2], "voice") == 0;
    for (int tc = 1; tc < tcs; tc++)
        board_start(tc, serve, &ports[tc]);
    serve(&ports[0]);
    for (int tc = 0; tc < tcs; tc++)
        board_await(FINISHED_CELL);
    return check_packets(tcs);
}
