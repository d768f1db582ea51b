/* Writing JSON. */
#ifndef DEVMEM_CLI_JSON_H
#define DEVMEM_CLI_JSON_H

#include <stdio.h>

/* Writes a quoted string, or null for NULL. A byte that is not UTF-8 becomes U+FFFD. */
void json_print_string(FILE *stream, const char *text);

#endif
