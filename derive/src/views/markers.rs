//! Choosing the marker by which kernels see a type.
//!
//! For a concrete type the library's probe decides. A probe cannot mention generic parameters, so
//! for those the spelling and the bounds decide. A wrong marker only fails to compile.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Generics, Ident, Path, Type};

use crate::spelling::{self, KnownBySpelling, Layer};

pub struct Markers<'a> {
    krate: &'a Path,
    /// The item that the aliases are named after.
    owner: &'a Ident,
    generics: &'a Generics,
    /// The text of what each alias stands for.
    known: Vec<String>,
    /// Their declarations, which must be in scope wherever a marker is used.
    pub aliases: TokenStream,
    /// The constant that says whether the present field leads back to its own type, if it might.
    pub recurs: Option<Ident>,
}

/// Whether the spelling alone shows that a type has a buffer.
pub fn has_buffer(ty: &Type) -> bool {
    matches!(
        KnownBySpelling::of(ty),
        Some(KnownBySpelling::Buffer | KnownBySpelling::Rows)
    )
}

impl<'a> Markers<'a> {
    pub fn new(krate: &'a Path, owner: &'a Ident, generics: &'a Generics) -> Self {
        Self {
            krate,
            owner,
            generics,
            known: Vec::new(),
            aliases: TokenStream::new(),
            recurs: None,
        }
    }

    pub fn is_generic(&self, ty: &Type) -> bool {
        spelling::is_generic(ty, self.generics)
    }

    pub fn of(&mut self, ty: &Type) -> TokenStream {
        let krate = self.krate;
        let private = quote!(#krate::gpu::__private);
        if KnownBySpelling::of(ty).is_some() {
            return quote!(#private::Own);
        }
        if spelling::is_bounded_by_pod(ty, self.generics) {
            return quote!(#private::AsPod);
        }
        let inside: Vec<_> = inside(ty).into_iter().map(|ty| self.of(ty)).collect();
        let list = inside
            .iter()
            .rfold(quote!(()), |rest, first| quote!((#first, #rest)));
        let spelt = quote!(#private::By<#list>);
        match self.is_generic(ty) {
            true if inside.is_empty() => quote!(#private::Own),
            true => spelt,
            false => {
                let ty = self.probed(ty);
                self.alias(quote!(#krate::__view_marker!(#ty, #spelt)))
            }
        }
    }

    /// For a field whose attribute says how, with a marker that may itself be generic.
    pub fn only(&mut self, ty: &Type, how: TokenStream, is_generic: bool) -> TokenStream {
        let krate = self.krate;
        match is_generic || self.is_generic(ty) {
            true => how,
            false => {
                let ty = self.probed(ty);
                self.alias(quote!(#krate::__view_marker!(only #how => #ty)))
            }
        }
    }

    /// What to probe for a type. A recursive one has been refused, and a probe would add more errors.
    fn probed(&self, ty: &Type) -> TokenStream {
        let krate = self.krate;
        match &self.recurs {
            Some(recurs) => quote!(<#ty as #krate::gpu::__private::Unless<#recurs>>::Type),
            None => quote!(#ty),
        }
    }

    /// Names a type that holds a constant, so that the compiler evaluates that once.
    pub fn alias(&mut self, ty: TokenStream) -> TokenStream {
        let text = ty.to_string();
        let index = self.known.iter().position(|known| *known == text);
        let name = format_ident!("__{}_view{}", self.owner, index.unwrap_or(self.known.len()));
        if index.is_none() {
            self.known.push(text);
            let alias =
                quote!(#[allow(non_camel_case_types, dead_code, clippy::all)] type #name = #ty;);
            self.aliases.extend(alias);
        }
        name.into_token_stream()
    }
}

/// A type's elements, members or values.
fn inside(ty: &Type) -> Vec<&Type> {
    match spelling::arguments(ty) {
        Some((name, elements)) if name == "Append" || name == "DeviceOnly" => elements,
        _ => Layer::of(ty).inside().to_vec(),
    }
}
