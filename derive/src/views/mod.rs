//! What kernels written in Rust see of a mirrored type. It is all that the GPU's build derives.

mod common;
mod enums;
pub mod markers;
mod structs;

use proc_macro2::TokenStream;
use quote::quote;

use crate::ast::{Body, Input};
use crate::generics::static_generics;
use crate::kernel::Side;
use crate::recursion::Recursion;
use common::{Class, ViewedField, Views, copyable};
use markers::Markers;

/// On the host it follows the rest of the derive, whose constants find recursive types.
pub fn expand(input: &Input, side: Side) -> TokenStream {
    let mut views = Views {
        private: {
            let krate = &input.krate;
            quote!(#krate::gpu::__private)
        },
        markers: Markers::new(&input.krate, &input.syntax.ident, &input.syntax.generics),
        generics: static_generics(&input.syntax.generics),
        recursion: matches!(side, Side::Host).then(Recursion::default),
        input,
    };
    let items = match &input.body {
        Body::Struct(fields) => structs::expand(&mut views, fields),
        Body::Number(repr, variants) => enums::expand_number(input, repr, variants),
        Body::Variants(variants) => enums::expand(&mut views, variants),
    };
    let aliases = views.markers.aliases;
    quote!(#aliases #items)
}
