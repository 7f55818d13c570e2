//! The driver's functions, types and constants, under the names of `cuda.h`.
//!
//! The crates that bind the driver link against it, or make their user choose one CUDA version for
//! the whole program. Enums are integers here, since a newer driver may return any value.
//! `cargo test --lib --features cuda` holds each declaration against cust's.

#![allow(
    non_camel_case_types,
    non_snake_case,
    clippy::too_many_arguments,
    reason = "the driver's declarations"
)]
#![allow(dead_code, reason = "not every feature calls every function")]

use std::ffi::{c_char, c_void};

pub type CUdevice = i32;
pub type CUdeviceptr = u64;
pub type CUtexObject = u64;

handles! {
    CUarray = CUarray_st;
    CUcontext = CUctx_st;
    CUevent = CUevent_st;
    CUfunction = CUfunc_st;
    CUgraph = CUgraph_st;
    CUgraphExec = CUgraphExec_st;
    CUgraphicsResource = CUgraphicsResource_st;
    CUlinkState = CUlinkState_st;
    CUmodule = CUmod_st;
    CUresourceView = CUDA_RESOURCE_VIEW_DESC_st;
    CUstream = CUstream_st;
}

constants! {
    CU_MEMHOSTALLOC_PORTABLE = 1;
    CU_MEMHOSTREGISTER_PORTABLE = 1;
    CU_TRSF_NORMALIZED_COORDINATES = 2;
    CU_TRSF_READ_AS_INTEGER = 1;
    [CUaddress_mode] CU_TR_ADDRESS_MODE_WRAP = 0;
    [CUaddress_mode] CU_TR_ADDRESS_MODE_CLAMP = 1;
    [CUaddress_mode] CU_TR_ADDRESS_MODE_MIRROR = 2;
    [CUaddress_mode] CU_TR_ADDRESS_MODE_BORDER = 3;
    [CUarray_format] CU_AD_FORMAT_UNSIGNED_INT8 = 1;
    [CUarray_format] CU_AD_FORMAT_UNSIGNED_INT16 = 2;
    [CUarray_format] CU_AD_FORMAT_UNSIGNED_INT32 = 3;
    [CUarray_format] CU_AD_FORMAT_SIGNED_INT8 = 8;
    [CUarray_format] CU_AD_FORMAT_SIGNED_INT16 = 9;
    [CUarray_format] CU_AD_FORMAT_SIGNED_INT32 = 10;
    [CUarray_format] CU_AD_FORMAT_FLOAT = 32;
    [CUdevice_attribute] CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT = 14;
    [CUdevice_attribute] CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16;
    [CUdevice_attribute] CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75;
    [CUdevice_attribute] CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76;
    [CUdevice_attribute] CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81;
    [CUevent_flags] CU_EVENT_DEFAULT = 0;
    [CUevent_flags] CU_EVENT_DISABLE_TIMING = 2;
    [CUfilter_mode] CU_TR_FILTER_MODE_POINT = 0;
    [CUfilter_mode] CU_TR_FILTER_MODE_LINEAR = 1;
    [CUfunction_attribute] CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0;
    [CUfunction_attribute] CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;
    [CUjitInputType] CU_JIT_INPUT_PTX = 1;
    [CUjit_option] CU_JIT_ERROR_LOG_BUFFER = 5;
    [CUjit_option] CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6;
    [CUmemorytype] CU_MEMORYTYPE_HOST = 1;
    [CUmemorytype] CU_MEMORYTYPE_DEVICE = 2;
    [CUmemorytype] CU_MEMORYTYPE_ARRAY = 3;
    [CUpointer_attribute] CU_POINTER_ATTRIBUTE_CONTEXT = 1;
    [CUpointer_attribute] CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2;
    [CUpointer_attribute] CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9;
    [CUpointer_attribute] CU_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11;
    [CUpointer_attribute] CU_POINTER_ATTRIBUTE_RANGE_SIZE = 12;
    [CUresourcetype] CU_RESOURCE_TYPE_ARRAY = 0;
    [CUresourcetype] CU_RESOURCE_TYPE_PITCH2D = 3;
    [CUstreamCaptureMode] CU_STREAM_CAPTURE_MODE_RELAXED = 2;
    [CUstream_flags] CU_STREAM_NON_BLOCKING = 1;
}

structs! {
    CUuuid { bytes: [c_char; 16] }
    CUDA_ARRAY3D_DESCRIPTOR {
        Width: usize, Height: usize, Depth: usize, Format: u32, NumChannels: u32, Flags: u32
    }
    CUDA_MEMCPY2D {
        srcXInBytes: usize, srcY: usize, srcMemoryType: u32,
        srcHost: *const c_void, srcDevice: CUdeviceptr, srcArray: CUarray, srcPitch: usize,
        dstXInBytes: usize, dstY: usize, dstMemoryType: u32,
        dstHost: *mut c_void, dstDevice: CUdeviceptr, dstArray: CUarray, dstPitch: usize,
        WidthInBytes: usize, Height: usize
    }
    CUDA_MEMCPY3D {
        srcXInBytes: usize, srcY: usize, srcZ: usize, srcLOD: usize, srcMemoryType: u32,
        srcHost: *const c_void, srcDevice: CUdeviceptr, srcArray: CUarray, reserved0: *mut c_void,
        srcPitch: usize, srcHeight: usize,
        dstXInBytes: usize, dstY: usize, dstZ: usize, dstLOD: usize, dstMemoryType: u32,
        dstHost: *mut c_void, dstDevice: CUdeviceptr, dstArray: CUarray, reserved1: *mut c_void,
        dstPitch: usize, dstHeight: usize,
        WidthInBytes: usize, Height: usize, Depth: usize
    }
    CUDA_RESOURCE_DESC { resType: u32, res: Resource, flags: u32 }
    CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_4 {
        devPtr: CUdeviceptr, format: u32, numChannels: u32,
        width: usize, height: usize, pitchInBytes: usize
    }
    CUDA_TEXTURE_DESC {
        addressMode: [u32; 3], filterMode: u32, flags: u32, maxAnisotropy: u32,
        mipmapFilterMode: u32, mipmapLevelBias: f32, minMipmapLevelClamp: f32,
        maxMipmapLevelClamp: f32, borderColor: [f32; 4], reserved: [i32; 12]
    }
}

/// The memory behind a texture. `resType` says which member holds.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Resource {
    pub array: CUarray,
    /// `cuda.h` gives this type no name, so it goes by cust's.
    pub pitch2D: CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_4,
    reserved: [i32; 32],
}

functions! {
    cuArray3DCreate_v2(array: *mut CUarray, description: *const CUDA_ARRAY3D_DESCRIPTOR);
    cuArrayDestroy(array: CUarray);
    cuCtxCreate_v2(context: *mut CUcontext, flags: u32, device: CUdevice);
    cuCtxDestroy_v2(context: CUcontext);
    cuCtxEnablePeerAccess(peer: CUcontext, flags: u32);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxGetDevice(device: *mut CUdevice);
    cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxSynchronize();
    cuDeviceCanAccessPeer(possible: *mut i32, device: CUdevice, peer: CUdevice);
    cuDeviceGet(device: *mut CUdevice, index: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: CUdevice);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGetName(name: *mut c_char, bytes: i32, device: CUdevice);
    cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
    cuDevicePrimaryCtxGetState(device: CUdevice, flags: *mut u32, active: *mut i32);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDriverGetVersion(version: *mut i32);
    cuEventCreate(event: *mut CUevent, flags: u32);
    cuEventDestroy_v2(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    cuEventQuery(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuFuncGetAttribute(value: *mut i32, attribute: u32, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: u32, value: i32);
    cuGetErrorName(code: u32, name: *mut *const c_char);
    cuGraphDestroy(graph: CUgraph);
    cuGraphExecDestroy(executable: CUgraphExec);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphicsMapResources(count: u32, resources: *mut CUgraphicsResource, stream: CUstream);
    cuGraphicsResourceGetMappedPointer_v2(
        address: *mut CUdeviceptr, bytes: *mut usize, resource: CUgraphicsResource
    );
    cuGraphicsUnmapResources(count: u32, resources: *mut CUgraphicsResource, stream: CUstream);
    cuGraphicsUnregisterResource(resource: CUgraphicsResource);
    cuInit(flags: u32);
    cuLaunchKernel(
        function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32, shared_bytes: u32,
        stream: CUstream, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuLinkAddData_v2(
        linker: CUlinkState, kind: u32, data: *mut c_void, bytes: usize, name: *const c_char,
        count: u32, options: *mut u32, values: *mut *mut c_void
    );
    cuLinkComplete(linker: CUlinkState, cubin: *mut *mut c_void, bytes: *mut usize);
    cuLinkCreate_v2(count: u32, options: *mut u32, values: *mut *mut c_void, linker: *mut CUlinkState);
    cuLinkDestroy(linker: CUlinkState);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFreeHost(address: *mut c_void);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: u32);
    cuMemHostRegister_v2(address: *mut c_void, bytes: usize, flags: u32);
    cuMemHostUnregister(address: *mut c_void);
    cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream);
    cuMemcpy3DAsync_v2(copy: *const CUDA_MEMCPY3D, stream: CUstream);
    cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyPeerAsync(
        to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr, from_context: CUcontext,
        bytes: usize, stream: CUstream
    );
    cuMemsetD32Async(address: CUdeviceptr, value: u32, count: usize, stream: CUstream);
    cuMemsetD8Async(address: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void,
        count: u32, options: *mut u32, values: *mut *mut c_void
    );
    cuModuleUnload(module: CUmodule);
    cuPointerGetAttributes(count: u32, attributes: *mut u32, values: *mut *mut c_void, address: CUdeviceptr);
    cuStreamBeginCapture_v2(stream: CUstream, mode: u32);
    cuStreamCreateWithPriority(stream: *mut CUstream, flags: u32, priority: i32);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    cuStreamIsCapturing(stream: CUstream, status: *mut u32);
    cuStreamQuery(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    cuTexObjectCreate(
        texture: *mut CUtexObject, resource: *const CUDA_RESOURCE_DESC,
        description: *const CUDA_TEXTURE_DESC, view: *const CUDA_RESOURCE_VIEW_DESC_st
    );
    cuTexObjectDestroy(texture: CUtexObject);

    @not_in_cust
    cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, bytes: *mut usize);
    cuGLGetDevices_v2(count: *mut u32, devices: *mut CUdevice, capacity: u32, which: u32);
    cuGraphicsGLRegisterBuffer(resource: *mut CUgraphicsResource, buffer: u32, flags: u32);
    cuLaunchKernelEx(
        configuration: *const c_void, function: CUfunction, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
}
