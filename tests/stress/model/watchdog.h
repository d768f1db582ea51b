/* Turning a hang into a prompt failure that says where each thread is. */
#ifndef MODEL_WATCHDOG_H
#define MODEL_WATCHDOG_H

#include <stddef.h>

/*
 * Starts a thread that ends the process with a failure, after calling `describe`, if `progress`
 * gives the same number for half a minute.
 */
void watchdog_start(size_t (*progress)(void), void (*describe)(void));

void watchdog_stop(void);

#endif
