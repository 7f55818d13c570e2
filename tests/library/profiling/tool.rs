//! The smallest NVTX tool: a library that prints each range. The test beside it builds it with rustc.

use std::ffi::{CStr, c_char};

#[repr(C)]
pub struct Callbacks {
    bytes: usize,
    function_table: unsafe extern "C" fn(u32, *mut *const *mut usize, *mut u32) -> i32,
}

unsafe extern "C" fn push(name: *const c_char) -> i32 {
    println!("nvtx+{}", unsafe { CStr::from_ptr(name) }.to_str().unwrap());
    0
}

extern "C" fn pop() -> i32 {
    println!("nvtx-");
    0
}

#[unsafe(export_name = "InitializeInjectionNvtx2")]
pub unsafe extern "C" fn initialize(export_table: extern "C" fn(u32) -> &'static Callbacks) -> i32 {
    let (callbacks, mut table, mut size) = (export_table(1), std::ptr::null(), 0);
    assert_eq!(callbacks.bytes, size_of::<Callbacks>());
    unsafe {
        assert_eq!((callbacks.function_table)(7, &mut table, &mut size), 0);
        assert_eq!((callbacks.function_table)(1, &mut table, &mut size), 1);
        assert!(size == 16 && (*table).is_null() && (*table.add(16)).is_null());
        **table.add(9) = push as *const () as usize;
        **table.add(11) = pop as *const () as usize;
    }
    1
}
