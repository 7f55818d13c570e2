//! The expansion for input that was refused.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error, parse_quote};

use crate::attr;

/// The error, and a stand-in implementation, so that uses of the type add no errors of their own.
pub fn expand(input: &DeriveInput, error: Error) -> TokenStream {
    let krate =
        attr::on_type(&input.attrs).map_or_else(|_| parse_quote!(::cumirror), |found| found.krate);
    let (name, error) = (&input.ident, error.into_compile_error());
    let mut generics = input.generics.clone();
    generics
        .make_where_clause()
        .predicates
        .push(parse_quote!(Self: 'static));
    let (parameters, arguments, clause) = generics.split_for_impl();
    quote! {
        #error

        unsafe impl #parameters #krate::__private::Field<#krate::__private::Own> for #name #arguments #clause {
            #krate::__no_fields!();
        }
    }
}
