/* The temperature of a square plate whose edges stay at 0 degrees. docs/tutorial.md uses it. */
#ifndef PLATE_H
#define PLATE_H

enum {
    WIDTH = 128,
    CELLS = WIDTH * WIDTH,
    CENTRE = WIDTH / 2 * WIDTH + WIDTH / 2,
    ROUNDS = 4,
    STEPS = 100, /* in each round; it must be even */
};

/* Advances `heat` by STEPS time steps on the device, where all three arrays must be mapped. */
void advance(double *heat, double *scratch, const double *heaters);

#endif
