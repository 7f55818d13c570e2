//! `String`.

use std::ops::Deref;

use super::Viewed;
use super::buffer::Buffer;
use super::class::Single;
use super::layout::{Descriptor, ViewLayout};
use super::marker::By;

/// A `String`, which kernels only read. It compares with a `str`, and dereferences to one.
///
/// A C++ kernel may have left any bytes there, so each dereference checks them, and panics if they
/// are not UTF-8. The methods here check nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    /// The bytes.
    #[inline(always)]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.0
    }

    /// The number of bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Deref for Text<'_> {
    type Target = str;

    #[track_caller]
    fn deref(&self) -> &str {
        let Ok(text) = str::from_utf8(self.0) else {
            panic!("a `String` on the device is not UTF-8")
        };
        text
    }
}

impl PartialEq<&str> for Text<'_> {
    #[inline(always)]
    fn eq(&self, other: &&str) -> bool {
        self.0 == other.as_bytes()
    }
}

// SAFETY: it is stored as a buffer of bytes.
unsafe impl<M> Viewed<By<M>> for String {
    type Class = Single;
    type Stored = Buffer<u8>;
    type Ref<'a> = Text<'a>;
    type Mut<'a> = Text<'a>;
    type Columns = ();

    const VIEW_LAYOUT: &'static ViewLayout =
        &ViewLayout::buffer::<Buffer<u8>>(Descriptor::Slice, &ViewLayout::bytes::<u8>());

    #[inline(always)]
    unsafe fn borrow<'a>(at: *const Buffer<u8>) -> Text<'a> {
        // SAFETY: the caller lets it be read.
        Text(unsafe { &*(*at).elements() })
    }

    #[inline(always)]
    unsafe fn borrow_mut<'a>(at: *mut Buffer<u8>) -> Text<'a> {
        // SAFETY: the caller lets it be read.
        Text(unsafe { &*(*at).elements() })
    }
}
