//! The cost model's coefficients. They are a least-squares fit, from first guesses, to the timing model's cycles for the
//! selector's own entries; `scripts/bench-gemm --search` shows how well they rank.
//!
//! One that ends in `_cycles` is a thread's own time, and one in `_busy` its EU's.

pub(super) struct Fit {
    /// A 2D block message, and each register of its response.
    pub block_cycles: f32,
    pub response_cycles: f32,
    /// A message with an address for each lane: where 64-bit sums are native, where they are emulated, and for each lane.
    pub gather_cycles: f32,
    pub emulated_gather_cycles: f32,
    pub lane_cycles: f32,
    /// Its pipe's time over its operands' registers, and its cache lines over those that aligned lines would touch.
    pub gather_busy: f32,
    pub straddling: f32,
    /// From a DPAS to the next on the same sums.
    pub dpas_cycles: f32,
    /// A pipe's time over the registers that pass through it.
    pub mad_busy: f32,
    pub reorder_busy: f32,
    pub convert_busy: f32,
    pub epilogue_busy: f32,
    /// A thread's time over what it takes to issue its conversions.
    pub convert_cycles: f32,
    /// Reading a step's scales or zero points: as they are needed, and as a block that is loaded ahead.
    pub lookup_cycles: f32,
    pub block_lookup_cycles: f32,
    /// An iteration's own instructions and branches.
    pub loop_cycles: f32,
    pub loop_busy: f32,
    /// The slm loop: each line of shared memory, each barrier, and the wait for each product's factors.
    pub shared_busy: f32,
    pub shared_cycles: f32,
    pub barrier_busy: f32,
    pub barrier_cycles: f32,
    pub fetch_cycles: f32,
    /// The part of the idler pipes' time that still counts.
    pub clash: f32,
    pub shared_clash: f32,
    /// A load that hits L1; the further waits of loads that are packed as they come; and the part of a miss that the slm
    /// loop's products do not hide.
    pub hit_cycles: f32,
    pub rounds_per_instruction: f32,
    pub shared_misses: f32,
    /// Before the first step: always, for each gathered operand, for each batch dimension, and in the slm loop.
    pub start_cycles: f32,
    pub gather_start_cycles: f32,
    pub batch_cycles: f32,
    pub shared_start_cycles: f32,
    /// Those where 64-bit sums are emulated, and the part of them that takes a pipe.
    pub emulated_start: f32,
    pub start_busy: f32,
    /// After the last step: before a scattered store, and the wait for the epilogue's inputs.
    pub gather_finish_cycles: f32,
    pub side_misses: f32,
    /// A prefetch by lanes over one by a block, and working out its lanes.
    pub lane_prefetch: f32,
    pub prefetch_start_cycles: f32,
    /// Over the machine's miss: a step's own, one that loads ahead must cover, the first of those, and the arguments'.
    pub miss: f32,
    pub lead_miss: f32,
    pub first_miss: f32,
    pub launch_misses: f32,
    /// Adding up slices: always, for each slice, and for each line of sums.
    pub gather_slices_cycles: f32,
    pub slice_cycles: f32,
    pub slice_line_cycles: f32,
    pub slice_busy: f32,
    /// Adding up split tiles: memory's bytes over the parts', the misses of arriving, and those of each fetch.
    pub exchange_traffic: f32,
    pub exchange_misses: f32,
    pub fetch_misses: f32,
    /// The time of the link to L3 for a line that is loaded, and for one that is stored; and that of starting a thread.
    pub link: f32,
    pub store_link: f32,
    pub dispatch: f32,
    /// What a limit that comes near the greatest adds to it: among a core's, between a step and its loads, between
    /// the steps and their reads of memory, and between the core and memory.
    pub blend: f32,
    pub wait_blend: f32,
    pub reading_blend: f32,
    pub memory_blend: f32,
    /// The part of a thread's waits that other threads do not hide.
    pub exposed: f32,
    pub shared_exposed: f32,
    /// The same of the time that it takes to work out emulated addresses, if an EU has all its threads.
    pub addressing_exposed: f32,
    /// How far one group's ends pass during another's steps.
    pub overlap: f32,
}

pub(super) const fn fit() -> &'static Fit {
    &Fit {
        block_cycles: 8.0,
        response_cycles: 0.19,
        gather_cycles: 7.7,
        emulated_gather_cycles: 21.0,
        lane_cycles: 0.53,
        gather_busy: 0.92,
        straddling: 0.89,
        dpas_cycles: 28.0,
        mad_busy: 1.0,
        reorder_busy: 0.44,
        convert_busy: 2.0,
        epilogue_busy: 1.4,
        convert_cycles: 0.47,
        lookup_cycles: 200.0,
        block_lookup_cycles: 85.0,
        loop_cycles: 60.0,
        loop_busy: 3.9,
        shared_busy: 0.2,
        shared_cycles: 1.2,
        barrier_busy: 17.0,
        barrier_cycles: 25.0,
        fetch_cycles: 20.0,
        clash: 0.05,
        shared_clash: 1.0,
        hit_cycles: 61.0,
        rounds_per_instruction: 0.0017,
        shared_misses: 0.79,
        start_cycles: 360.0,
        gather_start_cycles: 130.0,
        batch_cycles: 38.0,
        shared_start_cycles: 32.0,
        emulated_start: 1.4,
        start_busy: 0.2,
        gather_finish_cycles: 69.0,
        side_misses: 0.37,
        lane_prefetch: 9.1,
        prefetch_start_cycles: 120.0,
        miss: 0.91,
        lead_miss: 1.5,
        first_miss: 0.078,
        launch_misses: 1.2,
        gather_slices_cycles: 300.0,
        slice_cycles: 4.7,
        slice_line_cycles: 4.4,
        slice_busy: 4.4,
        exchange_traffic: 2.0,
        exchange_misses: 2.9,
        fetch_misses: 0.99,
        link: 0.96,
        store_link: 2.5,
        dispatch: 3.4,
        blend: 0.16,
        wait_blend: 0.18,
        reading_blend: 0.2,
        memory_blend: 0.12,
        exposed: 0.34,
        shared_exposed: 2.9,
        addressing_exposed: 0.5,
        overlap: 0.26,
    }
}
