//! cuFFT, loaded at run time so that a program starts without it.

use std::ffi::{c_int, c_longlong, c_void};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::ptr::null_mut;

use cumirror::{DeviceInfo, DeviceOnly, LibrarySearch, Mirrored, Stream};
use libloading::Library;

/// The releases of CUDA whose cuFFT is known to work, newest first. Each cuFFT's own major
/// version is one lower.
const RELEASES: [u32; 3] = [13, 12, 11];

/// Whether the cuFFT of a CUDA release runs with this driver on this card. A driver runs no newer
/// release than its own, and CUDA 13 dropped Volta.
fn suits(release: u32, driver_version: u32, compute_capability: (u32, u32)) -> bool {
    release <= driver_version / 1000 && (release < 13 || compute_capability >= (7, 5))
}

/// Whether a version of cuFFT has kernels for a card. Those for Ada and later came with CUDA 11.8.
fn knows(version: (u32, u32), compute_capability: (u32, u32)) -> bool {
    compute_capability < (8, 9) || version >= (10, 9)
}

/// What to do where no cuFFT that suits was found.
fn advice(driver_version: u32, compute_capability: (u32, u32)) -> String {
    let suitable = |&release: &u32| suits(release, driver_version, compute_capability);
    let driver = format!(
        "CUDA {}.{}",
        driver_version / 1000,
        driver_version % 1000 / 10
    );
    let Some(release) = RELEASES.into_iter().find(suitable) else {
        return format!("The driver is for {driver}; update it to one for CUDA 11 or later");
    };
    format!(
        "The driver is for {driver}, and the newest cuFFT that runs with it on this card is that of \
         CUDA {release}, libcufft.so.{}. Install that toolkit, or conda-forge's libcufft with \
         cuda-version={release}, and put its folder in CUMIRROR_CUFFT_PATH or LD_LIBRARY_PATH",
        release - 1
    )
}

/// Why a transform could not be planned or run.
#[derive(Clone, Debug, thiserror::Error)]
pub enum FftError {
    /// No version that suits the driver and the card is where it was looked for.
    #[error("no cuFFT that can be used was found. {0}")]
    Missing(String),
    /// A call returned a status other than success.
    #[error("cuFFT failed to {action}: status {status}{}", meaning(*.status))]
    Failed {
        /// What was being done.
        action: &'static str,
        /// The `cufftResult`.
        status: c_int,
    },
    /// The stream or the work area failed.
    #[error(transparent)]
    Device(#[from] cumirror::Error),
}

fn meaning(status: c_int) -> &'static str {
    match status {
        2 => " (out of GPU memory)",
        5 | 7 => " (out of GPU memory, or this cuFFT is too old for the card)",
        8 => " (unsupported size)",
        _ => "",
    }
}

fn check(action: &'static str, status: c_int) -> Result<(), FftError> {
    match status {
        0 => Ok(()),
        _ => Err(FftError::Failed { action, status }),
    }
}

/// `CUFFT_INVERSE`.
const INVERSE: c_int = 1;

type Handle = c_int;
type Execute = unsafe extern "C" fn(Handle, u64, u64) -> c_int;
type Layout = *mut c_longlong;
type MakePlan = unsafe extern "C" fn(
    Handle,
    c_int,
    *const c_longlong,
    Layout,
    c_longlong,
    c_longlong,
    Layout,
    c_longlong,
    c_longlong,
    c_int,
    c_longlong,
    *mut usize,
) -> c_int;

/// The loaded library.
#[derive(Clone, Copy)]
pub struct Cufft {
    create: unsafe extern "C" fn(*mut Handle) -> c_int,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
    set_auto_allocation: unsafe extern "C" fn(Handle, c_int) -> c_int,
    make_plan: MakePlan,
    set_stream: unsafe extern "C" fn(Handle, *mut c_void) -> c_int,
    set_work_area: unsafe extern "C" fn(Handle, u64) -> c_int,
    /// The real transforms, in the order of [`FftKind`].
    execute: [Execute; 4],
    execute_complex: unsafe extern "C" fn(Handle, u64, u64, c_int) -> c_int,
}

impl Cufft {
    /// Loads the first that the search finds and that runs on `device`.
    pub fn load(device: &DeviceInfo, search: &LibrarySearch) -> Result<Self, FftError> {
        let (driver, card) = (device.driver_version, device.compute_capability);
        let releases = RELEASES
            .into_iter()
            .filter(|&release| suits(release, driver, card));
        let names = releases.map(|release| format!("libcufft.so.{}", release - 1));
        let names = Vec::from_iter(names.chain(["libcufft.so".into()]));
        let runs = |version: (u32, u32)| suits(version.0 + 1, driver, card) && knows(version, card);
        (search.candidates(&names).into_iter())
            .filter_map(|path| Self::open(path).ok())
            .find_map(|(cufft, version)| runs(version).then_some(cufft))
            .ok_or_else(|| FftError::Missing(advice(driver, card)))
    }

    /// The library, and its own major and minor version.
    fn open(path: PathBuf) -> Result<(Self, (u32, u32)), libloading::Error> {
        const MAJOR_VERSION: c_int = 0;
        const MINOR_VERSION: c_int = 1;
        // SAFETY: cuFFT's initialisers are harmless, each symbol gets the type that `cufft.h`
        // gives it (a device pointer as its 64 bits), and the library is never unloaded.
        unsafe {
            let library = ManuallyDrop::new(Library::new(path)?);
            let property: unsafe extern "C" fn(c_int, *mut c_int) -> c_int =
                *library.get(b"cufftGetProperty")?;
            let (mut major, mut minor) = (0, 0);
            property(MINOR_VERSION, &mut minor);
            property(MAJOR_VERSION, &mut major);
            let cufft = Self {
                create: *library.get(b"cufftCreate")?,
                destroy: *library.get(b"cufftDestroy")?,
                set_auto_allocation: *library.get(b"cufftSetAutoAllocation")?,
                make_plan: *library.get(b"cufftMakePlanMany64")?,
                set_stream: *library.get(b"cufftSetStream")?,
                set_work_area: *library.get(b"cufftSetWorkArea")?,
                execute: [
                    *library.get(b"cufftExecR2C")?,
                    *library.get(b"cufftExecC2R")?,
                    *library.get(b"cufftExecD2Z")?,
                    *library.get(b"cufftExecZ2D")?,
                ],
                execute_complex: *library.get(b"cufftExecC2C")?,
            };
            Ok((cufft, (major as u32, minor as u32)))
        }
    }
}

/// A transform's direction and precision. None is normalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FftKind {
    /// From real values to a half spectrum.
    Forward,
    /// From a half spectrum, which it overwrites, to real values.
    Inverse,
    /// `Forward` in float64.
    ForwardDouble,
    /// `Inverse` in float64.
    InverseDouble,
    /// From a full spectrum to complex values.
    InverseComplex,
}

/// A planned batch of transforms, bound to a stream. Its work area is allocated at first use.
pub struct FftPlan {
    cufft: Cufft,
    handle: Handle,
    kind: FftKind,
    stream: Stream,
    work_bytes: usize,
    work: Option<Mirrored<DeviceOnly<u8>>>,
}

impl FftPlan {
    /// Plans `batch` transforms of lines, squares or cubes: `rank` dimensions of `side` points.
    pub fn new(
        cufft: Cufft,
        stream: &Stream,
        kind: FftKind,
        rank: usize,
        side: usize,
        batch: usize,
    ) -> Result<Self, FftError> {
        stream.context().make_current()?;
        let mut handle = 0;
        // SAFETY: it only writes the handle.
        check("start", unsafe { (cufft.create)(&mut handle) })?;
        let mut plan = Self {
            cufft,
            handle,
            kind,
            stream: stream.clone(),
            work_bytes: 0,
            work: None,
        };
        let sides = vec![side as c_longlong; rank];
        let code = [0x2a, 0x2c, 0x6a, 0x6c, 0x29][kind as usize];
        // SAFETY: the handle is live, `sides` has `rank` values, null layouts ask for packed data,
        // and the plan keeps its stream alive.
        unsafe {
            check("plan", (cufft.set_auto_allocation)(handle, 0))?;
            let status = (cufft.make_plan)(
                handle,
                rank as c_int,
                sides.as_ptr(),
                null_mut(),
                1,
                0,
                null_mut(),
                1,
                0,
                code,
                batch as c_longlong,
                &mut plan.work_bytes,
            );
            check("plan", status)?;
            check("plan", (cufft.set_stream)(handle, stream.raw()))?;
        }
        Ok(plan)
    }

    /// The device memory that the transforms work in, besides their data.
    pub fn work_bytes(&self) -> usize {
        self.work_bytes
    }

    /// Queues the transforms on the plan's stream. In place, real rows are padded to the length of
    /// complex ones.
    ///
    /// # Safety
    /// The addresses are of device buffers of the planned sizes, which nothing else uses or frees
    /// until the stream has passed this call: `Stream::with_device` gives such addresses.
    pub unsafe fn execute(&mut self, input: u64, output: u64) -> Result<(), FftError> {
        let work = match &mut self.work {
            Some(work) => work,
            none => none.insert(Mirrored::new(
                self.stream.context(),
                &DeviceOnly::new(self.work_bytes.max(1)),
            )?),
        };
        self.stream.with_device((work,), |(work,)| {
            // SAFETY: the handle is live, the work area has the size it asked for, and the caller
            // vouches for the data.
            unsafe {
                check(
                    "transform",
                    (self.cufft.set_work_area)(self.handle, work.address()),
                )?;
                let status = match self.cufft.execute.get(self.kind as usize) {
                    Some(execute) => execute(self.handle, input, output),
                    None => (self.cufft.execute_complex)(self.handle, input, output, INVERSE),
                };
                check("transform", status)
            }
        })?
    }

    /// Waits for the queued transforms, and frees the work area until the next.
    pub fn release_work_area(&mut self) {
        self.work = None;
    }
}

impl Drop for FftPlan {
    fn drop(&mut self) {
        // If the transforms cannot be shown to have ended, the plan leaks.
        if self.stream.synchronize().is_ok() && self.stream.context().make_current().is_ok() {
            // SAFETY: the handle is live and idle, and this is its last use.
            unsafe { (self.cufft.destroy)(self.handle) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ada_card_needs_the_cufft_of_cuda_11_8() {
        assert!(!knows((10, 7), (8, 9)) && knows((10, 9), (8, 9)) && knows((10, 7), (8, 6)));
    }

    #[test]
    fn the_advice_names_a_version_that_driver_and_card_can_run() {
        for (driver, card, wanted) in [
            (13_000, (9, 0), "CUDA 13, libcufft.so.12"),
            (13_000, (7, 0), "CUDA 12, libcufft.so.11"),
            (12_040, (8, 0), "CUDA 12, libcufft.so.11"),
            (11_080, (7, 5), "CUDA 11, libcufft.so.10"),
            (10_020, (7, 0), "is for CUDA 10.2; update it"),
        ] {
            let advice = advice(driver, card);
            assert!(advice.contains(wanted), "{advice}");
        }
    }
}
