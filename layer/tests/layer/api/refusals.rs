//! What the layer does not support is not advertised, and is refused by name.

use crate::gpu::*;
use crate::start::on;
use opencl_sys::*;
use std::{mem, ptr::null_mut};

#[test]
fn images_and_command_buffers() {
    let messages = [
        "clCreateImage: CL_INVALID_OPERATION: the simulator has no images",
        "no samplers",
        "no pipes",
        "argument 0 of paint: the simulator has no images",
        "clCreateCommandBufferKHR is not supported",
        "clEnqueueNDCountKernelINTEL is not supported",
    ];
    on("xe2", &messages, |gpu| {
        assert_eq!(query!(clGetDeviceInfo(gpu.device, CL_DEVICE_IMAGE_SUPPORT) as cl_bool), CL_FALSE);
        assert!(gpu.has("cl_intel_unified_shared_memory") && !gpu.has("cl_khr_3d_image_writes"));
        let versions = cl3::device::get_device_data(gpu.device, CL_DEVICE_EXTENSIONS_WITH_VERSION).unwrap();
        let versions = String::from_utf8_lossy(&versions);
        assert!(versions.contains("cl_khr_fp16") && !versions.contains("image"));

        let format = cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_FLOAT };
        // SAFETY: zeros are a description.
        let mut shape: cl_image_desc = unsafe { mem::zeroed() };
        (shape.image_type, shape.image_width, shape.image_height) = (CL_MEM_OBJECT_IMAGE2D, 4, 4);
        assert_eq!(create!(clCreateImage(gpu.context, 0, &format, &shape, null_mut())), Err(CL_INVALID_OPERATION));
        assert_eq!(create!(clCreateSamplerWithProperties(gpu.context, &0)), Err(CL_INVALID_OPERATION));
        assert_eq!(create!(clCreatePipe(gpu.context, 0, 4, 4, &0)), Err(CL_INVALID_OPERATION));

        let source = "kernel void paint(write_only image2d_t image) { write_imagef(image, (int2)0, (float4)1); }";
        let paint = kernel(gpu.build(source, ""), "paint");
        assert_eq!(cl!(clSetKernelArg(paint, 0, 8, input(&[gpu.buffer(&[0u8])]))), CL_INVALID_OPERATION);
        for name in [c"clCreateCommandBufferKHR", c"clEnqueueNDCountKernelINTEL"] {
            assert!(cl!(clGetExtensionFunctionAddressForPlatform(gpu.platform, name.as_ptr())).is_null());
        }
    });
}
