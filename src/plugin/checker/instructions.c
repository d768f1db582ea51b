#include "plugin/checker/signals.h"

#include <string.h>

#ifdef __x86_64__

const bool dm_processor_is_supported = true;

enum {
    FAULT_WRITES = 2,
    FAULT_FETCHES = 16,
    TRAP_FLAG = 0x100,
    LOCK_PREFIX = 0xF0,
    TWO_BYTE_OPCODE = 0x0F,
};

static bool is_among(unsigned char byte, const char *bytes, size_t count)
{
    return memchr(bytes, byte, count) != NULL;
}

#define IS_AMONG(byte, bytes) is_among(byte, bytes, sizeof(bytes) - 1)

/*
 * The processor calls an instruction that reads and writes memory a write. `and` and `or` with a
 * constant are left as that, since they are how a compiler stores a bit-field, or a 0 in few bytes.
 */
static bool also_reads(const unsigned char *code, bool *is_atomic)
{
    for (; IS_AMONG(*code, "\xF0\xF2\xF3\x66\x67\x2E\x3E\x26\x36\x64\x65") || *code >> 4 == 4;
         code++) {
        *is_atomic |= *code == LOCK_PREFIX;
    }
    if (*code == TWO_BYTE_OPCODE) { /* double shifts, bit changes, cmpxchg and xadd */
        return IS_AMONG(code[1], "\xA4\xA5\xAB\xAC\xAD\xB0\xB1\xB3\xBA\xBB\xC0\xC1\xC7");
    }
    if (IS_AMONG(*code, "\x80\x81\x83")) {
        const int operation = code[1] >> 3 & 7;
        return *is_atomic || (operation != 1 && operation != 4);
    }
    /* Arithmetic with a register, shifts, not, neg, inc and dec. */
    return IS_AMONG(*code, "\x00\x01\x08\x09\x10\x11\x18\x19\x20\x21\x28\x29\x30\x31"
                           "\xC0\xC1\xD0\xD1\xD2\xD3\xF6\xF7\xFE\xFF");
}

/*
 * To store a bit-field the compiler loads its word, masks that with a constant, and stores it
 * again. This looks for those bytes in what follows a load, without decoding all that lies between.
 */
bool dm_begins_bit_field_store(const unsigned char *code)
{
    enum {
        WINDOW = 32,
        REGISTER = 0x38,
        DIRECT = 0xC0, /* from here on, the other operand is a register too */
        AND = 0xE0,
        OR = 0xC8
    };
    code += *code == 0x66;
    code += *code >> 4 == 4;
    const bool extends = code[0] == TWO_BYTE_OPCODE && (code[1] == 0xB6 || code[1] == 0xB7);
    if (!extends && code[0] != 0x8B) {
        return false;
    }
    const unsigned char operands = code[1 + extends];
    const int loaded = (operands & REGISTER) >> 3;
    bool is_masked = false;
    for (const unsigned char *next = code + 2 + extends; next < code + WINDOW; next++) {
        is_masked |= (IS_AMONG(next[0], "\x80\x81\x83") &&
                      (next[1] == (AND | loaded) || next[1] == (OR | loaded))) ||
                     (loaded == 0 && (next[0] == 0x25 || next[0] == 0x0D));
        if (is_masked && (next[0] == 0x88 || next[0] == 0x89) && next[1] < DIRECT &&
            (next[1] & REGISTER) == (operands & REGISTER)) {
            return true;
        }
    }
    return false;
}

struct dm_fault dm_decode_fault(const siginfo_t *info, ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    struct dm_fault fault = {.address = info->si_addr,
                             .code = (const void *)registers[REG_RIP],
                             .has_no_address = info->si_code == SI_KERNEL,
                             .context = context};
    fault.writes = !fault.has_no_address && (registers[REG_ERR] & FAULT_WRITES) &&
                   !(registers[REG_ERR] & FAULT_FETCHES);
    fault.reads = !fault.writes || also_reads(fault.code, &fault.is_atomic);
    return fault;
}

void dm_set_stepping(ucontext_t *context, bool steps)
{
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = steps ? *flags | TRAP_FLAG : *flags & ~(greg_t)TRAP_FLAG;
}

#else

const bool dm_processor_is_supported = false;

bool dm_begins_bit_field_store(const unsigned char *code)
{
    (void)code;
    return false;
}

struct dm_fault dm_decode_fault(const siginfo_t *info, ucontext_t *context)
{
    return (struct dm_fault){.address = info->si_addr, .context = context};
}

void dm_set_stepping(ucontext_t *context, bool steps)
{
    (void)context, (void)steps;
}

#endif
