/*
 * A kernel of any length, for the benchmarks of overlap. It is an ordinary launch, with as many
 * teams as the runtime gives it. A kernel of one team would hide what such a launch costs: libgomp
 * keeps its small stacks, but frees an ordinary kernel's, and a free waits for every copy.
 */
#ifndef BENCH_SPIN_H
#define BENCH_SPIN_H

#include <stddef.h>

/* Runs the kernel on device 0. Its length grows in proportion to `rounds`. */
void spin(size_t rounds);

/* The rounds with which the kernel takes about that long; 0 if a launch alone takes longer. */
size_t spin_rounds_for(double seconds);

/*
 * For the emulated device only, a launch that does nothing on one thread. That device has no stacks
 * to free, and its teams would take host cores from the copies, which a GPU's do not.
 */
void launch_on_one_thread(void);

#endif
