// The IR's tiles in registers, and the matrices in memory that they are parts of.

#ifndef NGENRS_IR_TILE_HPP
#define NGENRS_IR_TILE_HPP

#include "ngenrs/ir/expr.hpp"

namespace ngenrs::ir {

/// `{{row modes}, {column modes}}`, each mode a `{size, stride}`.
using layout_t = ngenrs_ir_layout;

inline layout_t row_major(uint32_t rows, uint32_t cols) { return {{{rows, cols}}, {{cols, 1}}}; }
inline layout_t col_major(uint32_t rows, uint32_t cols) { return {{{rows, 1}}, {{cols, rows}}}; }

/// As `ngenrs_ir_place`.
struct place_t {
    owner_t owner;
    ngenrs_ir_place c;
};

/// A matrix in memory, as `ngenrs_ir_matrix`.
class view_t {
public:
    view_t(type_t type, const expr_t &address, const expr_t &rows, const expr_t &cols, ngenrs_order order,
            const expr_t &stride, ngenrs_ir_access access = NGENRS_IR_ACCESS_ELEMENT)
        : owner_(detail::first_value(address).owner()) {
        const ngenrs_ir_matrix matrix {type.scalar(), address.get(owner_), rows.get(owner_, NGENRS_TYPE_S32),
                cols.get(owner_, NGENRS_TYPE_S32), order, stride.get(owner_, NGENRS_TYPE_U64), access};
        view_ = ngenrs_ir_new_view(owner_.get(), &matrix);
    }

    place_t operator()(const expr_t &row, const expr_t &col) const {
        return {owner_, {view_, row.get(owner_, NGENRS_TYPE_S32), col.get(owner_, NGENRS_TYPE_S32)}};
    }

private:
    owner_t owner_;
    ngenrs_ir_view view_;
};

/// A matrix in registers. Copies of this object name the same registers.
class tile_t {
public:
    tile_t(owner_t owner, ngenrs_ir_tile tile) : owner_(std::move(owner)), tile_(tile) {}

    ngenrs_ir_tile get() const { return tile_; }

    /// One of equal pieces, on the same registers.
    tile_t part(int row, int col, int rows, int cols) const {
        return {owner_, ngenrs_ir_tile_part(ir(), tile_, row, col, rows, cols)};
    }

    void fill(const expr_t &x) const { ngenrs_ir_fill(ir(), tile_, typed(x)); }
    /// Elements outside the view read as zero.
    void load(const place_t &at) const { ngenrs_ir_load_tile(ir(), tile_, at.c); }
    /// Takes the elements of a tile of any type and layout, and repeats those of a single row or column.
    void reorder(const tile_t &src) const { ngenrs_ir_reorder(ir(), tile_, src.tile_); }
    /// Takes `op(x, y)`, element by element.
    void map(ngenrs_ir_binary_op op, const tile_t &x, const tile_t &y) const {
        ngenrs_ir_map(ir(), tile_, op, x.tile_, y.tile_);
    }
    /// Takes `src`, combined along each axis where this tile has one element.
    void reduce(ngenrs_ir_binary_op op, const tile_t &src) const { ngenrs_ir_reduce_tile(ir(), tile_, op, src.tile_); }
    /// Adds the matrix product of `a` and `b`.
    void add_product(const tile_t &a, const tile_t &b) const { ngenrs_ir_multiply(ir(), tile_, a.tile_, b.tile_); }

    /// Replaces the elements, a vector at a time, by `each(x)` or `each(x, rows, cols)`.
    template <typename Each>
    void update(Each each, int longest = 32) const {
        std::vector<ngenrs_ir_run> runs(ngenrs_ir_tile_runs(ir(), tile_, longest, nullptr, 0));
        ngenrs_ir_tile_runs(ir(), tile_, longest, runs.data(), runs.size());
        for (const ngenrs_ir_run &run : runs) {
            expr_t x(owner_, ngenrs_ir_read_tile(ir(), tile_, run));
            if constexpr (std::is_invocable_v<Each, expr_t>) {
                x = each(x);
            } else {
                const expr_t rows(owner_, ngenrs_ir_run_positions(ir(), tile_, run, 0));
                x = each(x, rows, expr_t(owner_, ngenrs_ir_run_positions(ir(), tile_, run, 1)));
            }
            ngenrs_ir_write_tile(ir(), tile_, run.slot, ngenrs_ir_broadcast(ir(), typed(x), run.length));
        }
    }

private:
    ngenrs_ir *ir() const { return owner_.get(); }
    ngenrs_ir_value typed(const expr_t &x) const { return x.get(owner_, ngenrs_ir_tile_type(ir(), tile_)); }

    owner_t owner_;
    ngenrs_ir_tile tile_;
};

/// A new tile of this type and layout, whatever the view's. Elements outside the view read as zero.
inline tile_t load(type_t type, const layout_t &layout, const place_t &at) {
    return {at.owner, ngenrs_ir_load_as(at.owner.get(), at.c, type.scalar(), layout)};
}
/// The tile has the view's type. Elements outside the view are not written.
inline void store(const place_t &at, const tile_t &src) { ngenrs_ir_store_tile(at.owner.get(), at.c, src.get()); }
inline void prefetch(const place_t &at, int rows, int cols) {
    ngenrs_ir_prefetch_tile(at.owner.get(), at.c, rows, cols);
}

} // namespace ngenrs::ir

#endif
