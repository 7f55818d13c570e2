//! The options of local resolution, which a reconstruction and `postprocess` both have.

/// As `declare_options!`, with the options of `relion_postprocess --locres` after the given ones.
macro_rules! declare_with_local_resolution {
    ($(#[$attribute:meta])* pub struct $options:ident { $($groups:tt)* }) => {
        declare_options! {
            $(#[$attribute])*
            pub struct $options {
                $($groups)*
                "Local resolution" => {
                    /// Also find the resolution in each place from the half maps, and filter the map to it
                    locres: bool = false => Switch;
                    /// The distance between the windows
                    locres_sampling: f64 = 25.0 => Number("Å", ANGSTROM);
                    /// A window is flat up to this radius [default: half the sampling]
                    locres_maskrad: Option<f64> = None => unless_minus_one(Number("Å", 0.0..=1e6));
                    /// The width of its soft edge [default: the sampling]
                    locres_edgwidth: Option<f64> = None => unless_minus_one(Number("Å", 0.0..=1e6));
                    /// Randomise the windows' phases from this resolution
                    locres_randomize_at: f64 = 25.0 => Number("Å", ANGSTROM);
                    /// The coarsest local resolution, which also stands for none
                    locres_minres: f64 = 50.0 => Number("Å", ANGSTROM);
                }
            }
        }

        impl $options {
            /// The windows of local resolution, if that is asked for.
            pub(crate) fn windowing(&self, run: &$crate::Run) -> Option<cumirror_fourier::locres::Windowing> {
                let names = ["locres_sampling", "locres_maskrad", "locres_edgwidth", "locres_randomize_at", "locres_minres"];
                $crate::options::notice_ignored(self, &names, (!self.locres, "without `locres`"), run);
                let mut windowing = cumirror_fourier::locres::Windowing::default();
                windowing.sampling_angstrom = self.locres_sampling;
                windowing.radius_angstrom = self.locres_maskrad;
                windowing.edge_angstrom = self.locres_edgwidth;
                windowing.randomise_from_angstrom = self.locres_randomize_at;
                windowing.coarsest_angstrom = self.locres_minres;
                self.locres.then_some(windowing)
            }
        }
    };
}
