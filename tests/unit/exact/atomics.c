/* Each atomic operation at each width, on each kind of memory. */
#include "exact.h"

enum {
    OLD = 0x5C,
    OPERAND = 0x36
};

__extension__ typedef unsigned __int128 uint128;

/* What an operation on the bytes must have reported and marked. The marks are then taken off. */
static void expect_atomic(const char *address, size_t bytes, bool reads, bool writes)
{
    if (reads) {
        expect_report(address, bytes, READS);
    }
    if (writes) {
        expect_report(address, bytes, WRITES);
    }
    expect_no_more();
    const bool is_marked = is_checking() && address == device && (states[0] & DM_BYTE_MAPPED);
    assert_int_equal((states[0] & DM_BYTE_ATOMIC) != 0, is_marked);
    states[0] &= (unsigned char)~DM_BYTE_ATOMIC;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define UPDATE(bits, type, name, result)                                                           \
    type __tsan_atomic##bits##_##name(type *, type);                                               \
    *value = OLD;                                                                                  \
    assert_true(__tsan_atomic##bits##_##name(value, OPERAND) == OLD);                              \
    assert_true(*value == (type)(result));                                                         \
    expect_atomic(address, sizeof(type), true, true);

/* The first try fails, and learns the value with which the second succeeds. */
#define COMPARE(bits, type, name)                                                                  \
    bool __tsan_atomic##bits##_##name(type *, type *, type);                                       \
    *value = OLD;                                                                                  \
    expected = 0;                                                                                  \
    assert_false(__tsan_atomic##bits##_##name(value, &expected, OPERAND));                         \
    assert_true(*value == OLD && expected == OLD);                                                 \
    expect_atomic(address, sizeof(type), true, true);                                              \
    assert_true(__tsan_atomic##bits##_##name(value, &expected, OPERAND));                          \
    assert_true(*value == OPERAND);                                                                \
    expect_atomic(address, sizeof(type), true, true);

#define TRY_ALL(bits, type)                                                                        \
    type __tsan_atomic##bits##_load(type *);                                                       \
    void __tsan_atomic##bits##_store(type *, type);                                                \
    static void try_##bits(char *address, bool load_writes)                                        \
    {                                                                                              \
        type *value = (void *)address;                                                             \
        type expected;                                                                             \
        __tsan_atomic##bits##_store(value, (type) ~(type)OLD);                                     \
        expect_atomic(address, sizeof(type), false, true);                                         \
        assert_true(__tsan_atomic##bits##_load(value) == (type) ~(type)OLD);                       \
        expect_atomic(address, sizeof(type), true, load_writes);                                   \
        UPDATE(bits, type, exchange, OPERAND)                                                      \
        UPDATE(bits, type, fetch_add, OLD + OPERAND)                                               \
        UPDATE(bits, type, fetch_sub, OLD - OPERAND)                                               \
        UPDATE(bits, type, fetch_and, OLD &OPERAND)                                                \
        UPDATE(bits, type, fetch_or, OLD | OPERAND)                                                \
        UPDATE(bits, type, fetch_xor, OLD ^ OPERAND)                                               \
        UPDATE(bits, type, fetch_nand, ~(type)(OLD & OPERAND))                                     \
        COMPARE(bits, type, compare_exchange_strong)                                               \
        COMPARE(bits, type, compare_exchange_weak)                                                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

TRY_ALL(8, uint8_t)
TRY_ALL(16, uint16_t)
TRY_ALL(32, uint32_t)
TRY_ALL(64, uint64_t)
TRY_ALL(128, uint128)

/* In a kernel a load counts as a write too, since it may be the first half of an update. */
void atomics_compute_and_report(void **state)
{
    (void)state;
    static void (*const widths[])(char *, bool) = {try_8, try_16, try_32, try_64, try_128};
    for (size_t index = 0; index < COUNT_OF(widths); index++) {
        become_kernel_process(false);
        widths[index](host, false);
        set_states(DM_BYTE_MAPPED);
        widths[index](device, true);
        set_states(0);
        widths[index](device, true);
        become_kernel_process(true);
        widths[index](host, true);
    }
}
