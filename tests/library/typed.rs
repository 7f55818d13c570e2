//! Kernels that are declared by their signatures, and kernels that take types of their own.

use cumirror::{CudaHeader, Image, Kernel, LaunchShape, Module, Result, Sampling};

use crate::rig::{Rig, fetch};
use crate::types::*;

cumirror::kernel! {
    struct TakeValues = fn take_values(
        out: &mut Vec<f64>, flag: bool, mode: Mode, padded: Padded, corner: [f32; 3], pose: Pose, class: u8,
    );
    struct TakeMirrors = fn take_mirrors(read: &Batch, written: &mut Batch, behind: *const Batch, changed: *mut Batch);
    struct TakeTexture = fn r#take_texture(image: Texture<f32>, out: &mut Vec<f32>);
}

pub fn header() -> CudaHeader {
    CudaHeader::new()
        .with_kernel::<TakeValues>()
        .with_kernel::<TakeMirrors>()
        .with_kernel::<TakeTexture>()
}

/// The kernel from `typed.ptx` on a GPU, and its closure on the host back end.
fn either<K>(rig: &Rig, load: impl FnOnce(&Module) -> Result<K>, closure: K) -> Result<K> {
    if rig.context.is_cuda() {
        load(&Module::load(&rig.context, include_str!("typed.ptx"))?)
    } else {
        Ok(closure)
    }
}

fn one() -> LaunchShape {
    LaunchShape::new(1, 1)
}

#[test]
fn the_header_has_each_prototype_and_the_types_that_it_takes() {
    let header = header().to_string();
    for text in [
        "enum class Mode",
        "(cumirror::Buffer<double> out, bool flag, Mode mode, Padded padded, cumirror::Array<float[3]> corner, \
         Pose pose, unsigned char class_);",
        "void take_mirrors(Batch read, Batch written, const Batch* behind, Batch* changed);",
        "extern \"C\" __global__ void take_texture(cudaTextureObject_t image, ",
    ] {
        assert!(header.contains(text), "{text} is not in {header}");
    }
}

#[cfg(feature = "driver")]
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_refuses_a_definition_that_differs_from_its_prototype() {
    let source = include_str!("typed.cu").replace("#include \"typed.h\"", "");
    let compile = |source: &str| cumirror::Compiler::new(&header()).ptx(source, (7, 5));
    assert!(compile(&source).unwrap().contains(".entry take_mirrors("));
    for (right, wrong) in [
        ("bool flag", "unsigned char flag"),
        ("Mode mode, ", "Mode mode, int more, "),
        (
            "cumirror::Buffer<float> out",
            "cumirror::Buffer<unsigned> out",
        ),
    ] {
        let error = compile(&source.replace(right, wrong)).unwrap_err();
        assert!(error.to_string().contains("\"C\" linkage"), "{error}");
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Offset {
    negate: u8,
    from: *const u32,
    to: *mut u32,
    n: i32,
}

#[cfg(feature = "cuda")]
mod device_copy {
    #[derive(Clone, Copy, cumirror::cust::DeviceCopy)]
    #[repr(C)]
    pub struct Stamp {
        pub small: u8,
        pub wide: u64,
    }

    cumirror::kernel! {
        pub struct TakeStamp = fn take_stamp(stamp: DeviceValue<Stamp>, out: &mut Vec<f64>);
    }
}

on_both! {
    fn values_arrive_as_a_mirror_would_hold_them(rig) {
        let kernel = either(rig, TakeValues::load, TakeValues::from_fn(|_, out, flag, mode, padded, corner, pose, class| {
            let seen = [flag, mode, padded.flag].map(f64::from).into_iter().chain([
                padded.wide as f64, padded.mode.into(), corner[2].into(), pose.weight.into(), class.into(),
            ]);
            // SAFETY: the launch lends the buffer for writing.
            unsafe { out.as_mut_slice() }.iter_mut().zip(seen).for_each(|(out, seen)| *out = seen);
        }))?;
        let (stream, mut out) = (&rig.streams[0], rig.resident(&vec![0.0; 8]));
        let (padded, pose) = (Padded { flag: true, wide: 1 << 40, mode: Mode::Fast }, Pose { weight: 0.5, ..Pose::default() });
        // SAFETY: the kernel writes eight numbers.
        unsafe { kernel.launch(one(), stream, &mut out, true, Mode::Exact, padded, [1.0, 2.0, 3.0], pose, 200) }?;
        assert_eq!(fetch(&mut out, stream)?, [1.0, 5.0, 1.0, (1u64 << 40) as f64, 1.0, 3.0, 0.5, 200.0]);
    }

    fn mirrors_are_passed_and_marked_as_declared(rig) {
        let kernel = either(rig, TakeMirrors::load, TakeMirrors::from_fn(|_, read, written, behind, changed| {
            // SAFETY: the signature lends each for just this.
            unsafe { (written.small.as_mut_slice()[0], (*changed.as_ptr()).count) = (read.count, (*behind.as_ptr()).count) }
        }))?;
        for named in [false, true] {
            let (stream, [read, mut written, behind, mut changed]) = (&rig.streams[0], [1, 2, 3, 4].map(|seed| rig.resident(&Batch::new(seed))));
            // SAFETY: the kernel writes `small[0]` of the one and `count` of the other.
            unsafe {
                if named {
                    kernel.launch(one(), stream, &read, written.writing(|f| [f.small]), &behind, changed.writing(|f| [f.count]))
                } else {
                    kernel.launch(one(), stream, &read, &mut written, &behind, &mut changed)
                }
            }?;
            let before = rig.context.statistics().downloaded_bytes;
            assert_eq!((fetch(&mut written, stream)?.small[0], fetch(&mut changed, stream)?.count), (1, 3));
            assert_eq!(rig.context.statistics().downloaded_bytes - before == 44, named);
        }
    }

    fn an_existing_kernel_gets_its_own_struct_and_raw_pointers(rig) {
        let kernel = either(rig, |module| module.kernel("offset"), Kernel::from_fn(|_, (job, total, amount): (Offset, *mut u32, i16)| {
            let amount = if job.negate == 0 { amount } else { -amount };
            for i in 0..job.n as usize {
                // SAFETY: the launch gives buffers of `n` elements, and one for the total.
                unsafe {
                    *job.to.add(i) = (*job.from.add(i)).wrapping_add_signed(amount.into());
                    *total += *job.to.add(i);
                }
            }
        }))?;
        let ([a, b, _], mut from) = (&rig.streams, rig.resident(&vec![10u32, 20, 30]));
        let mut to = rig.resident(&Batch { extra: Some(vec![0]), ..Batch::sized(0, 3, 0) });
        let mut stall = rig.stall(a);
        crate::rig::launch(&rig.kernels.add_slice, a, (&mut from, 1u32))?;
        // SAFETY: these are the kernel's parameters, and it writes only buffers of `to`.
        unsafe {
            kernel.launch_with(one(), b, (&from, &mut to), |(from, to)| {
                let job = Offset { negate: 1, from: from.as_ptr(), to: to.small.as_ptr(), n: from.len() as i32 };
                (job, to.extra.as_ptr(), 5i16)
            })
        }?;
        stall.open_soon();
        let to = fetch(&mut to, a)?;
        assert_eq!((to.small, to.extra), (vec![6, 16, 26], Some(vec![48])));
    }

    #[cfg(feature = "cuda")]
    fn a_device_copy_value_arrives_byte_for_byte(rig) {
        use device_copy::{Stamp, TakeStamp};
        let kernel = either(rig, TakeStamp::load, TakeStamp::from_fn(|_, stamp, out| {
            // SAFETY: the launch lends the buffer for writing.
            unsafe { out.as_mut_slice()[0] = (u64::from(stamp.small) + stamp.wide) as f64 }
        }))?;
        let (stream, mut out) = (&rig.streams[0], rig.resident(&vec![0.0]));
        // SAFETY: the kernel writes one number.
        unsafe { kernel.launch(one(), stream, Stamp { small: 7, wide: 1 << 33 }, &mut out) }?;
        assert_eq!(fetch(&mut out, stream)?, [((1u64 << 33) + 7) as f64]);
    }
}

on_gpu! {
    fn a_texture_is_an_argument(rig) {
        let kernel = TakeTexture::load(&Module::load(&rig.context, include_str!("typed.ptx"))?)?;
        let (stream, mut out) = (&rig.streams[0], rig.resident(&vec![0.0]));
        let image = rig.resident(&Image::new(2, 1, vec![3.0f32, 4.0])?);
        // SAFETY: the kernel writes one number.
        unsafe { kernel.launch(one(), stream, image.texture(|all| all, Sampling::default()), &mut out) }?;
        assert_eq!(fetch(&mut out, stream)?, [4.0]);
    }
}
