#include "mappings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static FILE *open_list(void)
{
    FILE *list = fopen("/proc/self/maps", "re");
    if (list == NULL) {
        perror("stand-in CUDA driver: /proc/self/maps");
        abort();
    }
    return list;
}

/*
 * Reads on to the mapping that holds the address. The lines are in rising order, and each reads
 * "start-end rwxp offset device inode path". *
 */
static bool read_to(FILE *list, uintptr_t address, struct mapping *mapping)
{
    char *line = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getline(&line, &room, list) > 0) {
        char *rest = NULL;
        mapping->start = strtoul(line, &rest, 16);
        mapping->end = strtoul(rest + 1, &rest, 16);
        found = mapping->start <= address && address < mapping->end;
        if (found) {
            mapping->protection = (rest[1] == 'r' ? PROT_READ : 0) |
                                  (rest[2] == 'w' ? PROT_WRITE : 0) |
                                  (rest[3] == 'x' ? PROT_EXEC : 0);
            mapping->offset = strtoull(rest + 5, &rest, 16);
            rest += strcspn(rest, "/");
            snprintf(mapping->path, sizeof mapping->path, "%.*s", (int)strcspn(rest, "\n"), rest);
        }
    }
    free(line);
    return found;
}

bool mappings_find(uintptr_t address, struct mapping *mapping)
{
    FILE *list = open_list();
    bool found = read_to(list, address, mapping);
    fclose(list);
    return found;
}

bool mappings_allow(uintptr_t address, size_t bytes, int protection)
{
    FILE *list = open_list();
    uintptr_t end = address + bytes;
    struct mapping mapping;
    while (address < end && read_to(list, address, &mapping) &&
           (mapping.protection & protection) == protection) {
        address = mapping.end;
    }
    fclose(list);
    return address >= end;
}
