//! The expansion for a fieldless enum, which the device sees as an integer.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use crate::ast::Input;
use crate::recursion::Recursion;
use crate::twins;

pub fn expand(input: &Input, repr: &Ident, variants: &[&Ident]) -> TokenStream {
    let (krate, name, private) = (&input.krate, &input.syntax.ident, input.private());
    let (first, names) = (variants[0], variants.iter().map(ToString::to_string));
    let element = twins::not_pod(input, &input.syntax.generics);
    let holder = Recursion::default().implement(input);
    twins::scope(quote! {
        ::core::assert!(
            ::core::mem::size_of::<#name>() == ::core::mem::size_of::<#repr>()
                && ::core::mem::align_of::<#name>() == ::core::mem::align_of::<#repr>(),
            "a mirrored enum must have the layout of its integer"
        );

        #krate::__value! {
            unsafe impl[] #private::Own => #name as #repr;
            class: #private::Flat, element: (), edited: #krate::ValueMut<'a, Self>,
            schema: #private::Schema::of_enum::<Self>(
                <#repr as #private::Declared>::DECLARED,
                &[#((#names, #name::#variants as #repr as i128)),*],
            ),
            blank: #name::#first;
            |__value| &match __value { #(#name::#variants => #name::#variants as #repr,)* };
            |__number| match __number {
                #(_ if __number == #name::#variants as #repr => ::core::result::Result::Ok(#name::#variants),)*
                _ => ::core::result::Result::Err(#private::invalid_variant::<#name>(__number)),
            };
        }

        #element
        #holder
    })
}
