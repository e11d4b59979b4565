//! The caller's workspace, on the simulator. `c_tests/host_fit.c` has it on a driver.

use super::{PROBLEM, buffer_of, desc, values_of};
use ngenrs::gemm::Sizes;
use ngenrs::runtime::{Arguments, Buffer, Device, Kernel, LaunchOptions};

#[test]
fn it_may_hold_anything_unless_it_is_promised_to_be_zeroed() {
    let device = Device::default();
    let kernel = Kernel::new(&device, &desc(&device, "direct tile=8x16x8 persistent=12 split=2")).unwrap();
    let info = kernel.desc().driver_info();
    let [ones, c] = [1.0, 0.0].map(|value| buffer_of(&device, &[value; 400]));
    let launch = |alpha, workspace, workspace_is_zeroed| {
        let arguments = Arguments { alpha, ..Arguments::new(Sizes::dense(&PROBLEM, 20, 20, 20), [&ones, &ones, &c]) };
        let options = LaunchOptions { workspace: Some(workspace), workspace_is_zeroed, ..Default::default() };
        kernel.launch_with(&arguments, &options).map(|_| values_of(&c)).map_err(|error| error.to_string())
    };
    let dirty = Buffer::with_bytes(&device, &vec![0x7f; info.workspace_bytes as usize]).unwrap();
    assert_ne!(launch(1.0, &dirty, true), Ok(vec![20.0; 400]));
    assert_eq!(launch(1.0, &dirty, false), Ok(vec![20.0; 400]));

    let small = Buffer::new(&device, dirty.len() - 1).unwrap();
    let foreign = Buffer::new(&Device::default(), dirty.len()).unwrap();
    assert!(launch(1.0, &small, false).unwrap_err().contains(&format!("the kernel needs {}", dirty.len())));
    assert!(launch(1.0, &foreign, false).unwrap_err().contains("another device"));
}
