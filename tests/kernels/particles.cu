// Moves particles, with the settings in a struct passed by value.
#include "compat.h"

struct Settings {
    float gravity[3];
    float dt;
    u64 count;
    short steps;
    bool bounce;
};

struct Particle {
    float position[3], velocity[3];
};

KERNEL particles(Settings settings, Particle* all) {
    u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= settings.count) return;
    Particle p = all[i];
    for (int step = 0; step < settings.steps; step++) {
        for (int axis = 0; axis < 3; axis++) {
            p.velocity[axis] = fmaf(settings.gravity[axis], settings.dt, p.velocity[axis]);
            p.position[axis] = fmaf(p.velocity[axis], settings.dt, p.position[axis]);
        }
        if (settings.bounce && p.position[1] < 0) {
            p.position[1] = -p.position[1];
            p.velocity[1] *= -0.75f;
        }
    }
    all[i] = p;
}
