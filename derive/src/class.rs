//! Finding out whether a type holds buffers, which only the library's traits know of its fields.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, parse_quote};

use crate::ast::Input;
use crate::generics::with_parameter;
use crate::how::MarkedField;
use crate::spelling::KnownBySpelling;

/// The class of a struct or an enum.
pub struct Class {
    /// The type, which may mention private ones.
    pub ty: TokenStream,
    /// The same, as an impl with `generics` may name it in its associated types.
    pub public: TokenStream,
    pub generics: Generics,
    /// What must lie beside the input.
    pub alias: TokenStream,
    /// False if the spelling alone shows that it is `Composite`.
    pub may_be_flat: bool,
}

impl Class {
    /// `fields` are the mirrored ones, and `has_skipped` says that there are others.
    pub fn of<'a>(
        input: &Input,
        generics: &Generics,
        fields: impl Iterator<Item = &'a MarkedField<'a>> + Clone,
        has_skipped: bool,
    ) -> Self {
        let private = input.private();
        let is_buffer = |it: &MarkedField| {
            matches!(
                it.known_by_spelling,
                Some(KnownBySpelling::Buffer | KnownBySpelling::Rows)
            )
        };
        let may_be_flat = !has_skipped && !fields.clone().any(is_buffer);
        // Safety rests on this answer, and a user may call any type `bool`. Numbers must be `Pod`.
        let deciding =
            fields.filter(|marked| marked.known_by_spelling != Some(KnownBySpelling::Numbers));
        let classes: Vec<_> = deciding
            .map(|MarkedField { as_field, .. }| quote!(#as_field::Class))
            .collect();
        let named = |ty: TokenStream, alias| Self {
            public: ty.clone(),
            ty,
            generics: generics.clone(),
            alias,
            may_be_flat,
        };
        if !may_be_flat {
            return named(quote!(#private::Composite), quote!());
        }
        if classes.is_empty() {
            return named(quote!(#private::Flat), quote!());
        }
        if generics.params.is_empty() {
            let name = input.hidden_name("Class");
            let alias = quote! {
                #[allow(non_camel_case_types, clippy::all)]
                type #name = #private::Group<{ #(<#classes as #private::Class>::IS_FLAT)&* }>;
            };
            return named(quote!(#name), alias);
        }
        let tree = tree(&classes, &private);
        let ty = quote!(#private::Joined<#private::Flat, #tree>);
        let (name, arguments) = (&input.syntax.ident, generics.split_for_impl().1);
        let bound = parse_quote!(#ty: #private::Of<#name #arguments, Class = __Class>);
        let mut generics = with_parameter(generics, parse_quote!(__Class: #private::Class));
        generics.make_where_clause().predicates.push(bound);
        Self {
            ty,
            public: quote!(__Class),
            generics,
            alias: quote!(),
            may_be_flat,
        }
    }
}

/// Joins classes in a balanced tree, to stay within the compiler's recursion limit.
fn tree(classes: &[TokenStream], private: &TokenStream) -> TokenStream {
    if let [only] = classes {
        return only.clone();
    }
    let (left, right) = classes.split_at(classes.len() / 2);
    let (left, right) = (tree(left, private), tree(right, private));
    quote!(#private::Joined<#left, #right>)
}
