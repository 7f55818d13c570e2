//! Parsers that hold each number to its range.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::engine::DeviceChoice;
use crate::settings::Blob;

pub const PIXEL_SIZE_ANGSTROM: RangeInclusive<f64> = 1e-3..=1e3;
/// Resolutions and diameters.
pub const ANGSTROM: RangeInclusive<f64> = 1e-3..=1e6;
pub const PADDING: RangeInclusive<f64> = 1.0..=8.0;
pub const BLOB_RADIUS: RangeInclusive<f64> = 0.5..=8.0;
pub const BLOB_ALPHA: RangeInclusive<f64> = 0.0..=50.0;
pub const THREADS: RangeInclusive<usize> = 1..=1024;
const MAX_DEVICES: usize = 64;

/// The blob that RELION and Xmipp both default to.
pub const BLOB: Blob = Blob {
    radius: 1.9,
    order: 0,
    alpha: 15.0,
    image_padding: 2.0,
};

/// A number in the range. NaN is in none. A whole number may be written as `3.` or `3.000`.
pub fn within<T>(range: RangeInclusive<T>) -> impl Fn(&str) -> Result<T, String> + Clone
where
    T: FromStr + PartialOrd + Display + Clone,
{
    move |text| {
        let number = without_zero_fraction(text).parse().ok();
        let number = number.filter(|number| range.contains(number));
        number.ok_or_else(|| {
            let kind = if "0.5".parse::<T>().is_ok() {
                "number"
            } else {
                "whole number"
            };
            format!(
                "expected a {kind} from {} to {}",
                range.start(),
                range.end()
            )
        })
    }
}

/// Any whole number.
pub fn whole(text: &str) -> Result<i64, &'static str> {
    (without_zero_fraction(text).parse()).map_err(|_| "expected a whole number")
}

fn without_zero_fraction(text: &str) -> &str {
    match text.split_once('.') {
        Some((whole, fraction)) if !whole.is_empty() && fraction.trim_matches('0').is_empty() => {
            whole
        }
        _ => text,
    }
}

/// The value of a flag for which RELION's -1 means "not given".
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OrUnset<T>(Option<T>);

impl<T> OrUnset<T> {
    /// The number, unless the flag is absent or -1.
    pub fn given(flag: Option<Self>) -> Option<T> {
        flag?.0
    }
}

/// A number in the range, or -1.
pub fn within_or_unset<T>(
    range: RangeInclusive<T>,
) -> impl Fn(&str) -> Result<OrUnset<T>, String> + Clone
where
    T: FromStr + PartialOrd + Display + Clone,
{
    let number = within(range);
    move |text| match number(text) {
        Ok(number) => Ok(OrUnset(Some(number))),
        Err(_) if text.parse() == Ok(-1.0) => Ok(OrUnset(None)),
        Err(expected) => Err(expected + ", or -1"),
    }
}

/// A resolution, or 0 or less for none.
pub fn angstrom_or_off(text: &str) -> Result<OrUnset<f64>, String> {
    match text.parse() {
        Ok(..=0.0) => Ok(OrUnset(None)),
        _ => within_or_unset(ANGSTROM)(text),
    }
}

/// `auto`, `cpu`, or GPU numbers joined by commas.
pub fn device(text: &str) -> Result<DeviceChoice, String> {
    match text.to_ascii_lowercase().as_str() {
        "auto" => Ok(DeviceChoice::Auto),
        "cpu" => Ok(DeviceChoice::Cpu),
        list => match list
            .split(',')
            .map(|index| index.trim().parse())
            .collect::<Result<Vec<_>, _>>()
        {
            Ok(gpus) if gpus.len() <= MAX_DEVICES => Ok(DeviceChoice::Gpus(gpus)),
            _ => Err(format!(
                "expected auto, cpu, or up to {MAX_DEVICES} GPU numbers such as 0 or 0,1"
            )),
        },
    }
}

/// RELION reads real flags as `f32`, which decides where a product such as 1.3 × 15 is rounded to.
pub fn as_relion_reads(flag: f64) -> f64 {
    f64::from(flag as f32)
}

/// The order of a Kaiser-Bessel blob whose transform is known.
pub fn blob_order(text: &str) -> Result<u32, String> {
    match text.parse() {
        Ok(0.0) => Ok(0),
        Ok(2.0) => Ok(2),
        _ => Err("expected 0 or 2".to_owned()),
    }
}
