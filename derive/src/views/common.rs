//! What the views of structs and of enums share.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, parse_quote};

use super::markers::{self, Markers};
use crate::ast::{Field, Input};
use crate::generics::with_parameter;
use crate::recursion::Recursion;
use crate::twins;

pub(super) struct Views<'a> {
    pub input: &'a Input<'a>,
    pub private: TokenStream,
    pub markers: Markers<'a>,
    /// The input's generics, with the bounds that its generic fields need.
    pub generics: Generics,
    pub recursion: Option<Recursion>,
}

/// A field, with its marker.
pub(super) struct ViewedField<'a> {
    pub field: &'a Field<'a>,
    /// The type and the marker, as the arguments of something generic.
    pub arguments: TokenStream,
    /// `<Type as Viewed<How>>`.
    pub as_viewed: TokenStream,
}

/// The class of a struct or an enum.
pub(super) struct Class {
    /// The type, which may mention private ones.
    pub ty: TokenStream,
    /// The same, as an impl with `generics` may name it.
    pub public: TokenStream,
    pub generics: Generics,
    /// False if the spelling shows that it has buffers or skipped fields.
    pub may_be_flat: bool,
}

impl<'a> Views<'a> {
    pub fn view_field(&mut self, field: &'a Field<'a>) -> ViewedField<'a> {
        let (ty, krate) = (&field.ty, &self.input.krate);
        let (private, recursion) = (&self.private, self.recursion.as_mut());
        self.markers.recurs = recursion.and_then(|it| it.add(self.input, field, &mut quote!()));
        let how = match &field.attributes.adapter {
            Some(adapter) => self.markers.only(
                ty,
                quote!(#private::Adapted<#adapter>),
                self.markers.is_generic(adapter),
            ),
            None if field.attributes.soa => self.markers.only(ty, quote!(#private::Soa), false),
            None => self.markers.of(ty),
        };
        if field
            .attributes
            .adapter
            .iter()
            .chain([ty])
            .any(|ty| self.markers.is_generic(ty))
        {
            let predicates = &mut self.generics.make_where_clause().predicates;
            if let Some(recurs) = &self.markers.recurs {
                // The compiler stops at this bound, before it recurses. Without the `for`, it would be an error.
                let library = self.input.private();
                predicates.insert(
                    0,
                    parse_quote!(for<'any> #library::RefusedIf<#recurs, ()>: #library::NotRefused),
                );
            }
            predicates.push(parse_quote!(#ty: #krate::gpu::view::Viewed<#how>));
        }
        ViewedField {
            field,
            arguments: quote!(#ty, #how),
            as_viewed: quote!(<#ty as #krate::gpu::view::Viewed<#how>>),
        }
    }

    /// `is_dense` is a constant expression; see the library's `joined`.
    pub fn class(
        &mut self,
        fields: &[&ViewedField],
        has_skipped: bool,
        is_dense: TokenStream,
    ) -> Class {
        let private = &self.private;
        let has_buffer = fields.iter().any(|seen| {
            seen.field.attributes.adapter.is_some() || markers::has_buffer(&seen.field.ty)
        });
        let may_be_flat = !has_skipped && !has_buffer;
        let mut generics = self.generics.clone();
        let classes = fields
            .iter()
            .map(|ViewedField { as_viewed, .. }| quote!(#as_viewed::Class));
        let (ty, public) = if !may_be_flat {
            (quote!(#private::Composite), None)
        } else if generics.params.is_empty() {
            let numbers = quote!(&[#(<#classes as #private::Class>::NUMBER),*]);
            let ty = quote!(#private::Is<{ #private::joined(#numbers, #is_dense) }>);
            (self.markers.alias(ty), None)
        } else {
            let ty = tree(&classes.collect::<Vec<_>>(), private);
            let ty = quote!(#private::Joined<#private::Value, #ty>);
            let (name, arguments) = (&self.input.syntax.ident, self.generics.split_for_impl().1);
            generics = with_parameter(&generics, parse_quote!(__Class: #private::Class));
            let predicates = &mut generics.make_where_clause().predicates;
            predicates.push(parse_quote!(#ty: #private::Of<#name #arguments, Class = __Class>));
            (ty, Some(quote!(__Class)))
        };
        Class {
            public: public.unwrap_or_else(|| ty.clone()),
            ty,
            generics,
            may_be_flat,
        }
    }

    /// The impl of `Viewed`, around the items that differ between structs and enums.
    pub fn implement(&self, class: &Class, layout: TokenStream, items: TokenStream) -> TokenStream {
        let (krate, private, name) = (&self.input.krate, &self.private, &self.input.syntax.ident);
        let generics = with_parameter(&class.generics, parse_quote!(__M: 'static));
        let (parameters, _, clause) = generics.split_for_impl();
        let (arguments, class) = (self.generics.split_for_impl().1, &class.public);
        quote! {
            #[automatically_derived]
            unsafe impl #parameters #krate::gpu::view::Viewed<#private::By<__M>> for #name #arguments #clause {
                type Class = #class;

                const VIEW_LAYOUT: &'static #private::ViewLayout = &#layout;

                #items
            }
        }
    }

    /// An expression for the `ViewLayout` of the C struct `stored`, which has these fields.
    pub fn struct_layout<'f>(
        &self,
        stored: &TokenStream,
        fields: impl IntoIterator<Item = &'f ViewedField<'f>>,
    ) -> TokenStream {
        let (private, fields) = (
            &self.private,
            fields.into_iter().map(|seen| &seen.as_viewed),
        );
        quote!(#private::ViewLayout::of_struct::<#stored>(&[#(#fields::VIEW_LAYOUT),*]))
    }

    /// An associated type of that impl, spelt so that no variant's name can be mistaken for it.
    pub fn associated(&self, name: TokenStream) -> TokenStream {
        let (krate, private) = (&self.input.krate, &self.private);
        quote!(<Self as #krate::gpu::view::Viewed<#private::By<__M>>>::#name)
    }

    pub fn stored(&self) -> TokenStream {
        self.associated(quote!(Stored))
    }
}

/// Joins classes in a balanced tree, to stay within the compiler's recursion limit.
fn tree(classes: &[TokenStream], private: &TokenStream) -> TokenStream {
    match classes {
        [] => quote!(#private::Value),
        [only] => only.clone(),
        _ => {
            let (left, right) = classes.split_at(classes.len() / 2);
            let (left, right) = (tree(left, private), tree(right, private));
            quote!(#private::Joined<#left, #right>)
        }
    }
}

/// `Clone` and `Copy` for a view, if these types of its fields have them.
pub(super) fn copyable(
    ty: TokenStream,
    mut generics: Generics,
    fields: impl Iterator<Item = TokenStream>,
) -> TokenStream {
    let mut known = Vec::new();
    for field in fields {
        if !known.contains(&field.to_string()) {
            known.push(field.to_string());
            let predicates = &mut generics.make_where_clause().predicates;
            predicates.push(parse_quote!(#field: ::core::marker::Copy));
        }
    }
    twins::copyable(&ty, &generics)
}
