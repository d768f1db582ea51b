/* Finds misspelt DEVMEM_ variables, which would otherwise be ignored without a word. */
#ifndef DEVMEM_CLI_VARIABLES_H
#define DEVMEM_CLI_VARIABLES_H

/* Calls `warn` for each variable in the environment that starts with DEVMEM_ but is not known. */
void variables_find_unknown(void (*warn)(const char *finding, const char *remedy));

#endif
