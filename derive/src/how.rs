//! Choosing the marker that says how a field is mirrored.
//!
//! For a concrete type the library's probe decides, by the traits that the type implements; the
//! spelling only adds a candidate. A probe cannot mention generic parameters, so for those the
//! spelling and the input's own bounds decide.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Generics, Ident, Type, parse_quote};

use crate::ast::{Field, Input, RECURSIVE_TYPE};
use crate::attr::{OnField, Role};
use crate::generics::static_generics;
use crate::recursion::Recursion;
use crate::spelling::{self, KnownBySpelling, Layer};

/// A field, with its marker.
pub struct MarkedField<'a> {
    pub field: &'a Field<'a>,
    pub how: TokenStream,
    /// `<Type as Field<How>>`.
    pub as_field: TokenStream,
    /// The type and the marker, as the arguments of something generic.
    pub arguments: TokenStream,
    /// What the type's spelling shows, if that made a probe needless.
    pub known_by_spelling: Option<KnownBySpelling>,
}

impl MarkedField<'_> {
    /// The field as a `Member` of a schema. The trait `ProbeDefaults` must be in scope.
    pub fn member(&self, private: &TokenStream) -> TokenStream {
        let (name, as_field) = (self.field.name(), &self.as_field);
        let has_array = spelling::find(&self.field.ty, &|ty| {
            matches!(Layer::of(ty), Layer::Array(_))
        })
        .is_some();
        if self.known_by_spelling.is_some() && !has_array {
            let arguments = &self.arguments;
            return quote!(#private::member::<#arguments>(#name));
        }
        quote!(#private::Member::new(#name, #as_field::SCHEMA, <#private::Probe<#as_field::Element>>::DECLARED))
    }

    /// An expression for some value of the field.
    pub fn blank(&self, private: &TokenStream) -> TokenStream {
        let (ty, how) = (&self.field.ty, &self.how);
        quote!(<#ty as #private::Blank<#how>>::blank())
    }
}

/// Marks the fields of one input, and gathers what their markers need.
pub struct Markers<'a> {
    input: &'a Input<'a>,
    private: TokenStream,
    /// The text of each aliased type, and its alias.
    known: Vec<(String, Ident)>,
    /// Their declarations, which must lie beside the input.
    pub aliases: TokenStream,
    /// The one place that reports each concrete field which cannot be mirrored.
    pub checks: TokenStream,
    /// The input's generics, with what the generic fields need in order to be mirrored.
    pub generics: Generics,
    pub recursion: Recursion,
    /// The constant that says whether the current field is recursive, if it could be.
    recurs: Option<Ident>,
}

impl<'a> Markers<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        Self {
            input,
            private: input.private(),
            known: Vec::new(),
            aliases: TokenStream::new(),
            checks: TokenStream::new(),
            generics: static_generics(&input.syntax.generics),
            recursion: Recursion::default(),
            recurs: None,
        }
    }

    /// Marks a field of a struct.
    pub fn field(&mut self, field: &'a Field<'a>) -> MarkedField<'a> {
        if let Some(marked) = self.known_by_spelling(field) {
            return marked;
        }
        self.recurs = self.recursion.add(self.input, field, &mut self.aliases);
        let (ty, private) = (&field.ty, self.private.clone());
        let OnField {
            role,
            soa,
            ref adapter,
        } = field.attributes;
        let base = match role {
            _ if adapter.is_some() => quote!(#private::With<#adapter>),
            Role::DeviceOnly => quote!(#private::Unpinned),
            _ if soa => quote!(#private::Soa),
            _ => self.marker(ty, quote!(Refused)),
        };
        let (wanted, assertion) = match role {
            Role::Input => (quote!(#private::Input<#base>), "assert_role"),
            Role::Output => (quote!(#private::Output<#base>), "assert_role"),
            Role::Resident => (quote!(#private::Resident<#base>), "assert_role"),
            Role::DeviceOnly => (base, "assert_device_only"),
            _ if soa => (base, "assert_columns"),
            _ if adapter.is_some() => (base, "assert_adapted"),
            _ => return self.mark(field, base, "Field", "assert_ordinary"),
        };
        let how = self.or_refused(field, quote!(FIELD), wanted);
        self.mark(field, how, "Field", assertion)
    }

    /// Marks a field of a variant.
    pub fn payload(&mut self, field: &'a Field<'a>) -> MarkedField<'a> {
        self.known_by_spelling(field).unwrap_or_else(|| {
            self.recurs = self.recursion.add(self.input, field, &mut self.aliases);
            let private = self.private.clone();
            let (how, assertion) = match &field.attributes.adapter {
                Some(adapter) => (quote!(#private::With<#adapter>), "assert_adapted"),
                None => (self.marker(&field.ty, quote!(Refused)), "assert_payload"),
            };
            let how = self.or_refused(field, quote!(ITEM), how);
            self.mark(field, how, "Item", assertion)
        })
    }

    /// Marks a field that needs neither a probe nor a check, which are what takes the compiler longest.
    fn known_by_spelling(&self, field: &'a Field<'a>) -> Option<MarkedField<'a>> {
        let is_ordinary = field.attributes.suits_an_element()
            && field.attributes.adapter.is_none()
            && !self.is_generic(&field.ty);
        let (known_by_spelling, private) = (
            KnownBySpelling::of(&field.ty).filter(|_| is_ordinary)?,
            &self.private,
        );
        let how = match known_by_spelling {
            KnownBySpelling::Numbers => quote!(#private::AsPod),
            KnownBySpelling::Bool | KnownBySpelling::Buffer => quote!(#private::Own),
            KnownBySpelling::Rows => quote!(#private::Sequence<#private::Own>),
        };
        Some(self.marked(field, how, Some(known_by_spelling)))
    }

    fn marked(
        &self,
        field: &'a Field<'a>,
        how: TokenStream,
        known_by_spelling: Option<KnownBySpelling>,
    ) -> MarkedField<'a> {
        let (ty, private) = (&field.ty, &self.private);
        MarkedField {
            field,
            as_field: quote!(<#ty as #private::Field<#how>>),
            arguments: quote!(#ty, #how),
            how,
            known_by_spelling,
        }
    }

    fn mark(
        &mut self,
        field: &'a Field<'a>,
        mut how: TokenStream,
        bound: &str,
        assertion: &str,
    ) -> MarkedField<'a> {
        let (ty, private) = (&field.ty, &self.private);
        if let Some(recurs) = &self.recurs {
            let check = quote_spanned!(field.syntax.ty.span()=> ::core::assert!(!#recurs, #RECURSIVE_TYPE););
            self.checks.extend(check);
        }
        if self.is_generic_field(field) {
            if let Some(recurs) = &self.recurs {
                how = quote!(#private::RefusedIf<#recurs, #how>);
            }
            let (bound, clause) = (format_ident!("{bound}"), self.generics.make_where_clause());
            clause
                .predicates
                .push(parse_quote!(#ty: #private::#bound<#how>));
        } else {
            let assertion = match assertion {
                "assert_adapted" => assertion,
                _ if spelling::find(ty, &spelling::is_map).is_some() => "assert_no_map",
                _ if spelling::find(ty, &spelling::is_reference).is_some() => "assert_owned",
                other => other,
            };
            let assertion = format_ident!("{assertion}");
            // The marker is what fails the bound, so it must carry the span of the field's type.
            let alias = quote_spanned!(field.syntax.ty.span()=> __How);
            let mut checked = how.clone();
            if let Some(recurs) = &self.recurs {
                checked = quote!(#private::Unless<#recurs, #how, #private::Own>);
            }
            self.checks
                .extend(quote!({ type #alias = #checked; #private::#assertion::<#ty, #alias>(); }));
        }
        self.marked(field, how, None)
    }

    fn is_generic_field(&self, field: &Field) -> bool {
        self.is_generic(&field.ty)
            || field
                .attributes
                .adapter
                .as_ref()
                .is_some_and(|adapter| self.is_generic(adapter))
    }

    fn is_generic(&self, ty: &Type) -> bool {
        spelling::is_generic(ty, &self.input.syntax.generics)
    }

    /// A type as a probe may see it: not if the field is recursive.
    fn probed(&self, ty: &Type) -> TokenStream {
        let private = &self.private;
        match &self.recurs {
            Some(recurs) => quote!(#private::Unless<#recurs, #ty, #private::Recursive>),
            None => ty.to_token_stream(),
        }
    }

    /// Names a type that holds a probe, so that the compiler runs the probe once.
    fn alias(&mut self, ty: TokenStream) -> Ident {
        let text = ty.to_string();
        if let Some((_, name)) = self.known.iter().find(|(known, _)| *known == text) {
            return name.clone();
        }
        let name = self.input.hidden_name(self.known.len());
        self.aliases
            .extend(quote!(#[allow(non_camel_case_types, clippy::all)] type #name = #ty;));
        self.known.push((text, name.clone()));
        name
    }

    /// `how`, unless the probe says no to a question about it.
    fn or_refused(
        &mut self,
        field: &Field,
        question: TokenStream,
        how: TokenStream,
    ) -> TokenStream {
        if self.is_generic_field(field) {
            return how;
        }
        let (ty, krate, private) = (self.probed(&field.ty), &self.input.krate, &self.private);
        self.alias(quote!(#krate::__either!(#ty, #question, #how, #private::Refused)))
            .into_token_stream()
    }

    /// The marker of a type. A concrete one that cannot be mirrored has the marker `otherwise`.
    fn marker(&mut self, ty: &Type, otherwise: TokenStream) -> TokenStream {
        let private = self.private.clone();
        if spelling::is_numeric(ty) {
            quote!(#private::AsPod)
        } else if self.is_generic(ty) {
            self.generic(ty)
        } else {
            let choice = self.probe(ty, otherwise);
            self.alias(quote!(#choice::How)).into_token_stream()
        }
    }

    /// The probe's choice for a concrete type, as `<Answer as Select<..>>`.
    fn probe(&mut self, ty: &Type, otherwise: TokenStream) -> TokenStream {
        let (krate, private) = (&self.input.krate, self.private.clone());
        // The probe needs no help with numbers, nor with a buffer of anything but a further layer.
        let is_other_leaf =
            |ty: &Type| matches!(Layer::of(ty), Layer::Leaf) && !spelling::is_numeric(ty);
        let spelt = match Layer::of(ty) {
            Layer::Buffer(element) if is_other_leaf(element) => None,
            layer => spelling::find(ty, &is_other_leaf).and_then(|_| self.spelt(&layer)),
        };
        let (probed, tried) = (self.probed(ty), spelt.iter());
        let answer = self.alias(quote!(#krate::__choose!(#probed #(, #tried)*)));
        let spelt = spelt.unwrap_or_else(|| quote!(()));
        quote!(<#answer as #private::Select<#ty, #spelt, #private::#otherwise>>)
    }

    /// The marker that a layer has if it is the standard library's.
    fn spelt(&mut self, layer: &Layer) -> Option<TokenStream> {
        let private = self.private.clone();
        let inside = layer.inside().iter();
        let inside: Vec<_> = inside.map(|ty| self.marker(ty, quote!(Unfit))).collect();
        Some(match layer {
            Layer::Array(_) => quote!(#private::Each<#(#inside)*>),
            Layer::Buffer(_) => quote!(#private::Sequence<#(#inside)*>),
            Layer::Option(_) => quote!(#private::Maybe<#(#inside)*>),
            Layer::Box(_) => quote!(#private::Boxed<#(#inside)*>),
            Layer::Map(_) => quote!(#private::Keyed<#(#inside)*>),
            Layer::Tuple(_) => quote!(#private::Members<(#(#inside,)*)>),
            Layer::Leaf => return None,
        })
    }

    fn generic(&mut self, ty: &Type) -> TokenStream {
        let private = self.private.clone();
        let (mut leaf, layer) = (ty, Layer::of(ty));
        if let Layer::Buffer(element) = layer {
            leaf = element;
        }
        while let Layer::Array(element) = Layer::of(leaf) {
            leaf = element;
        }
        let generics = &self.input.syntax.generics;
        let is_pod = |ty| spelling::is_bounded_by_pod(ty, generics) || spelling::is_phantom(ty);
        match layer {
            Layer::Buffer(element) if is_pod(element) || is_pod(leaf) => quote!(#private::Own),
            // Whether the elements are `Pod` or derived is left to the library's `Element`.
            Layer::Buffer(_)
                if matches!(Layer::of(leaf), Layer::Leaf) && !spelling::is_never_pod(leaf) =>
            {
                quote!(#private::ByElement)
            }
            Layer::Array(_) if !self.is_generic(leaf) => {
                let choice = self.probe(leaf, quote!(Unfit));
                self.arrays(ty, &choice)
            }
            Layer::Array(_) if is_pod(leaf) => quote!(#private::AsPod),
            Layer::Leaf | Layer::Option(_) if is_pod(ty) => quote!(#private::AsPod),
            _ => self.spelt(&layer).unwrap_or_else(|| quote!(#private::Own)),
        }
    }

    /// The marker of arrays of generic lengths, given the probe's choice for their innermost element.
    fn arrays(&self, ty: &Type, choice: &TokenStream) -> TokenStream {
        match Layer::of(ty) {
            Layer::Array(element) => {
                let inner = self.arrays(element, choice);
                quote!(#choice::InArray<#inner>)
            }
            _ => quote!(#choice::How),
        }
    }
}
