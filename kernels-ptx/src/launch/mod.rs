//! One typed launcher for each kernel. The sources under `cuda/` say what each computes.
//!
//! Kernels check no index, so a launcher is `unsafe`, and lists the sizes that must agree.
//! Every launcher also needs each [`Sums`](crate::Sums) and each [`Cube`](crate::Cube) to be
//! as its fields say.

mod cutting;
mod finishing;
mod gradient;
mod insertion;
mod inversion;
mod projection;

use cumirror::{Context, DeviceOnly, Kernel, LaunchShape, Mirrored, Module, Result};

pub use self::cutting::{Corner, Cut, Frame};
pub use self::insertion::{Footprint, Sources};
pub use self::inversion::Quotients;
pub use self::projection::{Sections, SliceTasks, Slicing};
use crate::THREADS;

/// A buffer that exists on the device alone.
pub type Scratch<T> = Mirrored<DeviceOnly<T>>;

/// A build of the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// For compute capability 7.0 and up.
    Portable,
    /// For 9.0 and up, which have vector atomics.
    Hopper,
}

impl Variant {
    /// The fastest that runs on a device, if any does.
    pub fn best_for(compute_capability: (u32, u32)) -> Option<Self> {
        match compute_capability.0 {
            ..7 => None,
            7..9 => Some(Self::Portable),
            9.. => Some(Self::Hopper),
        }
    }

    fn ptx(self) -> &'static str {
        match self {
            Self::Portable => include_str!("../../ptx/sm_70.ptx"),
            Self::Hopper => include_str!("../../ptx/sm_90.ptx"),
        }
    }
}

macro_rules! kernels {
    ($($name:ident)*) => {
        /// The kernels, loaded into one context.
        pub struct Kernels {
            $($name: Kernel,)*
        }

        impl Kernels {
            /// Has the driver compile the PTX, or take it from its cache.
            pub fn load(context: &Context, variant: Variant) -> Result<Self> {
                let module = Module::load(context, variant.ptx())?;
                Ok(Self { $($name: module.kernel(stringify!($name))?,)* })
            }
        }

        #[test]
        fn both_variants_hold_exactly_the_kernels_that_have_launchers() {
            let mut names = [$(stringify!($name)),*];
            names.sort_unstable();
            for variant in [Variant::Portable, Variant::Hopper] {
                let entries = variant.ptx().split(".entry ").skip(1);
                let mut found: Vec<_> = entries.filter_map(|text| text.split('(').next()).collect();
                found.sort_unstable();
                assert_eq!(found, names);
            }
        }
    };
}

kernels! {
    unpack_f32 unpack_f16 cut_window split_sidebands mix_sidebands mask_images keep_sectors
    insert_trilinear insert_plain insert_sidebands insert_nearest
    sample_planes insert_blobs_usual insert_blobs_any
    fold_plane symmetrise convolve add_sums swap_cells largest_weights total_weights
    rebalance apply_window divide turn_to_z keep_band turn_to_x crop_rows
    pad_map crop_map fold_cube write_slices subtract_slices spread_slices
    sum_gradients
}

/// A thread for each of `items`, in each of `images`.
fn per_image(items: usize, images: usize) -> LaunchShape {
    LaunchShape::new(
        (items.div_ceil(THREADS as usize) as u32, images as u32),
        THREADS,
    )
}

/// A thread for each point of a box, in blocks of [`THREADS`] with these edges.
fn per_point(edges: [usize; 3], block: [u32; 3]) -> LaunchShape {
    debug_assert_eq!(block.iter().product::<u32>(), THREADS);
    let grid: [u32; 3] = std::array::from_fn(|axis| (edges[axis] as u32).div_ceil(block[axis]));
    LaunchShape::new(grid, block)
}
