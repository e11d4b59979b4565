// nGEN's descriptions of messages. Each fills part of an `ngenrs_access`.

#ifndef NGENRS_NGEN_MESSAGES_HPP
#define NGENRS_NGEN_MESSAGES_HPP

#include "ngenrs/asm.h"

#include <initializer_list>

namespace ngenrs::ngen {

enum class SharedFunction {
    null = 0, ugml = 1, smpl = 2, gtwy = 3, dc2 = 4, rc = 5, urb = 6, ts = 7, btd = 7, vme = 8, rta = 8, dcro = 9,
    dc0 = 10, pixi = 11, dc1 = 12, cre = 13, tgm = 13, slm = 14, ugm = 15, sampler = smpl, gateway = gtwy, spawner = ts,
};

enum class AtomicOp : ngenrs_operation {
    inc = NGENRS_ATOMIC_INC, dec = NGENRS_ATOMIC_DEC, load = NGENRS_ATOMIC_LOAD, store = NGENRS_ATOMIC_STORE,
    mov = NGENRS_ATOMIC_STORE, add = NGENRS_ATOMIC_ADD, sub = NGENRS_ATOMIC_SUB, revsub = NGENRS_ATOMIC_REVSUB,
    predec = NGENRS_ATOMIC_PREDEC, imin = NGENRS_ATOMIC_IMIN, imax = NGENRS_ATOMIC_IMAX, umin = NGENRS_ATOMIC_UMIN,
    umax = NGENRS_ATOMIC_UMAX, cmpwr = NGENRS_ATOMIC_CMPWR, cmpxchg = NGENRS_ATOMIC_CMPWR, and_ = NGENRS_ATOMIC_AND,
    or_ = NGENRS_ATOMIC_OR, xor_ = NGENRS_ATOMIC_XOR, fadd = NGENRS_ATOMIC_FADD, fsub = NGENRS_ATOMIC_FSUB,
    fmin = NGENRS_ATOMIC_FMIN, fmax = NGENRS_ATOMIC_FMAX, fcmpwr = NGENRS_ATOMIC_FCMPWR,
    fcmpxchg = NGENRS_ATOMIC_FCMPWR, bfadd = NGENRS_ATOMIC_BFADD, bfsub = NGENRS_ATOMIC_BFSUB,
    bfmin = NGENRS_ATOMIC_BFMIN, bfmax = NGENRS_ATOMIC_BFMAX, bfcmpxchg = NGENRS_ATOMIC_BFCMPWR,
};

#define NGENRS_CACHE_SETTINGS(X) \
    X(L1UC_L3UC, 2) X(L1UC_L3C, 4) X(L1UC_L3WB, 4) X(L1C_L3UC, 6) X(L1WT_L3UC, 6) X(L1C_L3C, 8) X(L1WT_L3WB, 8) \
    X(L1S_L3UC, 10) X(L1S_L3C, 12) X(L1S_L3WB, 12) X(L1IAR_L3C, 14) X(L1WB_L3WB, 14) X(L1UC_L3CC, 5) X(L1C_L3CC, 9) \
    X(L1UC_L2UC_L3UC, 2) X(L1UC_L2UC_L3C, 3) X(L1UC_L2UC_L3WB, 3) X(L1UC_L2C_L3UC, 4) X(L1UC_L2WB_L3UC, 4) \
    X(L1UC_L2C_L3C, 5) X(L1C_L2UC_L3UC, 6) X(L1WT_L2UC_L3UC, 6) X(L1C_L2UC_L3C, 7) X(L1WT_L2UC_L3WB, 7) \
    X(L1C_L2C_L3UC, 8) X(L1WT_L2WB_L3UC, 8) X(L1C_L2C_L3C, 9) X(L1S_L2UC_L3UC, 10) X(L1S_L2UC_L3C, 11) \
    X(L1S_L2UC_L3WB, 11) X(L1S_L2C_L3UC, 12) X(L1S_L2WB_L3UC, 12) X(L1S_L2C_L3C, 13) X(L1S_L2WB_L3WB, 13) \
    X(L1IAR_L2IAR_L3IAR, 14) X(L1WB_L2WB_L3UC, 14) X(L1WB_L2UC_L3WB, 15)

#define NGENRS_ENUMERATOR(name, code) name = code,
enum class CacheSettingsLSC : uint32_t { Default, NGENRS_CACHE_SETTINGS(NGENRS_ENUMERATOR) };
#undef NGENRS_ENUMERATOR

enum class DataSizeLSC : ngenrs_data_size {
    D8 = NGENRS_D8, D16 = NGENRS_D16, D32 = NGENRS_D32, D64 = NGENRS_D64, D8U32 = NGENRS_D8U32, D16U32 = NGENRS_D16U32,
};

enum class ChannelMask : uint32_t { r = 1, g, rg, b, rb, gb, rgb, a, ra, ga, rga, ba, rba, gba, rgba };

enum FenceScopeLSC : ngenrs_fence_scope {
    ThreadGroup = NGENRS_SCOPE_GROUP,
    Subslice = NGENRS_SCOPE_CORE,
    Tile = NGENRS_SCOPE_TILE,
    GPU = NGENRS_SCOPE_GPU,
    AllGPUs = NGENRS_SCOPE_ALL_GPUS,
    SystemRelease = NGENRS_SCOPE_SYSTEM_RELEASE,
    SystemAcquire = NGENRS_SCOPE_SYSTEM_ACQUIRE,
};

enum class FlushTypeLSC : ngenrs_flush {
    None = NGENRS_FLUSH_NONE,
    Evict = NGENRS_FLUSH_EVICT,
    Invalidate = NGENRS_FLUSH_INVALIDATE,
    Discard = NGENRS_FLUSH_DISCARD,
    Clean = NGENRS_FLUSH_CLEAN,
    FlushL3 = NGENRS_FLUSH_L3,
};

enum class BarrierType : ngenrs_barrier_role {
    ProducerConsumer = NGENRS_PRODUCER_CONSUMER,
    Producer = NGENRS_PRODUCER,
    Consumer = NGENRS_CONSUMER,
};

/// What a message's addresses mean.
struct AddressBase {
    static constexpr AddressBase createA64(bool coherent) { return {NGENRS_A64, 0, coherent}; }
    static constexpr AddressBase createA32(bool coherent) { return {NGENRS_A32, 0, coherent}; }
    static constexpr AddressBase createSLM() { return {NGENRS_SLM, 0, true}; }
    static constexpr AddressBase createBTS(int index) { return {NGENRS_SURFACE, uint32_t(index), true}; }
    static constexpr AddressBase createA64A32U() { return {NGENRS_A64_UNSIGNED_OFFSETS, 0, true}; }
    static constexpr AddressBase createA64A32S() { return {NGENRS_A64_SIGNED_OFFSETS, 0, true}; }
    ngenrs_space space;
    uint32_t surface;
    bool is_coherent;
};

/// What a message moves. A field that is not given is 0, but for a count, which is then 1.
struct DataSpec {
    static constexpr uint32_t no_count = 1u << 31;
    ngenrs_message_kind kind = NGENRS_SCATTERED;
    uint32_t count = no_count, size = 0, width = 0, height = 0, cache = 0, options = 0;
};

template <ngenrs_message_kind legacy_kind>
struct LegacyDataSpec : DataSpec {
    constexpr LegacyDataSpec(int elements = 1) : DataSpec {legacy_kind, uint32_t(elements)} {}
};
using scattered_byte = LegacyDataSpec<NGENRS_SCATTERED_BYTES>;
using scattered_word = LegacyDataSpec<NGENRS_SCATTERED_WORD>;
using scattered_dword = LegacyDataSpec<NGENRS_SCATTERED_DWORDS>;
using scattered_qword = LegacyDataSpec<NGENRS_SCATTERED_QWORDS>;
using block_oword = LegacyDataSpec<NGENRS_OWORDS>;
using aligned_block_oword = LegacyDataSpec<NGENRS_ALIGNED_OWORDS>;
using block_hword = LegacyDataSpec<NGENRS_HWORDS>;

struct surface_dword : DataSpec {
    constexpr surface_dword(ChannelMask mask = ChannelMask::r) : DataSpec {NGENRS_SURFACE_DWORDS, uint32_t(mask)} {}
};

/// Parts of a load/store cache message, which are joined by `|`. Where two give the same field, the later one holds.
struct DataSpecLSC : DataSpec {
    constexpr DataSpecLSC() = default;
    constexpr DataSpecLSC(DataSizeLSC element) { size = uint32_t(element); }
    constexpr DataSpecLSC(CacheSettingsLSC setting) { cache = uint32_t(setting); }
    constexpr DataSpecLSC(ChannelMask mask) : DataSpec {NGENRS_CHANNELS, uint32_t(mask)} {}
    static constexpr DataSpecLSC createTranspose() { return option(NGENRS_TRANSPOSE); }
    static constexpr DataSpecLSC createVNNI() { return option(NGENRS_VNNI); }
    static constexpr DataSpecLSC createOverfetch() { return option(NGENRS_OVERFETCH); }

    /// With this many elements.
    constexpr DataSpecLSC operator()(int elements) const {
        DataSpecLSC spec = *this;
        return spec.count = uint32_t(elements), spec;
    }
    constexpr DataSpecLSC &operator|=(const DataSpecLSC &other) {
        for (auto field : {&DataSpec::kind, &DataSpec::size, &DataSpec::width, &DataSpec::height, &DataSpec::cache})
            if (other.*field) this->*field = other.*field;
        if (other.count != no_count) count = other.count;
        return options |= other.options, *this;
    }

private:
    static constexpr DataSpecLSC option(uint32_t bit) {
        DataSpecLSC spec;
        return spec.options = bit, spec;
    }
};
constexpr DataSpecLSC operator|(DataSpecLSC a, const DataSpecLSC &b) { return a |= b; }

constexpr DataSpecLSC scattered(const DataSpecLSC &element, int count = 1) { return element(count); }
constexpr DataSpecLSC block(const DataSpecLSC &element, int count = 1) {
    return element(count) | DataSpecLSC::createTranspose();
}

struct block_2d : DataSpecLSC {
    constexpr block_2d(const DataSpecLSC &element, int elements, int lines, int blocks = 1)
        : DataSpecLSC(element(blocks)) {
        kind = NGENRS_BLOCK_2D, width = uint32_t(elements), height = uint32_t(lines);
    }
};

} // namespace ngenrs::ngen

#endif
