// oneDNN's `send_t` and `send_impl_t`: a message that is described once, and emitted as each generation has it.

#ifndef NGENRS_SEND_HPP
#define NGENRS_SEND_HPP

#include "ngenrs/ngen/emitter.hpp"

#include <optional>

namespace ngenrs {
inline namespace jit {

enum class send_op_t {
    undef, atomic_add, atomic_fadd, atomic_bfadd, atomic_cmpwr, load, load_2d, prefetch, prefetch_2d, store, store_2d
};

enum class send_address_t : ngenrs_space { a64 = NGENRS_A64, slm = NGENRS_SLM };

enum class send_cache_hint_t : ngenrs_cache_hint {
    undef = NGENRS_HINT_NONE,
    load_once = NGENRS_HINT_LOAD_ONCE,
    hw_default = NGENRS_HINT_HARDWARE_DEFAULT,
};

/// What a message moves: elements at each lane's address, or owords or hwords at one address.
class type_t {
public:
    static constexpr type_t byte(int elems = 1) { return {1, elems}; }
    static constexpr type_t word(int elems = 1) { return {2, elems}; }
    static constexpr type_t dword(int elems = 1) { return {4, elems}; }
    static constexpr type_t qword(int elems = 1) { return {8, elems}; }
    static constexpr type_t oword(int elems = 1) { return {16, elems}; }
    static constexpr type_t hword(int elems = 1) { return {32, elems}; }

    constexpr int elems() const { return elems_; }
    constexpr int size() const { return bytes_ * elems_; }
    constexpr type_t base() const { return with_elems(1); }
    constexpr type_t with_elems(int elems) const { return {bytes_, elems}; }

private:
    constexpr type_t(int bytes, int elems) : bytes_(bytes), elems_(elems) {}
    int bytes_, elems_;
};

struct block_2d_info_t {
    int width = 0, height = 0, count = 0;
    bool vnni = false, transpose = false;
};

/// The generation comes from the generator that emits it, and the number of lanes from the modifier.
struct send_t {
    static send_t make(send_op_t op, send_address_t address, const type_t &type, send_cache_hint_t hint = {}) {
        return {op, address, type, hint, {}, {}};
    }
    static send_t make(send_op_t op, send_address_t address, const type_t &type, bool is_lsc,
            send_cache_hint_t hint = {}) {
        return {op, address, type, hint, is_lsc, {}};
    }
    static send_t make_2d(send_op_t op, const type_t &type, int width, int height, int count, bool vnni, bool transpose,
            send_cache_hint_t hint = {}) {
        return {op, send_address_t::a64, type, hint, true, {width, height, count, vnni, transpose}};
    }

    bool is_load() const { return op == send_op_t::load; }
    bool is_load_2d() const { return op == send_op_t::load_2d; }
    bool is_prefetch() const { return op == send_op_t::prefetch; }
    bool is_prefetch_2d() const { return op == send_op_t::prefetch_2d; }
    bool is_store() const { return op == send_op_t::store; }
    bool is_store_2d() const { return op == send_op_t::store_2d; }
    bool is_atomic() const { return op >= send_op_t::atomic_add && op <= send_op_t::atomic_cmpwr; }
    bool is_2d() const { return is_load_2d() || is_prefetch_2d() || is_store_2d(); }
    bool is_a64() const { return address == send_address_t::a64; }
    bool is_slm() const { return address == send_address_t::slm; }
    bool is_block() const { return type.base().size() >= 16; }
    bool is_scattered() const { return !is_block() && !is_2d(); }

    ngenrs_send raw() const {
        constexpr ngenrs_operation operations[] = {0, NGENRS_ATOMIC_ADD, NGENRS_ATOMIC_FADD, NGENRS_ATOMIC_BFADD,
                NGENRS_ATOMIC_CMPWR, NGENRS_LOAD, NGENRS_LOAD, NGENRS_PREFETCH, NGENRS_PREFETCH, NGENRS_STORE,
                NGENRS_STORE};
        const auto &block = block_2d_info;
        const uint32_t family = !is_lsc ? 0 : *is_lsc ? NGENRS_LSC : NGENRS_LEGACY;
        const uint32_t layout
                = (is_2d() ? NGENRS_2D : 0) | (block.vnni ? NGENRS_VNNI : 0) | (block.transpose ? NGENRS_TRANSPOSE : 0);
        return {sizeof(ngenrs_send), size_t(op) < std::size(operations) ? operations[size_t(op)] : 0,
                ngenrs_space(address), uint32_t(is_2d() ? type.size() : type.base().size()),
                uint32_t(is_2d() ? block.count : type.elems()), uint32_t(block.width), uint32_t(block.height),
                ngenrs_cache_hint(cache_hint), family | layout};
    }

    send_op_t op;
    send_address_t address;
    type_t type;
    send_cache_hint_t cache_hint;
    /// If it is left open, the message goes to the load/store cache from XeHPC on.
    std::optional<bool> is_lsc;
    block_2d_info_t block_2d_info;
};

inline ngen::CacheSettingsLSC get_cache_settings(const send_t &send, const compute::device_info_t &hw) {
    const ngenrs_send raw = send.raw();
    uint32_t setting = 0;
    check(ngenrs_send_cache_settings(&hw.target(), &raw, &setting));
    return ngen::CacheSettingsLSC(setting);
}

class send_impl_t {
    using Mod = const ngen::InstructionModifier &;
    using Registers = const ngen::Destination &;

public:
    send_impl_t(const send_t &send) : send_(send) {}

    /// `data` is what a load fills, what a store or an atomic sends, or null for a prefetch.
    void emit(const ngen::Emitter *host, Mod mod, Registers header, Registers data, NGENRS_CALLER) const {
        const ngen::Destination null = ngen::NullRegister();
        const bool fills = send_.is_load() || send_.is_load_2d();
        emit(host, mod, fills ? data : null, header, fills ? null : data, loc);
    }
    /// An atomic that returns the old values.
    [[gnu::noinline]] void emit(const ngen::Emitter *host, Mod mod, Registers dst, Registers header, Registers data,
            NGENRS_CALLER) const {
        const ngenrs_send raw = send_.raw();
        check(ngenrs_asm_send(host->handle(loc), mod.raw(), &raw, dst, header, data));
    }

private:
    send_t send_;
};

} // namespace jit
} // namespace ngenrs

#endif
