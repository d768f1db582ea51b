#ifndef ROUND_TRIP_H
#define ROUND_TRIP_H

/* Sends a number to device 0 and fetches it again. Returns NULL, or what went wrong. */
const char *round_trip(void);

#endif
