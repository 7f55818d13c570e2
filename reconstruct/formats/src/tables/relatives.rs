//! What tells that rows must share a half set, although their images differ.

use std::num::NonZeroU64;

use crate::files::path_of;

/// Rows with an equal key are related.
#[derive(Clone, Copy, Default)]
pub struct Relatives {
    pub filament: Option<NonZeroU64>,
    /// The image that this one was made from, as by subtraction.
    pub original: Option<NonZeroU64>,
    /// The particle itself, by its name or by where it was picked.
    pub site: Option<NonZeroU64>,
    pub location: Option<Location>,
}

/// Where a particle's centre is. Rows that are close to each other show one particle.
#[derive(Clone, Copy)]
pub struct Location {
    /// The key of its micrograph or tomogram.
    pub micrograph: NonZeroU64,
    /// The coordinates as the table has them.
    pub picked: [f32; 3],
    /// The centre after the particle's shift, in pixels of the particles' images.
    pub pixels: [f32; 3],
}

impl Location {
    pub fn new(micrograph: &[u8], picked: [f64; 3], pixels: [f64; 3]) -> Option<Self> {
        let [picked, pixels] = [picked, pixels].map(|place| place.map(|value| value as f32));
        let is_finite = pixels.iter().all(|pixels| pixels.is_finite());
        let micrograph = family_key(micrograph, 0).filter(|_| is_finite)?;
        Some(Self {
            micrograph,
            picked,
            pixels,
        })
    }
}

/// The key of the family that a name and a number identify. It is the same on every machine and
/// in every release, as the half sets must be.
pub fn family_key(name: &[u8], number: u64) -> Option<NonZeroU64> {
    NonZeroU64::new(mix(path_key(name) ^ number))
}

/// The key of a place in a micrograph. The origin is a placeholder, and has none.
pub fn site_key(micrograph: &[u8], coordinates: [f64; 3]) -> Option<NonZeroU64> {
    let number = coordinates
        .iter()
        .fold(0, |key, coordinate| mix(key ^ coordinate.to_bits()));
    family_key(micrograph, number).filter(|_| coordinates != [0.0; 3])
}

/// FNV-1a over a path's parts, so that `./a//b` and `a/b` agree.
pub fn path_key(name: &[u8]) -> u64 {
    let parts = path_of(name).iter().filter(|part| *part != ".");
    let bytes = parts.flat_map(|part| part.as_encoded_bytes().iter().chain(b"/"));
    mix(bytes.fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    }))
}

/// SplitMix64's finaliser: one to one, and every bit affects every other.
pub fn mix(mut value: u64) -> u64 {
    value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
