/*
 * The memory that holds all checked devices' bytes and the records of them. The program's process
 * and the kernels' share it, at the same addresses.
 *
 * The devices' bytes are mapped twice. The program and its kernels have the addresses of one
 * mapping, whose pages are closed. The emulator copies through the other, which is always open.
 */
#ifndef DM_CHECKER_ARENA_H
#define DM_CHECKER_ARENA_H

#include "base/intervals.h"
#include "plugin/checker/checker.h"
#include "plugin/emulator/variables.h"

#include <sys/types.h>

enum {
    DM_GRANULE = 128 << 10, /* a block's slot is this size times a power of two */
    DM_SLOT_SIZES = 24,
    DM_MOST_MEMBERS = 6,
    DM_MOST_SIGHTINGS = 64,
    DM_MOST_BINDINGS = 1 << 18,
    DM_CANARY = 0xA5, /* fills what a block leaves of its first and last page */
};

enum dm_block_kind {
    DM_MAPPING,  /* of one clause, of the members of one struct, or of one devmem buffer */
    DM_PACKED,   /* several clauses that libgomp has put together */
    DM_RAW,      /* from omp_target_alloc */
    DM_VARIABLE, /* a device's copy of a `declare target` variable */
    DM_UNIFIED,  /* devmem's managed memory, which anyone may use */
};

/* The parts of a struct that are mapped, counted from the first of them. */
struct dm_members {
    size_t offset;  /* of the first in the struct */
    unsigned count; /* 0 if this is no struct */
    struct {
        uint32_t start, end;
    } parts[DM_MOST_MEMBERS];
};

/* One allocation. Its record stays with its slot, so that a use after its end can be explained. */
struct dm_checked {
    unsigned char *slot;
    unsigned slot_size; /* an index, for DM_GRANULE << slot_size bytes */
    uint32_t next_free; /* like other numbers of blocks, an index plus one */
    size_t kept_bytes;  /* of pages, before `pages_end`, that take memory */
    unsigned char *pages, *pages_end;
    unsigned long serial; /* counts the blocks that it has had */

    /* A new block has zeros from here on. */
    unsigned char *start;
    size_t bytes, charged;
    int device;
    enum dm_block_kind kind;
    bool is_live;
    bool is_abandoned;    /* it has ended, but libgomp has not freed it */
    bool is_exact;        /* its bytes have states */
    bool is_open_to_host; /* after a finding, so that the program can go on */
    bool was_on_heap;     /* its host bytes, when they were mapped */
    struct dm_members members;

    /* These belong to the running kernel. */
    bool touched, read, written;
    bool accumulated; /* by an atomic operation, as a reduction ends with */
    unsigned steps;   /* accesses that were followed one at a time */
    uint32_t next_touched;

    /* The rest has meaning only in the program's process. */
    const void *site, *end_site; /* the calls that made it and ended it */
    unsigned clause;             /* its place among those of its directive */
    char *name;                  /* of a buffer or a variable, with quotes */
    unsigned char *host;         /* of a mapping, or NULL */
    struct dm_interval on_host;  /* the same bytes, in the index of live mappings */
    bool has_rival;              /* another device has downloaded into them since their last copy */
    unsigned char *synced;       /* the host's bytes as they were at their last copy */
    size_t known, known_end;     /* the part of `synced` that is filled */
    unsigned reads_since_copy;   /* in kernels */
    const void *writer;          /* the last kernel that wrote to it */
    bool is_unsaved;             /* nothing has read what that kernel wrote */
    bool has_sum;                /* that kernel accumulated in it */
};

enum dm_sighting_kind {
    DM_SAW_STRAY,     /* an access to memory that is in no block */
    DM_SAW_OUTSIDE,   /* one beside a block, or to one that has ended or is another device's */
    DM_SAW_UNWRITTEN, /* a read of bytes that nothing has filled */
    DM_SAW_STATIC,    /* an access to a variable that is not on the device */
    DM_SAW_CRASH,     /* any other fault; `address` is the signal */
};

/* Something wrong that a kernel did. The program's process makes a finding of it. */
struct dm_sighting {
    enum dm_sighting_kind kind;
    const void *code;
    const unsigned char *address; /* NULL, with `has_no_address`, if the processor does not say */
    bool has_no_address, writes;
};

/* The kernel that is running. There is one at a time. */
struct dm_running {
    struct dm_launch launch;
    bool is_exact;   /* its code reports its accesses */
    bool is_careful; /* worth many faults, to see accesses one at a time */
    bool has_failed; /* it cannot go on after its last sighting */
    bool has_exited;
    int exit_status;
    unsigned static_steps;
    unsigned long steps_left; /* for this kernel and all later ones */
    uint32_t first_touched;
    unsigned sighting_count;
    struct dm_sighting sightings[DM_MOST_SIGHTINGS];
};

/* What is shared and is not in an array of its own. */
struct dm_shared {
    size_t used;       /* of the devices' addresses */
    size_t cells_used; /* bytes */
    unsigned char *free_cells;
    uint32_t block_count;
    struct {
        uint32_t first, last, count;
    } free_slots[DM_SLOT_SIZES];
    size_t kept_bytes; /* in free slots */
    struct dm_running running;
    struct dm_binding bindings[DM_MOST_BINDINGS];
};

/* What is known about a page of a block. */
enum {
    DM_PAGE_FILLED = 1, /* something has been put in it */
};

struct dm_arena {
    unsigned char *start; /* of the devices' addresses */
    size_t size;
    size_t cell_zone; /* so many bytes at the start are small cells, which are never closed */
    unsigned char *open;
    unsigned char *states;        /* one for each byte; see exact/view.h */
    unsigned char *page_flags;    /* one for each page */
    unsigned char *touched_pages; /* the same: the running kernel has reported an access there */
    uint32_t *owners;             /* the number of the block of each granule */
    struct dm_checked *blocks;
    struct dm_shared *shared;
};

extern struct dm_arena dm_arena;

/* It does nothing a second time. False, with errno, if the system has no such memory. */
bool dm_arena_create(void);

/* Gives a range of the devices' addresses, and its states, back to the system. */
void dm_arena_discard(const unsigned char *address, size_t bytes);

/* A fork that the checker makes itself goes on sharing the arena. Any other child gets a copy. */
pid_t dm_arena_fork(void);

static inline size_t dm_arena_offset(const void *address)
{
    return (uintptr_t)address - (uintptr_t)dm_arena.start;
}

static inline bool dm_arena_holds(const void *address)
{
    return dm_arena_offset(address) < dm_arena.size;
}

static inline unsigned char *dm_open_address(const void *address)
{
    return dm_arena.open + dm_arena_offset(address);
}

static inline unsigned char *dm_states_at(const void *address)
{
    return dm_arena.states + dm_arena_offset(address);
}

static inline unsigned char *dm_page_flags_at(const void *address)
{
    return dm_arena.page_flags + dm_arena_offset(address) / DM_PAGE;
}

static inline struct dm_checked *dm_block_numbered(uint32_t number)
{
    return number ? &dm_arena.blocks[number - 1] : NULL;
}

static inline uint32_t dm_block_number(const struct dm_checked *block)
{
    return (uint32_t)(block - dm_arena.blocks) + 1;
}

/* The block, live or ended, whose pages or guards hold the address. It takes no lock. */
static inline struct dm_checked *dm_block_near(const void *address)
{
    return dm_arena_holds(address)
               ? dm_block_numbered(dm_arena.owners[dm_arena_offset(address) / DM_GRANULE])
               : NULL;
}

/* Stands for the clause or the variable that a block is of, the same each time that it is made. */
static inline const void *dm_block_origin(const struct dm_checked *block)
{
    return block->site ? (const char *)block->site + block->clause : (const char *)block->host;
}

static inline bool dm_block_holds(const struct dm_checked *block, const void *address)
{
    return (uintptr_t)address - (uintptr_t)block->start < block->bytes;
}

#endif
