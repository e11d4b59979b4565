//! Hopper's own operations: mbarriers, tensor maps, TMA and wgmma.
//!
//! What happens once per warp is done by an elected lane. `elect.sync` always picks the same one of a full warp, which
//! matters because each lane counts its own bulk stores.

use super::writer::{Arg, LANE, List, Writer, define, emit};
use crate::error::Result;
use crate::ir::hopper::{HopperOp, MBARRIER_BYTES, Map, Panels, SharedMatrix, TENSOR_MAP_BYTES, WGMMA_K_BYTES};
use crate::ir::{Matrix, Place, Tile, Value};
use crate::layout::Axis;
use crate::types::DataType;

/// A map that can be shifted has two more dimensions, which are the digits of the shift: one counts in 16 bytes, the
/// least stride, and the other in `1 << HIGH_SHIFT_BITS`. Tensors span at most 2^56 bytes.
const HIGH_SHIFT_BITS: u32 = 34;
const SHIFT_DIGITS: [(u64, u64); 2] = [(1 << (HIGH_SHIFT_BITS - 4), 16), (1 << 22, 1 << HIGH_SHIFT_BITS)];

impl Writer<'_> {
    pub fn hopper(&mut self, op: HopperOp) -> Result<()> {
        match op {
            HopperOp::SharedMemory { dst, bytes } => {
                // Under OpenCL, only a static declaration may be larger than 48 KiB.
                self.directive(format_args!(".shared .align 1024 .b8 shared{}[{bytes}]", dst.0));
                emit!(self, "mov.u32 {}, shared{}", Arg::Word(dst.0), dst.0);
            }
            HopperOp::SetRegisters(count) => {
                let change = if count < self.kernel.requirements.registers { "dec" } else { "inc" };
                emit!(self, "setmaxnreg.{change}.sync.aligned.u32 {count}");
            }
            HopperOp::InitBarriers { first, count, arrivals } => {
                let first = self.value(first);
                self.once(|w| {
                    for offset in (0..count).map(|index| index * MBARRIER_BYTES) {
                        emit!(w, "mbarrier.init.shared::cta.b64 [{first}+{offset}], {arrivals}");
                    }
                });
                emit!(self, "fence.proxy.async.shared::cta");
            }
            HopperOp::Arrive { barrier, bytes } => {
                let (barrier, leader) = (self.value(barrier), self.elect());
                match bytes.map(|bytes| self.value(bytes)) {
                    None => emit!(self, "@{leader} mbarrier.arrive.shared::cta.b64 _, [{barrier}]"),
                    Some(bytes) => {
                        emit!(self, "@{leader} mbarrier.arrive.expect_tx.shared::cta.b64 _, [{barrier}], {bytes}")
                    }
                }
            }
            HopperOp::ArriveAfterCopies { barrier } => {
                let barrier = self.value(barrier);
                emit!(self, "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [{barrier}]");
            }
            HopperOp::Wait { barrier, parity } => {
                let (barrier, parity, again) = (self.value(barrier), self.value(parity), self.new_label());
                self.place_label(again);
                let ended =
                    define!(self, predicate, "mbarrier.try_wait.parity.shared::cta.b64", "[{barrier}], {parity}");
                emit!(self, "@!{ended} bra L{again}");
            }
            HopperOp::MakeMap { map, scratch, view, panels, lines, is_shifted } => {
                self.make_map([map, scratch, lines], self.kernel[view], panels, is_shifted)
            }
            HopperOp::TmaLoad { dst, map, from, barrier } => {
                let barrier = self.value(barrier);
                let (rank, copies) = (rank(map.shift.is_some()), self.panel_copies(dst, map, from));
                self.once(|w| {
                    for (shared, global) in copies {
                        let kind = "shared::cluster.global.mbarrier::complete_tx::bytes";
                        emit!(w, "cp.async.bulk.tensor.{rank}d.{kind} {shared}, {global}, [{barrier}]");
                    }
                });
            }
            HopperOp::TmaStore { src, map, to } => {
                let (rank, copies) = (rank(map.shift.is_some()), self.panel_copies(src, map, to));
                self.once(|w| {
                    for (shared, global) in copies {
                        emit!(w, "cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group {global}, {shared}");
                    }
                    emit!(w, "cp.async.bulk.commit_group");
                });
            }
            HopperOp::WaitStores { pending } => {
                emit!(self, "cp.async.bulk.wait_group.read {pending}");
                self.sync_lanes();
            }
            HopperOp::StoreShared { src, to } => self.store_panels(src, to)?,
            HopperOp::LoadShared { dst, from } => self.load_panels(dst, from)?,
            HopperOp::CopyAsync { to, from, mask, bytes, displacements: [to_offset, from_offset] } => {
                // PTX ISA, cp.async: only 16 bytes can pass the L1 cache by, and a source that is ignored gives zeros.
                let ([to, from, mask], cache) =
                    ([to, from, mask].map(|value| self.value(value)), if bytes == 16 { "cg" } else { "ca" });
                let is_ignored = define!(self, predicate, "not.pred", "{mask}");
                let opcode = format_args!("cp.async.{cache}.shared.global");
                emit!(self, "{opcode} [{to}+{to_offset}], [{from}+{from_offset}], {bytes}, {is_ignored}");
            }
            HopperOp::CountIn { dst, counter, by } => {
                let ([dst, counter], before) = ([dst, counter].map(|value| self.value(value)), self.word());
                let is_first = define!(self, predicate, "setp.eq.u32", "{LANE}, 0");
                self.sync_lanes();
                match by.map(|by| self.value(by)) {
                    Some(by) => emit!(self, "@{is_first} atom.acq_rel.gpu.global.add.u32 {before}, [{counter}], {by}"),
                    None => emit!(self, "@{is_first} ld.acquire.gpu.global.u32 {before}, [{counter}]"),
                }
                emit!(self, "shfl.sync.idx.b32 {dst}, {before}, 0, 31, -1");
                self.sync_lanes();
            }
            HopperOp::SyncLanes => self.sync_lanes(),
            HopperOp::Fma { acc, a, b } => self.fma_tiles(acc, a, b)?,
            HopperOp::LoadOnce { dst, from } => self.load(dst, from, ".nc.L1::no_allocate.L2::128B")?,
            HopperOp::MmaWeights(product) => self.mma_weights(product)?,
            HopperOp::Publish => {
                emit!(self, "fence.proxy.async.shared::cta");
                self.sync_lanes();
            }
            HopperOp::Wgmma { acc, a, b, depth, overwrites } => self.wgmma(acc, [a, b], depth, overwrites)?,
            HopperOp::WaitWgmma { pending } => emit!(self, "wgmma.wait_group.sync.aligned {pending}"),
        }
        Ok(())
    }

    fn elect(&mut self) -> Arg {
        let leader = self.predicate();
        emit!(self, "elect.sync _|{leader}, -1");
        leader
    }

    fn once(&mut self, body: impl FnOnce(&mut Self)) {
        let (leader, after) = (self.elect(), self.new_label());
        emit!(self, "@!{leader} bra L{after}");
        body(self);
        self.place_label(after);
    }

    fn sync_lanes(&mut self) {
        emit!(self, "bar.warp.sync -1");
    }

    /// Every field is set by `tensormap.replace`, whose codes are in the PTX ISA's table for that instruction.
    fn make_map(&mut self, [map, scratch, lines]: [Value; 3], matrix: Matrix, panels: Panels, is_shifted: bool) {
        let [map, scratch, address, stride] = [map, scratch, matrix.address, matrix.stride].map(|v| self.value(v));
        let own_word = define!(self, word, "mad.lo.s32", "{LANE}, 4, {scratch}");
        emit!(self, "st.shared.b32 [{own_word}], 0");
        self.sync_lanes();

        let pitch = define!(self, wide, "mul.lo.u64", "{stride}, {}", matrix.dtype.bytes());
        let address = define!(self, wide, "cvta.global.u64", "{address}");
        let along = matrix.contiguous;
        let dimensions = [(along, Arg::Integer(panels.line_elements().into())), (along.other(), self.value(lines))]
            .map(|(axis, box_extent)| (self.value(matrix.extent[axis]), box_extent));
        let digits = &SHIFT_DIGITS[..rank(is_shifted) - 2];
        self.once(|w| {
            let mut set = |field: &str, bits: u32, operands: std::fmt::Arguments| {
                emit!(w, "tensormap.replace.tile.{field}.shared::cta.b1024.b{bits} [{scratch}], {operands}");
            };
            set("global_address", 64, format_args!("{address}"));
            // One less than the number of dimensions.
            set("rank", 32, format_args!("{}", rank(is_shifted) - 1));
            let shifts = digits.iter().map(|&(extent, _)| (Arg::Integer(extent), Arg::Integer(1)));
            for (index, (extent, box_extent)) in dimensions.into_iter().chain(shifts).enumerate() {
                set("box_dim", 32, format_args!("{index}, {box_extent}"));
                set("global_dim", 32, format_args!("{index}, {extent}"));
                set("element_stride", 32, format_args!("{index}, 1"));
            }
            set("global_stride", 64, format_args!("0, {pitch}"));
            for (index, (_, stride)) in (1..).zip(digits) {
                set("global_stride", 64, format_args!("{index}, {stride}"));
            }
            // A copy needs only the size: 0, 1, 2 and 4 are u8, u16, u32 and u64.
            set("elemtype", 32, format_args!("{}", matrix.dtype.bytes() / 2));
            set("interleave_layout", 32, format_args!("0"));
            set("swizzle_mode", 32, format_args!("{}", (panels.line_bytes() / 16).ilog2()));
            set("fill_mode", 32, format_args!("0"));
        });
        self.sync_lanes();
        let publish = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned";
        emit!(self, "{publish} [{map}], [{scratch}], {TENSOR_MAP_BYTES}");
        // TMA may have cached what an earlier launch kept here. The fence only queues the dropping of that, so an empty
        // bulk group then waits for it.
        let map = define!(self, wide, "cvta.global.u64", "{map}");
        emit!(self, "fence.proxy.tensormap::generic.acquire.gpu [{map}], {TENSOR_MAP_BYTES}");
        emit!(self, "cp.async.bulk.commit_group");
        emit!(self, "cp.async.bulk.wait_group.read 0");
    }

    /// For each panel, its operands in shared and in global memory.
    fn panel_copies(&mut self, shared: SharedMatrix, map: Map, place: Place) -> Vec<(String, String)> {
        let (panels, along) = (shared.panels, shared.panels.contiguous);
        let digits = map.shift.map(|shift| {
            let shift = self.value(shift);
            [(4, SHIFT_DIGITS[0].0), (HIGH_SHIFT_BITS, SHIFT_DIGITS[1].0)].map(|(first_bit, extent)| {
                let digit = define!(self, wide, "bfe.u64", "{shift}, {first_bit}, {}", extent.ilog2());
                define!(self, word, "cvt.u32.u64", "{digit}")
            })
        });
        let (address, map) = (self.value(shared.address), self.value(map.address));
        let map = define!(self, wide, "cvta.global.u64", "{map}");
        let mut copy = |index: u32| {
            let corner = along.pair(index, 0);
            let coordinates = [along, along.other()].map(|axis| {
                let origin = self.value(place.origin[axis]);
                define!(self, word, "add.s32", "{origin}, {}", place.offset[axis] + corner[axis])
            });
            let coordinates: Vec<Arg> = coordinates.into_iter().chain(digits.into_iter().flatten()).collect();
            (format!("[{address}+{}]", panels.offset_bytes(corner)), format!("[{map}, {}]", List(&coordinates)))
        };
        (0..panels.shape[along]).step_by(panels.line_elements() as usize).map(&mut copy).collect()
    }

    fn wgmma(&mut self, acc: Tile, [a, b]: [SharedMatrix; 2], depth: u32, overwrites: bool) -> Result<()> {
        let mut sums = self.fragment(acc)?.words();
        sums.sort_unstable();
        let sums = List(&sums).to_string();
        let operands = [(a, Axis::Col), (b, Axis::Row)];
        let firsts = operands.map(|(matrix, _)| {
            let address = self.value(matrix.address);
            define!(self, word, "bfe.u32", "{address}, 4, 14")
        });
        let [transposes_a, transposes_b] =
            operands.map(|(matrix, k_axis)| u8::from(matrix.panels.contiguous != k_axis));
        let (n, step) = (self.kernel[acc].layout.shape()[Axis::Col], WGMMA_K_BYTES / b.panels.dtype.bytes());
        let types = format!("{}.{}.{}", self.kernel[acc].dtype, input_name(a.panels), input_name(b.panels));
        // Only floats can be negated, and only those of 16 bits transposed.
        let options = match b.panels.dtype {
            DataType::F16 | DataType::Bf16 => format!(", 1, 1, {transposes_a}, {transposes_b}"),
            DataType::S8 | DataType::U8 => String::new(),
            _ => ", 1, 1".into(),
        };

        emit!(self, "wgmma.fence.sync.aligned");
        for depth in (0..depth).step_by(step as usize) {
            let [a, b] = [0, 1].map(|index| {
                let (matrix, k_axis) = operands[index];
                let [low, high] = descriptor(&matrix.panels, k_axis, matrix.moved(k_axis.pair(depth, 0)).offset);
                let low = define!(self, word, "add.s32", "{}, {low}", firsts[index]);
                define!(self, wide, "mov.b64", "{{{low}, {high}}}")
            });
            let adds = u8::from(depth > 0 || !overwrites);
            emit!(self, "wgmma.mma_async.sync.aligned.m64n{n}k{step}.{types} {sums}, {a}, {b}, {adds}{options}");
        }
        emit!(self, "wgmma.commit_group.sync.aligned");
        Ok(())
    }
}

fn rank(is_shifted: bool) -> usize {
    if is_shifted { 2 + SHIFT_DIGITS.len() } else { 2 }
}

fn input_name(panels: Panels) -> &'static str {
    if panels.dtype == DataType::F32 { "tf32" } else { panels.dtype.name().trim_start_matches("f8_") }
}

/// The two words of a matrix descriptor for the slice at `corner`, less the matrix's address. From the PTX ISA's
/// "Matrix Descriptor Format": three offsets in units of 16 bytes, and the swizzle in the top two bits.
fn descriptor(panels: &Panels, k_axis: Axis, corner: [u32; 2]) -> [u32; 2] {
    let start = panels.offset_bytes(corner);
    // From panel to panel, which a slice crosses only if its lines run along m or n.
    let leading = if panels.contiguous == k_axis { 16 } else { panels.lines() * panels.line_bytes() };
    let eight_lines = 8 * panels.line_bytes();
    let swizzle = 8 - panels.line_bytes().ilog2();
    [(start / 16) | (leading / 16) << 16, (eight_lines / 16) | swizzle << 30]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These forms have run on an H100.
    #[test]
    fn descriptors_step_through_panels_of_either_order() {
        let b = |n, contiguous| Panels { dtype: DataType::Bf16, shape: [64, n], contiguous };
        assert_eq!(descriptor(&b(256, Axis::Row), Axis::Row, [16, 0]), [0x0001_0002, 0x4000_0040]);
        assert_eq!(descriptor(&b(256, Axis::Col), Axis::Row, [16, 0]), [0x0200_0080, 0x4000_0040]);
        assert_eq!(descriptor(&b(96, Axis::Col), Axis::Row, [16, 0]), [0x0100_0040, 0x8000_0020]);
        assert_eq!(descriptor(&b(16, Axis::Col), Axis::Row, [48, 0]), [0x0080_0060, 0xc000_0010]);
    }
}
