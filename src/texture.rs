//! How a kernel reads an image or a volume through a texture object.

use crate::{Error, Result};

/// What a texture gives between the centres of pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    /// The pixel that the coordinates fall in.
    #[default]
    Nearest,
    /// A blend of the four nearest pixels, or eight voxels, with weights of 8 fractional bits. Pixel `i` is at `i + 0.5`.
    Linear,
}

/// What a texture gives outside the image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Addressing {
    /// The nearest pixel of the edge.
    #[default]
    Clamp,
    /// Zero.
    Border,
    /// The image, repeated. Needs normalized coordinates.
    Wrap,
    /// The image, reflected at each edge. Needs normalized coordinates.
    Mirror,
}

/// The settings of a [texture](crate::Mirrored::texture). The default reads raw pixels by index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Sampling {
    pub(crate) filter: Filter,
    pub(crate) addressing: Addressing,
    pub(crate) normalized_coordinates: bool,
    pub(crate) normalized_values: bool,
}

impl Sampling {
    /// Coordinates in pixels, and values as they are stored.
    pub fn new(filter: Filter, addressing: Addressing) -> Self {
        Self {
            filter,
            addressing,
            ..Self::default()
        }
    }

    /// Coordinates run from 0 to 1 across the image.
    pub fn normalized_coordinates(self) -> Self {
        Self {
            normalized_coordinates: true,
            ..self
        }
    }

    /// 8- and 16-bit integers are read as floats from 0 to 1, or from -1 to 1 if signed.
    pub fn normalized_values(self) -> Self {
        Self {
            normalized_values: true,
            ..self
        }
    }

    /// Refuses the combinations that the hardware would silently replace with others.
    pub(crate) fn check(&self, channel: Channel) -> Result<()> {
        let problem = if matches!(self.addressing, Addressing::Wrap | Addressing::Mirror)
            && !self.normalized_coordinates
        {
            "wrapping and mirroring need `Sampling::normalized_coordinates`"
        } else if self.normalized_values && channel.bytes() == 4 {
            "`Sampling::normalized_values` needs pixels of 8- or 16-bit integers"
        } else if self.filter == Filter::Linear
            && channel != Channel::F32
            && !self.normalized_values
        {
            "linear filtering needs pixels of `f32`, or `Sampling::normalized_values`"
        } else {
            return Ok(());
        };
        Err(Error::invalid_argument(problem))
    }
}

/// A pixel that textures can hold: `f32` or an integer of up to 32 bits, alone or in an array of 2 or 4.
pub trait Texel: sealed::Format {}

mod sealed {
    pub trait Format {
        const FORMAT: (super::Channel, u32);
    }
}

/// The type of each component of a pixel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    U8,
    U16,
    U32,
    I8,
    I16,
    I32,
    F32,
}

impl Channel {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
        }
    }
}

macro_rules! texels {
    ($($scalar:ty => $channel:ident),*) => {
        $(texels!($channel: $scalar, 1; [$scalar; 2], 2; [$scalar; 4], 4);)*
    };
    ($channel:ident: $($texel:ty, $channels:literal);*) => {$(
        impl Texel for $texel {}

        impl sealed::Format for $texel {
            const FORMAT: (Channel, u32) = (Channel::$channel, $channels);
        }
    )*};
}

texels!(u8 => U8, u16 => U16, u32 => U32, i8 => I8, i16 => I16, i32 => I32, f32 => F32);

/// The memory that a texture reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Texels {
    Rows {
        address: usize,
        pitch_bytes: usize,
    },
    /// The handle of a CUDA array.
    Array(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TextureRequest {
    pub texels: Texels,
    pub width: usize,
    pub height: usize,
    pub channel: Channel,
    pub channels: u32,
    pub sampling: Sampling,
}
