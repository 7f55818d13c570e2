//! The expansion for a struct.
//!
//! The compiler's time goes with the number of places that name a field's type, and with each `?`
//! and `offset_of!`. So there are few of them here, and the default methods of `Field` do the rest.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, parse_quote};

use crate::ast::{Fields, Input};
use crate::class::Class;
use crate::generics::{with_last_parameter, with_parameter};
use crate::how::{MarkedField, Markers};
use crate::spelling::KnownBySpelling;
use crate::twins::{self, Twin};

pub fn expand(input: &Input, fields: &Fields) -> TokenStream {
    let (name, private) = (&input.syntax.ident, input.private());
    let mut markers = Markers::new(input);
    let marked: Vec<_> = fields.mirrored().map(|it| markers.field(it)).collect();
    let generics = &markers.generics;
    let borrowing = with_parameter(generics, parse_quote!('view));
    let twin = |key, suffix, generics: &Generics| Twin {
        name: input.name_of(key, suffix),
        generics: generics.clone(),
        fields,
        marked: &marked,
    };
    let device = twin("device", "Device", generics);
    let view = twin("view", "View", &borrowing);
    let view_mut = twin("view_mut", "ViewMut", &borrowing);
    let naming = with_last_parameter(
        generics,
        parse_quote!(__K: #private::PartFamily = #private::Selectors),
    );
    let parts = twin("parts", "Parts", &naming);
    let declarations = declarations(input, [&device, &view, &view_mut, &parts]);
    let [device_ty, view_ty, view_mut_ty, parts_ty] =
        [&device, &view, &view_mut, &parts].map(Twin::ty);

    let members: Vec<_> = marked.iter().map(|marked| &marked.field.member).collect();
    let field_arguments: Vec<_> = marked.iter().map(|marked| &marked.arguments).collect();
    let schemas = marked.iter().map(|marked| marked.member(&private));

    let has_skipped = marked.len() < fields.all.len();
    let class = Class::of(input, generics, marked.iter(), has_skipped);
    let (class_alias, public_class) = (&class.alias, &class.public);
    let (parameters, _, clause) = class.generics.split_for_impl();
    let (arguments, checks) = (generics.split_for_impl().1, &markers.checks);
    let device_traits = twins::device_traits(input, &device_ty, generics);
    let (record, element) = (record(input, &device, &class), element(input, &markers));

    let (blank, whole) = (blank(input, &device), parts_as_whole(input, &parts, &class));
    let (one_layout, holder) = (
        one_layout(input, &device),
        markers.recursion.implement(input),
    );

    let implementations = twins::scope(quote! {
        use #private::ProbeDefaults as _;

        #class_alias
        #checks
        #device_traits
        #record
        #element
        #holder
        #blank
        #whole
        #one_layout

        #[automatically_derived]
        unsafe impl #parameters #private::Field<#private::Own> for #name #arguments #clause {
            type Device = #device_ty;
            type View<'view> = #view_ty;
            type ViewMut<'view> = #view_mut_ty;
            type Parts<__K: #private::PartFamily> = #parts_ty;
            type Element = ();
            type Class = #public_class;

            const SCHEMA: &'static #private::Schema =
                &#private::Schema::of_struct::<Self, #device_ty>(&[#(#schemas),*]).with_skipped_fields(#has_skipped);

            #[inline]
            unsafe fn walk<__W: #private::Walker>(__whole: *mut Self, __walker: &mut __W) {
                unsafe { #(__W::field::<#field_arguments>(__walker, &raw mut (*__whole).#members);)* }
            }
        }
    });
    let aliases = &markers.aliases;
    quote!(#aliases #declarations #implementations)
}

fn declarations(input: &Input, [device, view, view_mut, parts]: [&Twin; 4]) -> TokenStream {
    let (name, vis, align) = (
        &input.syntax.ident,
        &input.syntax.vis,
        input.repr.align.iter(),
    );
    let krate = &input.krate;
    let declare = |twin: &Twin, layout: TokenStream, associated: TokenStream, role: &str| {
        let doc = format!("{role} `{name}`.");
        let type_of = |marked: &MarkedField| {
            let (ty, as_field) = (&marked.field.ty, &marked.as_field);
            // What is known of numbers spares the compiler a search.
            match marked.known_by_spelling {
                Some(KnownBySpelling::Numbers) if twin.name == device.name => quote!(#ty),
                Some(KnownBySpelling::Numbers) if twin.name == view_mut.name => {
                    quote!(#krate::ValueMut<'view, #ty>)
                }
                _ => quote!(#as_field::#associated),
            }
        };
        twin.declare(quote!(#[doc = #doc] #layout #vis), type_of)
    };
    let layout = quote!(#[repr(C #(, align(#align))*)]);
    TokenStream::from_iter([
        declare(
            device,
            layout,
            quote!(Device),
            "What a kernel receives for a mirrored",
        ),
        declare(
            view,
            quote!(#[repr(C)]),
            quote!(View<'view>),
            "The pinned twin of a",
        ),
        declare(
            view_mut,
            quote!(#[repr(C)]),
            quote!(ViewMut<'view>),
            "The editable pinned twin of a",
        ),
        declare(
            parts,
            quote!(#[repr(C)]),
            quote!(Parts<__K>),
            "A selector, or a typed part, for each field of a mirrored",
        ),
    ])
}

/// The struct's generics, with a bound on each field whose spelling does not settle it.
fn bounded(
    Twin {
        generics,
        fields,
        marked,
        ..
    }: &Twin,
    bound: TokenStream,
) -> Generics {
    // Without the `for`, a bound that a concrete type fails would be an error.
    let mut generics = generics.clone();
    let predicates = &mut generics.make_where_clause().predicates;
    for MarkedField { field, how, .. } in marked
        .iter()
        .filter(|marked| marked.known_by_spelling.is_none())
    {
        let ty = &field.ty;
        predicates.push(parse_quote!(for<'any> #ty: #bound<#how>));
    }
    for ty in fields
        .all
        .iter()
        .filter(|field| field.is_skipped())
        .map(|field| &field.ty)
    {
        predicates.push(parse_quote!(for<'any> #ty: ::core::default::Default));
    }
    generics
}

/// Lets a mirror make a new value of the struct, if all its fields turn out to allow that.
fn blank(input: &Input, device: &Twin) -> TokenStream {
    let (name, private) = (&input.syntax.ident, input.private());
    let generics = bounded(device, quote!(#private::Blank));
    let (parameters, arguments, clause) = generics.split_for_impl();
    let members = device.marked.iter().map(|marked| &marked.field.member);
    let blanks = device.marked.iter().map(|marked| marked.blank(&private));
    let skipped = device
        .fields
        .all
        .iter()
        .filter(|field| field.is_skipped())
        .map(|field| &field.member);
    quote! {
        #[diagnostic::do_not_recommend]
        impl #parameters #private::Blank<#private::Own> for #name #arguments #clause {
            #[inline]
            fn blank() -> Self {
                Self { #(#members: #blanks,)* #(#skipped: ::core::default::Default::default(),)* }
            }
        }
    }
}

/// Lets the struct's typed parts be used together, as one.
fn parts_as_whole(input: &Input, parts: &Twin, class: &Class) -> TokenStream {
    let (krate, private, parts) = (&input.krate, input.private(), &parts.name);
    let (name, own) = (
        &input.syntax.ident,
        input.syntax.generics.split_for_impl().1,
    );
    let names = input
        .syntax
        .generics
        .params
        .iter()
        .filter_map(|parameter| match parameter {
            syn::GenericParam::Type(it) => Some(&it.ident),
            syn::GenericParam::Const(it) => Some(&it.ident),
            syn::GenericParam::Lifetime(_) => None,
        });
    let typed = quote!(#parts<#(#names,)* #private::Typed<'view>>);
    let generics = with_parameter(&class.generics, parse_quote!('view));
    let (parameters, _, clause) = generics.split_for_impl();
    quote! {
        #[automatically_derived]
        unsafe impl #parameters #private::AsPart for #typed #clause {
            type Value = #name #own;
            type How = #private::Own;
            type Access = #private::Exclusive;

            #[inline]
            fn handle(&self) -> #krate::Result<#private::Handle<'_>> {
                #private::whole::<#name #own>(self)
            }
        }

        impl #parameters #typed #clause {
            /// The latest value of the whole struct, and of nothing else.
            #[inline]
            pub fn get(&self) -> #krate::Result<#name #own> where for<'any> #name #own: #private::Blank<#private::Own> {
                #private::get(self)
            }

            /// Replaces the whole struct, and fetches nothing.
            #[inline]
            pub fn set(&mut self, value: #name #own) -> #krate::Result<()> {
                #private::set(self, &value)
            }
        }
    }
}

/// Refuses a struct that would have one layout as the `Pod` that it is, and another by its fields.
fn one_layout(
    input: &Input,
    Twin {
        fields, generics, ..
    }: &Twin,
) -> Option<TokenStream> {
    let changed = fields
        .all
        .iter()
        .find(|field| field.is_skipped() || field.attributes.adapter.is_some())?;
    let (name, private) = (&input.syntax.ident, input.private());
    let span = syn::spanned::Spanned::span(&changed.syntax.ty);
    if generics.params.is_empty() {
        let message = "a `Pod` type is mirrored byte for byte, so it can skip or adapt no field: remove the attribute, or `Pod`";
        return Some(quote::quote_spanned!(span=> ::core::assert!(!__IS_POD, #message);));
    }
    let (parameters, arguments, clause) = input.syntax.generics.split_for_impl();
    Some(
        quote!(impl #parameters #private::APodTypeCannotSkipOrAdaptFields for #name #arguments #clause {}),
    )
}

/// Lets the struct be a buffer's element, if all its fields turn out to allow that.
fn record(input: &Input, device: &Twin, class: &Class) -> Option<TokenStream> {
    let Twin { fields, marked, .. } = *device;
    if !fields
        .mirrored()
        .all(|field| field.attributes.suits_an_element())
    {
        return None;
    }
    let (name, private) = (&input.syntax.ident, input.private());
    let generics = bounded(device, quote!(#private::Item));
    let family = Twin {
        name: input.hidden_name("Fields"),
        generics: with_parameter(&generics, parse_quote!(__F: #private::Family)),
        ..*device
    };
    let type_of = |MarkedField { arguments, .. }: &MarkedField| quote!(__F::Of<#arguments>);
    let (declaration, family_ty) = (family.declare(quote!(#[repr(C)] pub), type_of), family.ty());
    // Only columns need it, which hold no buffers.
    let copyable = class.may_be_flat.then(|| {
        let mut copying = family.generics.clone();
        let bounds = marked.iter().map(type_of);
        let bounds =
            bounds.map(|ty| -> syn::WherePredicate { parse_quote!(#ty: ::core::marker::Copy) });
        copying.make_where_clause().predicates.extend(bounds);
        twins::copyable(&family_ty, &copying)
    });
    let make = family.construct(
        |MarkedField {
             field, arguments, ..
         }| {
            let member = &field.member;
            let offset = if class.may_be_flat {
                quote!(::core::mem::offset_of!(Self, #member))
            } else {
                quote!(0)
            };
            quote!(#private::FieldOffsets::make::<#arguments, __M>(&mut __place, __maker, #offset))
        },
    );
    let (parameters, arguments, clause) = generics.split_for_impl();
    Some(quote! {
        #declaration
        #copyable

        #[automatically_derived]
        unsafe impl #parameters #private::Record for #name #arguments #clause {
            type Fields<__F: #private::Family> = #family_ty;

            #[inline]
            fn fields<__M: #private::Maker>(__maker: &mut __M) -> Self::Fields<__M::Family> {
                let mut __place = #private::FieldOffsets::at(0);
                #make
            }
        }
    })
}

/// Tells the library's traits whether the struct is `Pod`, which only a probe can find out.
fn element(input: &Input, markers: &Markers) -> Option<TokenStream> {
    let generics = &markers.generics;
    if !generics.params.is_empty() {
        // No probe works here, so only a layout that rules `Pod` out settles it.
        return (!input.repr.is_defined).then(|| twins::not_pod(input, generics));
    }
    let (name, private) = (&input.syntax.ident, input.private());
    Some(quote! {
        const __IS_POD: ::core::primitive::bool = <#private::Probe<#name, #private::AsPod>>::FIELD;

        impl #private::Known for #name {
            type How = #private::OfStruct<__IS_POD>;
        }

        impl #private::Element<__IS_POD> for #name {
            type How = #private::Own;
        }
    })
}
