//! NVTX's handshake with a profiler.
//!
//! Since CUDA 12.9 there is no NVTX library to load, only C headers that do this handshake, and
//! a C compiler is more than this crate may ask for. The profiler names its own library in the
//! environment; that is given a table with a slot for each NVTX function, and fills those it has.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{env, mem, ptr};

use libloading::Library;

use super::Profiler;

const VARIABLE: &str = "NVTX_INJECTION64_PATH";
const VERSION: u32 = 3;
// `NvtxExportTableID`
const CALLBACKS_TABLE: u32 = 1;
const VERSION_TABLE: u32 = 3;
// `NvtxCallbackModule`, and `NvtxCallbackIdCore` within the first.
const CORE: usize = 1;
const RANGE_PUSH: usize = 9;
const RANGE_POP: usize = 11;
/// The number of ids in each module, with the unused id 0. Profilers ask for all of them.
const IDS: [usize; 7] = [0, 16, 9, 15, 7, 16, 7];
/// A module's table ends with a null.
const COLUMNS: usize = 17;

type Slot = AtomicPtr<c_void>;

/// Where the profiler writes its functions, by module and id.
static SLOTS: [[Slot; COLUMNS]; IDS.len()] =
    [const { [const { Slot::new(ptr::null_mut()) }; COLUMNS] }; IDS.len()];

/// Each module's `NvtxFunctionTable`.
static TABLES: [[Option<&Slot>; COLUMNS]; IDS.len()] = {
    let (mut tables, mut index) = ([[None; COLUMNS]; IDS.len()], 0);
    while index < COLUMNS * IDS.len() {
        let (module, id) = (index / COLUMNS, index % COLUMNS);
        if 0 < id && id < IDS[module] {
            tables[module][id] = Some(&SLOTS[module][id]);
        }
        index += 1;
    }
    tables
};

type Table = *const Option<&'static Slot>;

/// `NvtxExportTableCallbacks`
#[repr(C)]
struct Callbacks {
    bytes: usize,
    function_table: extern "C" fn(c_uint, Option<&mut Table>, Option<&mut c_uint>) -> c_int,
}

/// `NvtxExportTableVersionInfo`
#[repr(C)]
struct VersionInfo {
    bytes: usize,
    version: u32,
    reserved: u32,
    set_profilers_version: extern "C" fn(u32),
}

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn ignore(_version: u32) {}
    static CALLBACKS: Callbacks = Callbacks {
        bytes: size_of::<Callbacks>(),
        function_table,
    };
    static VERSION_INFO: VersionInfo = VersionInfo {
        bytes: size_of::<VersionInfo>(),
        version: VERSION,
        reserved: 0,
        set_profilers_version: ignore,
    };
    match id {
        CALLBACKS_TABLE => ptr::from_ref(&CALLBACKS).cast(),
        VERSION_TABLE => ptr::from_ref(&VERSION_INFO).cast(),
        _ => ptr::null(),
    }
}

extern "C" fn function_table(
    module: c_uint,
    table: Option<&mut Table>,
    size: Option<&mut c_uint>,
) -> c_int {
    let Some(&ids @ 1..) = IDS.get(module as usize) else {
        return 0;
    };
    if let Some(table) = table {
        *table = TABLES[module as usize].as_ptr();
    }
    if let Some(size) = size {
        *size = ids as c_uint;
    }
    1
}

/// The profiler that started this process, if there is one and it takes ranges.
pub(super) fn attach() -> Option<Profiler> {
    type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    type Push = unsafe extern "C" fn(*const c_char) -> c_int;
    type Pop = unsafe extern "C" fn() -> c_int;
    let path = env::var_os(VARIABLE).filter(|path| !path.is_empty())?;
    // SAFETY: whoever sets the variable vouches that the library is an NVTX tool, so its entry point
    // has this signature. It is never closed, so the functions that it hands out stay good.
    let accepted = unsafe {
        let library = mem::ManuallyDrop::new(Library::new(path).ok()?);
        library
            .get::<Initialize>(b"InitializeInjectionNvtx2")
            .ok()?(export_table)
            != 0
    };
    let slot = |id: usize| SLOTS[CORE][id].load(Ordering::Acquire);
    // SAFETY: a tool leaves each slot null, or stores there the function that NVTX declares for its id.
    let (push, pop) = unsafe {
        (
            mem::transmute::<*mut c_void, Option<Push>>(slot(RANGE_PUSH))?,
            mem::transmute::<*mut c_void, Option<Pop>>(slot(RANGE_POP))?,
        )
    };
    accepted.then_some(Profiler { push, pop })
}
