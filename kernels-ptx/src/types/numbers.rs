//! Complex numbers, alone and with a weight.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use cumirror::Mirror;

/// A complex number, as cuFFT lays it out.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C, align(8))]
pub struct Complex {
    /// The real part.
    pub re: f32,
    /// The imaginary part.
    pub im: f32,
}

/// One pixel's weighted datum and its weight, as one vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Mirror)]
#[repr(C, align(16))]
pub struct Cell {
    /// The real part of the data.
    pub re: f32,
    /// The imaginary part of the data.
    pub im: f32,
    /// The weight.
    pub weight: f32,
    /// Zero.
    pub unused: f32,
}

/// The [`Cell`]s that fell on one grid point, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Sum {
    /// The real part of the data.
    pub re: f32,
    /// The imaginary part of the data.
    pub im: f32,
    /// The weight.
    pub weight: f32,
}

impl Complex {
    /// From its parts.
    #[inline(always)]
    pub const fn new(re: f32, im: f32) -> Self {
        Self { re, im }
    }

    /// With the other sign of the imaginary part.
    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Self::new(self.re, -self.im)
    }

    /// The conjugate, or else itself.
    #[inline(always)]
    pub fn conjugate_if(self, condition: bool) -> Self {
        Self::new(self.re, if condition { -self.im } else { self.im })
    }
}

impl Add for Complex {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

impl Sub for Complex {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

impl Mul for Complex {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::new(
            self.re * other.re - self.im * other.im,
            self.re * other.im + self.im * other.re,
        )
    }
}

impl Mul<f32> for Complex {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self::new(self.re * factor, self.im * factor)
    }
}

impl Cell {
    /// From a datum and its weight.
    #[inline(always)]
    pub fn new(Complex { re, im }: Complex, weight: f32) -> Self {
        Self {
            re,
            im,
            weight,
            unused: 0.0,
        }
    }

    /// Without the weight.
    #[inline(always)]
    pub fn datum(self) -> Complex {
        Complex::new(self.re, self.im)
    }

    /// That of the pixel's mate, or else itself.
    #[inline(always)]
    pub fn conjugate_if(self, condition: bool) -> Self {
        Self {
            im: if condition { -self.im } else { self.im },
            ..self
        }
    }

    /// Adds `share` of another.
    #[inline(always)]
    pub fn add_scaled(&mut self, share: f32, other: Self) {
        self.re += share * other.re;
        self.im += share * other.im;
        self.weight += share * other.weight;
    }
}

impl Sum {
    /// That of the point's mate.
    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Self {
            im: -self.im,
            ..self
        }
    }
}

impl Add for Sum {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            re: self.re + other.re,
            im: self.im + other.im,
            weight: self.weight + other.weight,
        }
    }
}

impl From<Cell> for Sum {
    #[inline(always)]
    fn from(Cell { re, im, weight, .. }: Cell) -> Self {
        Self { re, im, weight }
    }
}

impl From<Sum> for Cell {
    #[inline(always)]
    fn from(sum: Sum) -> Self {
        Self::new(Complex::new(sum.re, sum.im), sum.weight)
    }
}
