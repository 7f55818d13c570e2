//! Changing a type's generic parameters, for the items that are declared beside it.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{GenericParam, Generics, parse_quote};

/// The generics, with every type bounded by `'static`.
pub fn static_generics(generics: &Generics) -> Generics {
    let mut bounded = generics.clone();
    for name in generics.type_params().map(|parameter| &parameter.ident) {
        let predicates = &mut bounded.make_where_clause().predicates;
        predicates.push(parse_quote!(#name: 'static));
    }
    bounded
}

/// Generics with one more parameter, in front.
pub fn with_parameter(generics: &Generics, parameter: GenericParam) -> Generics {
    let mut generics = generics.clone();
    generics.params.insert(0, parameter);
    generics
}

/// Generics with one more parameter at the end, which may so have a default.
pub fn with_last_parameter(generics: &Generics, parameter: GenericParam) -> Generics {
    let mut generics = generics.clone();
    generics.params.push(parameter);
    generics
}

/// The parameters of an impl without their brackets, and its predicates without the `where`.
pub fn for_macro(generics: &Generics) -> (TokenStream, TokenStream) {
    let (parameters, _, clause) = generics.split_for_impl();
    let tokens: Vec<_> = parameters.to_token_stream().into_iter().collect();
    let inside = tokens.get(1..tokens.len().saturating_sub(1));
    (
        inside.unwrap_or_default().iter().cloned().collect(),
        clause.map(|clause| &clause.predicates).to_token_stream(),
    )
}
