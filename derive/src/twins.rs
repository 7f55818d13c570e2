//! The structs that accompany a mirrored type.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, Ident, Member, parse_quote};

use crate::ast::{Fields, Input};
use crate::generics::for_macro;
use crate::how::MarkedField;

/// Attributes that turn off the lints which generated types would set off.
pub fn allowed_lints() -> TokenStream {
    quote! {
        #[allow(dead_code, missing_docs, missing_debug_implementations, non_camel_case_types, non_snake_case)]
        #[allow(private_bounds, private_interfaces, clippy::all, clippy::pedantic)]
    }
}

/// Wraps items in an anonymous constant, which hides their names and turns off lints.
pub fn scope(items: TokenStream) -> TokenStream {
    quote! {
        #[allow(unused, private_bounds, irrefutable_let_patterns, clippy::all, clippy::pedantic, clippy::undocumented_unsafe_blocks)]
        const _: () = { #items };
    }
}

/// `Clone` and `Copy`, under bounds that no derive would find.
pub fn copyable(ty: &TokenStream, generics: &Generics) -> TokenStream {
    let (parameters, _, clause) = generics.split_for_impl();
    quote! {
        impl #parameters ::core::clone::Clone for #ty #clause {
            #[inline]
            fn clone(&self) -> Self {
                *self
            }
        }

        impl #parameters ::core::marker::Copy for #ty #clause {}
    }
}

/// What a device twin implements.
pub fn device_traits(input: &Input, ty: &TokenStream, generics: &Generics) -> TokenStream {
    let (krate, copyable) = (&input.krate, copyable(ty, generics));
    let (parameters, predicates) = for_macro(generics);
    quote! {
        #copyable
        #krate::__device_copy!(unsafe impl[#parameters] #ty where #predicates);
    }
}

/// Lets a type that is not `Pod` be found through an alias, and be the element of any buffer.
pub fn not_pod(input: &Input, generics: &Generics) -> TokenStream {
    let (name, private) = (&input.syntax.ident, input.private());
    let (parameters, arguments, clause) = generics.split_for_impl();
    quote! {
        impl #parameters #private::Known for #name #arguments #clause {
            type How = #private::Own;
        }

        impl #parameters #private::Element for #name #arguments #clause {
            type How = #private::Own;
        }
    }
}

/// A struct with one field for each mirrored field of the input.
pub struct Twin<'a> {
    pub name: Ident,
    pub generics: Generics,
    pub fields: &'a Fields<'a>,
    pub marked: &'a [MarkedField<'a>],
}

impl Twin<'_> {
    /// The type, with its own parameters as arguments.
    pub fn ty(&self) -> TokenStream {
        let (name, arguments) = (&self.name, self.generics.split_for_impl().1);
        quote!(#name #arguments)
    }

    /// The member that holds parameters which no mirrored field may use.
    fn marker(&self) -> Option<Member> {
        let has_skipped = self.marked.len() < self.fields.all.len();
        let has_types = self.generics.type_params().next().is_some();
        let has_own_types = self
            .generics
            .type_params()
            .any(|it| !it.ident.to_string().starts_with("__"));
        let has_lifetime = self.generics.lifetimes().next().is_some();
        let is_needed = (has_skipped && has_own_types)
            || (self.marked.is_empty() && (has_types || has_lifetime));
        is_needed.then(|| {
            if self.fields.is_tuple {
                Member::from(self.fields.all.len())
            } else {
                parse_quote!(__marker)
            }
        })
    }

    /// Something for each field, in order. In a tuple struct, `placeholder` stands in for a skipped
    /// one, to keep the later fields' numbers.
    fn each(
        &self,
        mirrored: impl Fn(&MarkedField) -> TokenStream,
        placeholder: impl Fn(&Member) -> TokenStream,
    ) -> TokenStream {
        let mut marked = self.marked.iter();
        let fields = self.fields.all.iter().filter_map(|field| {
            if field.is_skipped() {
                self.fields.is_tuple.then(|| placeholder(&field.member))
            } else {
                marked.next().map(&mirrored)
            }
        });
        quote!(#(#fields,)*)
    }

    /// The declaration, after `head`, which holds its attributes and visibility.
    pub fn declare(
        &self,
        head: TokenStream,
        type_of: impl Fn(&MarkedField) -> TokenStream,
    ) -> TokenStream {
        let Self { name, generics, .. } = self;
        let label = |member: &Member| (!self.fields.is_tuple).then(|| quote!(#member:));
        let declare = |marked: &MarkedField| {
            let (field, ty) = (marked.field, type_of(marked));
            let (docs, vis, label) = (field.docs(), &field.syntax.vis, label(&field.member));
            quote!(#(#docs)* #vis #label #ty)
        };
        let fields = self.each(declare, |_| quote!(()));
        let marker = self.marker().map(|member| {
            let (label, parameters) = (label(&member), generics.type_params().map(|param| &param.ident));
            let lifetimes = generics.lifetimes();
            quote!(#label ::core::marker::PhantomData<fn() -> (#(&#lifetimes (),)* #(#parameters,)*)>,)
        });
        let (allowed_lints, clause) = (allowed_lints(), &generics.where_clause);
        if self.fields.is_tuple {
            quote!(#allowed_lints #head struct #name #generics (#fields #marker) #clause;)
        } else {
            quote!(#allowed_lints #head struct #name #generics #clause { #fields #marker })
        }
    }

    /// An expression that builds the struct, evaluating its fields in order.
    pub fn construct(&self, value: impl Fn(&MarkedField) -> TokenStream) -> TokenStream {
        let set = |marked: &MarkedField| {
            let (member, value) = (&marked.field.member, value(marked));
            quote!(#member: #value)
        };
        let fields = self.each(set, |member| quote!(#member: ()));
        let (name, marker) = (&self.name, self.marker().into_iter());
        quote!(#name { #fields #(#marker: ::core::marker::PhantomData,)* })
    }
}
