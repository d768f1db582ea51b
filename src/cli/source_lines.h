/* Finds the source lines of code with libdw, for `devmem report` and for the checker. */
#ifndef DEVMEM_CLI_SOURCE_LINES_H
#define DEVMEM_CLI_SOURCE_LINES_H

#include <elfutils/libdwfl.h>

#include <stdbool.h>

/*
 * Receives one line as "path:number", and returns whether it wants the next. `call` is the inlined
 * call that stands on the line, or NULL for the line of the code itself.
 */
typedef bool source_visitor(void *context, const char *line, Dwarf_Die *call);

/* Opens a program or library. `*dwfl` must be given to dwfl_end(), even if this returns NULL. */
Dwfl_Module *source_open(const char *path, Dwfl **dwfl);

/* Visits the line of the code at `address`, and then that of each inlined call around it. */
void source_visit_lines(Dwfl_Module *module, Dwarf_Addr address, source_visitor *visit,
                        void *context);

#endif
