//! The OpenCL API as the layer gives it, with right input and wrong.

mod buffers;
mod events;
mod launches;
mod lifetimes;
mod pointers;
mod refusals;
mod settings;

/// Adds `amount` to each element.
const ADD: &str = "kernel void add(global uint *data, uint amount) { data[get_global_id(0)] += amount; }";
