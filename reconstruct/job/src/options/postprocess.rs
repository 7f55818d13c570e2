//! The options of `relion_postprocess`.

#![allow(non_snake_case, reason = "one of RELION's names has a capital")]

use std::path::PathBuf;

use super::ranges::{ANGSTROM, PIXEL_SIZE_ANGSTROM, WHOLE};
use super::rules::{Number, Path, Switch, Volume, if_positive, optional, unless_minus_one};
use crate::grids::MapSource;

declare_with_local_resolution! {
    /// How two half maps are compared and sharpened.
    pub struct PostprocessOptions {
        "The maps" => {
            /// The maps' pixel size [default: from the first's header]
            angpix: Option<f64> = None => unless_minus_one(Number("Å", PIXEL_SIZE_ANGSTROM));
            /// Also write the half maps under the same filters
            half_maps: bool = false => Switch;
            /// Add the curve that a mask with the volume of this much protein would give
            molweight: Option<f64> = None => if_positive(Number("kDa", 1e-3..=1e9));
        }
        "The FSC" => {
            /// Take the FSC under this mask, and correct it by phase randomisation
            mask: Option<MapSource> = None => optional(Volume);
            /// Randomise the phases from where the unmasked FSC falls below this
            randomize_at_fsc: f64 = 0.8 => Number("FSC", 0.001..=1.0);
            /// Randomise the phases from this resolution instead
            randomize_at_A: Option<f64> = None => if_positive(Number("Å", ANGSTROM));
            /// Decides the phases; a negative one gives new phases each time
            random_seed: i64 = 0 => Number("N", WHOLE);
            /// Use the corrected FSC even if the unmasked one gives a better resolution
            force_mask: bool = false => Switch;
        }
        "Sharpening" => {
            /// Divide by the detector's MTF in this table
            mtf: Option<PathBuf> = None => optional(Path("STAR"));
            /// The pixel size of that detector [default: the map's]
            mtf_angpix: Option<f64> = None => unless_minus_one(Number("Å", PIXEL_SIZE_ANGSTROM));
            /// Do not weight each shell by its FSC
            skip_fsc_weighting: bool = false => Switch;
            /// Fit the B factor to the Guinier plot
            auto_bfac: bool = false => Switch;
            /// The resolution at which that fit starts
            autob_lowres: f64 = 10.0 => Number("Å", ANGSTROM);
            /// The resolution at which that fit ends [default: the map's]
            autob_highres: Option<f64> = None => if_positive(Number("Å", ANGSTROM));
            /// Apply this B factor; a negative one sharpens
            adhoc_bfac: f64 = 0.0 => Number("Å²", -1e5..=1e5);
            /// Filter to this resolution; 0 is off, and a negative one is the resolution that was found
            low_pass: f64 = 0.0 => Number("Å", -1e6..=1e6);
            /// The width of that filter's edge
            filter_edge_width: u32 = 2 => Number("SHELLS", 0..=4096);
        }
    }
}
