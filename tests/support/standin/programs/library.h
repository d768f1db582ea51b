/* A library with an image of its own. */
#ifndef STANDIN_PROGRAMS_LIBRARY_H
#define STANDIN_PROGRAMS_LIBRARY_H

/* Adds to a total that the library keeps on device 0, and returns it. The total starts at 100. */
int add_to_device_total(int amount);

#endif
