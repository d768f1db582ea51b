/* The program's `declare target link` variables. */
#ifndef DM_DEVICES_LINK_VARIABLES_H
#define DM_DEVICES_LINK_VARIABLES_H

#include <stdbool.h>

/* In a program with very many of them, it may also say true of bytes that lie between two. */
bool dm_may_be_link_variable(const void *address);

#endif
