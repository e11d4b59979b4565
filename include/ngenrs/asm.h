// Short ways to write operands, modifiers and instructions for the `ngenrs_asm_` functions. docs/assembler.md has more.
//
//     NGENRS_OP(a, "add", 16 | NGENRS_SATURATE, ngenrs_grf(10, NGENRS_F), ngenrs_grf(12, NGENRS_F), ngenrs_float(1));

#ifndef NGENRS_ASM_H
#define NGENRS_ASM_H

#include "ngenrs/ngenrs.h"

#include <string.h>

#ifdef __cplusplus
#define NGENRS_INLINE constexpr
#else
#define NGENRS_INLINE static inline
#endif

// A number that is too large for its field stays too large, so that the assembler refuses it.
NGENRS_INLINE int16_t ngenrs_narrow(int number) {
    return (int16_t)(number < INT16_MIN || number > INT16_MAX ? INT16_MAX : number);
}
NGENRS_INLINE ngenrs_modifier ngenrs_field(int number, int most, int shift) {
    return number < 0 || number > most ? NGENRS_OUT_OF_RANGE : (ngenrs_modifier)number << shift;
}

// Operands

// All of a register, with one element for each lane. `type` may be 0, for the instruction's default.
NGENRS_INLINE ngenrs_xe_operand ngenrs_register(ngenrs_file file, int number, ngenrs_xe_type type) {
    const ngenrs_xe_operand operand = {file, type, 0, 0, number, 0, 0, 1, 0, 0};
    return operand;
}
NGENRS_INLINE ngenrs_xe_operand ngenrs_grf(int number, ngenrs_xe_type type) {
    return ngenrs_register(NGENRS_FILE_GRF, number, type);
}
NGENRS_INLINE ngenrs_xe_operand ngenrs_null(void) { return ngenrs_register(NGENRS_FILE_NULL, 0, 0); }
NGENRS_INLINE ngenrs_xe_operand ngenrs_no_operand(void) { return ngenrs_register(NGENRS_FILE_NONE, 0, 0); }

// The same bytes as another type.
NGENRS_INLINE ngenrs_xe_operand ngenrs_as(ngenrs_xe_operand operand, ngenrs_xe_type type) {
    if (operand.element_type && type && operand.file != NGENRS_FILE_INDIRECT)
        operand.value = operand.value * (1 << (operand.element_type & 7)) / (1 << (type & 7));
    operand.element_type = type;
    return operand;
}
NGENRS_INLINE ngenrs_xe_operand ngenrs_region(ngenrs_xe_operand operand, int row_stride, int width, int stride) {
    operand.row_stride = ngenrs_narrow(row_stride);
    operand.width = ngenrs_narrow(width);
    operand.stride = ngenrs_narrow(stride);
    return operand;
}
NGENRS_INLINE ngenrs_xe_operand ngenrs_strided(ngenrs_xe_operand operand, int stride) {
    return ngenrs_region(operand, 0, 0, stride);
}
// One element, in every lane.
NGENRS_INLINE ngenrs_xe_operand ngenrs_element(ngenrs_xe_operand operand, int index) {
    operand.value += index;
    operand.registers = 0;
    return ngenrs_strided(operand, 0);
}
// `count` registers from the operand's on.
NGENRS_INLINE ngenrs_xe_operand ngenrs_range(ngenrs_xe_operand operand, int count) {
    operand.registers = ngenrs_narrow(count);
    return operand;
}
// The register `count` after the operand's.
NGENRS_INLINE ngenrs_xe_operand ngenrs_advance(ngenrs_xe_operand operand, int count) {
    operand.number += count;
    return ngenrs_range(operand, 0);
}
NGENRS_INLINE ngenrs_xe_operand ngenrs_negated(ngenrs_xe_operand operand) {
    operand.modifiers ^= NGENRS_NEGATED;
    return operand;
}
NGENRS_INLINE ngenrs_xe_operand ngenrs_absolute(ngenrs_xe_operand operand) {
    operand.modifiers = NGENRS_ABSOLUTE;
    return operand;
}
// The 16 bits of f`number`.`half`.
NGENRS_INLINE ngenrs_xe_operand ngenrs_flag(int number, int half) {
    return ngenrs_element(ngenrs_register(NGENRS_FILE_FLAG, number, NGENRS_UW), half);
}

NGENRS_INLINE ngenrs_xe_operand ngenrs_immediate(ngenrs_xe_type type, uint64_t bits) {
    const ngenrs_xe_operand operand = {NGENRS_FILE_IMMEDIATE, type, 0, 0, 0, 0, 0, 0, 0, (int64_t)bits};
    return operand;
}
// Of the narrowest type that holds it.
NGENRS_INLINE ngenrs_xe_operand ngenrs_int(int64_t number) {
    const ngenrs_xe_operand operand = {NGENRS_FILE_INTEGER, NGENRS_Q, 0, 0, 0, 0, 0, 0, 0, number};
    return operand;
}
static inline ngenrs_xe_operand ngenrs_float(float number) {
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return ngenrs_immediate(NGENRS_F, bits);
}
static inline ngenrs_xe_operand ngenrs_double(double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return ngenrs_immediate(NGENRS_DF, bits);
}

// Modifiers

// The flag that a condition sets.
NGENRS_INLINE ngenrs_modifier ngenrs_into(ngenrs_xe_operand flag) {
    const int64_t half = ngenrs_as(flag, NGENRS_UW).value;
    if (flag.file != NGENRS_FILE_FLAG || flag.number < 0 || flag.number > 3 || half < 0 || half > 1)
        return NGENRS_OUT_OF_RANGE;
    return (ngenrs_modifier)1 << (NGENRS_FLAG_SHIFT + 2 * flag.number + half);
}
// Only in the lanes where the flag is set, or where a negated one is clear.
NGENRS_INLINE ngenrs_modifier ngenrs_if(ngenrs_xe_operand flag) {
    return ngenrs_into(flag) | NGENRS_PREDICATE | (flag.modifiers & NGENRS_NEGATED ? NGENRS_INVERTED : 0);
}
NGENRS_INLINE ngenrs_modifier ngenrs_unless(ngenrs_xe_operand flag) { return ngenrs_if(ngenrs_negated(flag)); }
// From XeHPC: the predicate is that of any, or of all, the instruction's lanes.
#define NGENRS_ANY (14 << NGENRS_GROUP_SHIFT)
#define NGENRS_ALL (15 << NGENRS_GROUP_SHIFT)
NGENRS_INLINE ngenrs_modifier ngenrs_channel_offset(int lane) {
    return ngenrs_field(lane, 31, NGENRS_CHANNEL_OFFSET_SHIFT);
}
// Waits for the instruction `distance` back in one of `NGENRS_PIPE_`.
NGENRS_INLINE ngenrs_modifier ngenrs_distance(int pipe, int distance) {
    return ngenrs_field(pipe, 7, NGENRS_PIPE_SHIFT) | ngenrs_field(distance, 7, NGENRS_DISTANCE_SHIFT);
}
// `use` is one of `NGENRS_TOKEN_`.
NGENRS_INLINE ngenrs_modifier ngenrs_token(int token, int use) {
    return ngenrs_field(token, 31, NGENRS_TOKEN_SHIFT) | ngenrs_field(use, 3, NGENRS_TOKEN_USE_SHIFT);
}

// The assembler `a`, told that its next call comes from this line.
#define NGENRS_HERE(a) ngenrs_asm_at(a, __FILE__, __LINE__)

// Allocation

static inline ngenrs_xe_operand ngenrs_asm_alloc_range(ngenrs_asm *a, int registers, ngenrs_xe_type type) {
    const ngenrs_allocation request = {NGENRS_FILE_GRF, 0, 0, registers, NGENRS_ANY_BUNDLE, NGENRS_ANY_BUNDLE};
    return ngenrs_as(ngenrs_asm_alloc(a, request), type);
}
static inline ngenrs_xe_operand ngenrs_asm_alloc_scalar(ngenrs_asm *a, ngenrs_xe_type type) {
    const ngenrs_allocation request = {NGENRS_FILE_GRF, type, 0, 0, NGENRS_ANY_BUNDLE, NGENRS_ANY_BUNDLE};
    return ngenrs_asm_alloc(a, request);
}
// For 16 lanes.
static inline ngenrs_xe_operand ngenrs_asm_alloc_flag(ngenrs_asm *a) {
    const ngenrs_allocation request = {NGENRS_FILE_FLAG, NGENRS_UW, 0, 0, NGENRS_ANY_BUNDLE, NGENRS_ANY_BUNDLE};
    return ngenrs_asm_alloc(a, request);
}

#ifndef __cplusplus

// Instructions

// `ngenrs_asm_op` from this line, with the operands in place of their list. Each is evaluated once.
#define NGENRS_OP(a, mnemonic, modifier, ...) \
    ngenrs_asm_op(NGENRS_HERE(a), mnemonic, modifier, 0, (const ngenrs_xe_operand[]) {__VA_ARGS__}, \
            sizeof((ngenrs_xe_operand[]) {__VA_ARGS__}) / sizeof(ngenrs_xe_operand))

// `ngenrs_asm_send` and `ngenrs_asm_access` from this line, with the message's fields last.
#define NGENRS_SEND(a, modifier, dst, address, data, ...) \
    ngenrs_asm_send(NGENRS_HERE(a), modifier, &(const ngenrs_send) {.struct_size = sizeof(ngenrs_send), __VA_ARGS__}, \
            dst, address, data)
#define NGENRS_ACCESS(a, modifier, dst, address, data, ...) \
    ngenrs_asm_access(NGENRS_HERE(a), modifier, \
            &(const ngenrs_access) {.struct_size = sizeof(ngenrs_access), __VA_ARGS__}, dst, address, data)

// OpenCL's `barrier(CLK_LOCAL_MEM_FENCE)`, and the end of the kernel.
#define NGENRS_BARRIER(a) \
    ngenrs_asm_barrier(NGENRS_HERE(a), 0, NGENRS_BARRIER_WHOLE, NULL, ngenrs_no_operand(), ngenrs_no_operand())
#define NGENRS_EPILOGUE(a) ngenrs_asm_epilogue(NGENRS_HERE(a), ngenrs_no_operand())

#endif

#endif
