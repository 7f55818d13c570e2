//! The caller's choices, as messages refer to them.

/// A choice that an error or a notice mentions.
///
/// Messages call it by its name in [`ReadOptions`](crate::ReadOptions). A program that knows it by
/// a flag or a keyword gives its own names to [`Error::worded`](crate::Error::worded) and
/// [`Notice::worded`](crate::Notice::worded).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the option of that name")]
pub enum Setting {
    Datadir,
    Passthrough,
    Tomograms,
    WholeSeries,
    Binning,
    MaxTilts,
    MaxDose,
    Ctf,
    PhaseFlipped,
    CsTilt,
    Subset,
    Class,
    Rows,
    First,
    Label,
    Halves,
    HalvesByOrder,
    SkipBad,
    TrustTable,
    /// [`Weights::FigureOfMerit`](crate::Weights::FigureOfMerit).
    FigureOfMerit,
    /// [`Weights::Weight`](crate::Weights::Weight).
    Weight,
    /// The pixel size of images whose table gives none.
    PixelSize,
    /// Negating the finished map.
    Invert,
}

impl Setting {
    /// The setting's name in this library's own messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Datadir => "`datadir`",
            Self::Passthrough => "`passthrough`",
            Self::Tomograms => "`tomograms`",
            Self::WholeSeries => "`whole_series`",
            Self::Binning => "`binning`",
            Self::MaxTilts => "`max_tilts`",
            Self::MaxDose => "`max_dose`",
            Self::Ctf => "`ctf`",
            Self::PhaseFlipped => "`phase_flipped`",
            Self::CsTilt => "`cs_tilt`",
            Self::Subset => "`subset`",
            Self::Class => "`class`",
            Self::Rows => "`rows`",
            Self::First => "`first`",
            Self::Label => "`label`",
            Self::Halves => "`halves`",
            Self::HalvesByOrder => "`halves_by_order`",
            Self::SkipBad => "`skip_bad`",
            Self::TrustTable => "`trust_table`",
            Self::FigureOfMerit => "`Weights::FigureOfMerit`",
            Self::Weight => "`Weights::Weight`",
            Self::PixelSize => "`fallback_pixel_size_angstrom`",
            Self::Invert => "`Map::invert_contrast`",
        }
    }
}
