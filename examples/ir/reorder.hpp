// A reorder that converts and transposes: a row-major f32 matrix becomes a column-major f16 one.

#pragma once

#include "example.hpp"

namespace example {

struct reorder_t {
    compute::device_info_t hw;
    int rows, cols;

    /// Two subgroups, one below the other, write whole cache lines between them.
    static constexpr int tile = 16, subgroups = 2;
    enum { row_dim, col_dim };

    ir_kernel_t declare() const { return example::declare(hw, "reorder", {"src", "dst"}, subgroups); }

    walk_order_t walk_order() const {
        return walk_order_t().add(col_dim, div_up(cols, tile), 0).add(row_dim, div_up(rows, tile * subgroups), 1);
    }

    /// The more that is promised of a matrix, the wider the messages that move it.
    static ngenrs_ir_access access(int line_bytes) {
        if (line_bytes % 16 == 0 && line_bytes >= 64) return NGENRS_IR_ACCESS_BLOCK;
        return line_bytes % 4 == 0 ? NGENRS_IR_ACCESS_DWORD : NGENRS_IR_ACCESS_ELEMENT;
    }

    void operator()(builder_t &b) const {
        const view_t src(type_t::f32(), b.arg("src"), rows, cols, NGENRS_ROW_MAJOR, cols, access(cols * 4));
        const view_t dst(type_t::f16(), b.arg("dst"), rows, cols, NGENRS_COL_MAJOR, rows, access(rows * 2));
        const expr_t row = (b.grid_index(row_dim) * subgroups + b.subgroup_id()) * tile;
        const expr_t col = b.grid_index(col_dim) * tile;
        // The load transposes and converts. Views know their edges, so there is no code for remainders.
        store(dst(row, col), load(type_t::f16(), col_major(tile, tile), src(row, col)));
    }
};

} // namespace example
