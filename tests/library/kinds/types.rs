//! The structs that `kernels.cu` takes.

use cumirror::{Append, CudaHeader, Image, Mirror, Volume};

pub fn header() -> CudaHeader {
    let header = CudaHeader::new()
        .with::<Lab>()
        .with::<Heat>()
        .with::<Lists>();
    header.with::<Shaded>().native_types()
}

#[derive(Mirror, Clone, Copy, Debug, Default, PartialEq)]
pub struct Body {
    pub mass: u32,
    pub alive: bool,
    pub charge: u16,
}

pub fn bodies(len: usize, seed: u32) -> Vec<Body> {
    let body = |mass: u32| Body {
        mass,
        alive: mass.is_multiple_of(3),
        charge: (mass >> 1) as u16,
    };
    counting(len, seed).into_iter().map(body).collect()
}

pub fn counting(len: usize, seed: u32) -> Vec<u32> {
    (0..len as u32)
        .map(|index| index.wrapping_add(seed))
        .collect()
}

/// One buffer of each kind.
#[derive(Mirror, Clone, Debug, Default, PartialEq)]
pub struct Bench {
    pub plain: Vec<u32>,
    #[mirror(input)]
    pub lights: Vec<u32>,
    #[mirror(output)]
    pub pixels: Vec<u32>,
    #[mirror(resident)]
    pub table: Vec<u32>,
    #[mirror(soa)]
    pub bodies: Vec<Body>,
    pub hits: Append<u32>,
    pub density: Volume<u32>,
}

/// Two of each kind, to be swapped.
#[derive(Mirror, Clone, Debug, Default, PartialEq)]
pub struct Lab {
    pub left: Bench,
    pub right: Bench,
}

impl From<Bench> for Lab {
    fn from(left: Bench) -> Self {
        Self {
            left,
            ..Self::default()
        }
    }
}

#[derive(Mirror, Clone, Debug, Default, PartialEq)]
pub struct Heat {
    pub rate: u32,
    pub steps: u32,
    pub old: Vec<u32>,
    pub new: Vec<u32>,
}

/// It has padding, and not every bit pattern is one.
#[derive(Mirror, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    pub side: Side,
    pub number: u32,
}

#[derive(Mirror, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Side {
    Front = 1,
    Back = 2,
}

#[derive(Mirror, Clone, Debug, Default, PartialEq)]
pub struct Lists {
    pub by_remainder: [Append<u32>; 3],
    pub bytes: Append<[u8; 3]>,
    pub hits: Option<Append<Hit>>,
}

#[derive(Mirror, Default)]
pub struct Shaded {
    pub tint: glam::Vec4,
    #[mirror(input)]
    pub corners: Vec<glam::Vec3>,
    #[mirror(input)]
    pub mask: Image<half::f16>,
    #[mirror(soa, input)]
    pub weights: Vec<Body>,
    #[mirror(resident)]
    pub fog: Volume<f32>,
    #[mirror(output)]
    pub shades: Image<half::f16>,
}
