// Floating point: moves a cluster of bodies under gravity in double precision, with square roots and divisions.

#include "bench.h"

#include <math.h>

enum { BODIES = 32, STEPS = 100, AXES = 3 };

static const double TIME_STEP = 0.001;
// Added to each squared distance, so that a close pass does not magnify rounding errors.
static const double SOFTENING = 0.05;

static struct body { double mass, position[AXES], velocity[AXES]; } bodies[BODIES];

static double random_fraction(void) { return next_random() / 4294967296.0; }

static void scatter_at_rest(void) {
    for (struct body *body = bodies; body < bodies + BODIES; body++) {
        body->mass = 0.1 + random_fraction();
        for (int axis = 0; axis < AXES; axis++) {
            body->position[axis] = 4 * random_fraction();
            body->velocity[axis] = 0;
        }
    }
}

static void attract(struct body *a, struct body *b) {
    double offset[AXES], squared = SOFTENING;
    for (int axis = 0; axis < AXES; axis++) {
        offset[axis] = b->position[axis] - a->position[axis];
        squared += offset[axis] * offset[axis];
    }
    double pull = TIME_STEP / (squared * sqrt(squared));
    for (int axis = 0; axis < AXES; axis++) {
        a->velocity[axis] += offset[axis] * pull * b->mass;
        b->velocity[axis] -= offset[axis] * pull * a->mass;
    }
}

static void step(void) {
    for (int i = 0; i < BODIES; i++)
        for (int j = 0; j < i; j++)
            attract(&bodies[i], &bodies[j]);
    for (struct body *body = bodies; body < bodies + BODIES; body++)
        for (int axis = 0; axis < AXES; axis++)
            body->position[axis] += body->velocity[axis] * TIME_STEP;
}

static double checked_kinetic_energy(void) {
    double energy = 0;
    for (int axis = 0; axis < AXES; axis++) {
        double momentum = 0;
        for (const struct body *body = bodies; body < bodies + BODIES; body++) {
            momentum += body->mass * body->velocity[axis];
            energy += body->mass * body->velocity[axis] * body->velocity[axis] / 2;
        }
        check(fabs(momentum) < 1e-9, "the cluster as a whole stays at rest");
    }
    return energy;
}

int main(int argc, char **argv) {
    int size = size_argument(argc, argv);
    double energy = 0;
    for (int round = 0; round < size; round++) {
        scatter_at_rest();
        for (int i = 0; i < STEPS; i++)
            step();
        energy += checked_kinetic_energy();
    }
    // The last digits are left out, because the x87 rounds differently.
    print_checksum((uint32_t)(energy / size * 1e6));
}
