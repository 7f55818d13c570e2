//! The expansion for a struct.
//!
//! The compiler's time goes with the number of places that name a field's type, and with each `?`
//! and `offset_of!`. So there are few of them here, and the library's `members` does the rest.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, parse_quote};

use crate::ast::{Fields, Input};
use crate::attr::OnField;
use crate::class::Class;
use crate::how::{Marked, Markers};
use crate::twins::{self, Twin};

pub fn expand(input: &Input, fields: &Fields) -> TokenStream {
    let (krate, name, private) = (&input.krate, &input.syntax.ident, input.private());
    let mut markers = Markers::new(input);
    let marked: Vec<_> = fields.mirrored().map(|it| markers.field(it)).collect();
    let generics = &markers.generics;
    let borrowing = twins::with_parameter(generics, parse_quote!('view));
    let twin = |key, suffix, generics: &Generics| Twin {
        name: input.name_of(key, suffix),
        generics: generics.clone(),
        fields,
        marked: &marked,
    };
    let device = twin("device", "Device", generics);
    let view = twin("view", "View", &borrowing);
    let view_mut = twin("view_mut", "ViewMut", &borrowing);
    let parts = twin("parts", "Parts", generics);
    let declarations = declarations(input, [&device, &view, &view_mut, &parts]);
    let [device_ty, view_ty, view_mut_ty, parts_ty] =
        [&device, &view, &view_mut, &parts].map(Twin::ty);

    let or_return =
        |result| quote!(match #result { __Ok(__it) => __it, __Err(__it) => return __Err(__it) });
    let make_view = view.construct(|Marked { arguments, .. }| {
        or_return(quote!(#private::Place::view::<#arguments>(&mut __place, __reader)))
    });
    let make_view_mut =
        view_mut.construct(|Marked { as_field, .. }| or_return(quote!(#as_field::edit(__editor))));
    let make_parts = parts.construct(|Marked { as_field, .. }| quote!(#as_field::parts(__cursor)));
    let members: Vec<_> = marked.iter().map(|marked| &marked.field.member).collect();
    let field_arguments = marked.iter().map(|marked| &marked.arguments);
    let as_fields = marked.iter().map(|marked| &marked.as_field);
    let entries = marked.iter().map(|marked| marked.entry(&private));

    let has_skipped = marked.len() < fields.all.len();
    let class = Class::of(input, generics, marked.iter(), has_skipped);
    let (class_alias, public_class) = (&class.alias, &class.public);
    let (parameters, _, clause) = class.generics.split_for_impl();
    let (arguments, checks) = (generics.split_for_impl().1, &markers.checks);
    let device_traits = twins::device_traits(input, &device_ty, generics);
    let (record, element) = (record(input, &device, &class), element(input, generics));

    let implementations = twins::scope(quote! {
        use ::core::result::Result::{Err as __Err, Ok as __Ok};
        use #private::No as _;

        #class_alias
        #checks
        #device_traits
        #record
        #element

        #[automatically_derived]
        impl #parameters #private::Listed for #name #arguments #clause {
            const FIELDS: &'static [#private::Entry] = &[#(#entries),*];
        }

        #[automatically_derived]
        unsafe impl #parameters #private::Field<#private::Own> for #name #arguments #clause {
            type Device = #device_ty;
            type View<'view> = #view_ty;
            type ViewMut<'view> = #view_mut_ty;
            type Parts = #parts_ty;
            type Element = ();
            type Class = #public_class;

            #[inline]
            fn plan(__plan: &mut #private::Plan, __offset: usize) {
                #private::Entry::plan(<Self as #private::Listed>::FIELDS, __plan, __offset);
            }

            #[inline]
            fn visit(&self, __offset: usize, __sink: &mut impl #private::Sink) {
                let mut __place = #private::Place::at(__offset);
                #(#private::Place::visit::<#field_arguments>(&mut __place, &self.#members, __sink);)*
            }

            #[inline]
            fn view<'view>(__reader: &mut #private::Reader<'_, 'view>, __offset: usize) -> #krate::Result<Self::View<'view>> {
                let mut __place = #private::Place::at(__offset);
                __Ok(#make_view)
            }

            #[inline]
            fn edit<'view>(__editor: &mut #private::Editor<'view>) -> #krate::Result<Self::ViewMut<'view>> {
                __Ok(#make_view_mut)
            }

            #[inline]
            fn load(&mut self, __view: Self::View<'_>) {
                #(#as_fields::load(&mut self.#members, __view.#members);)*
            }

            #[inline]
            fn parts(__cursor: &mut #private::PartCursor) -> Self::Parts {
                #make_parts
            }

            #[inline]
            fn describe(_: #private::CType) -> #private::CType {
                <Self as #private::Describe>::c_type()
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
    let declare = |twin: &Twin, layout: TokenStream, associated: TokenStream, role: &str| {
        let doc = format!("{role} `{name}`.");
        let type_of = |Marked { as_field, .. }: &Marked| quote!(#as_field::#associated);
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
        declare(view, quote!(), quote!(View<'view>), "The pinned twin of a"),
        declare(
            view_mut,
            quote!(),
            quote!(ViewMut<'view>),
            "The editable pinned twin of a",
        ),
        declare(
            parts,
            quote!(),
            quote!(Parts),
            "Names, for a partial copy, each field of a mirrored",
        ),
    ])
}

/// Lets the struct be a buffer's element, if all its fields turn out to allow that.
fn record(input: &Input, device: &Twin, class: &Class) -> Option<TokenStream> {
    let Twin { fields, marked, .. } = *device;
    if (fields.mirrored()).any(|field| field.attributes != OnField::default()) {
        return None;
    }
    let (name, private) = (&input.syntax.ident, input.private());
    let skipped = fields.all.iter().filter(|field| field.is_skipped());
    let (skipped, skipped_types): (Vec<_>, Vec<_>) =
        skipped.map(|field| (&field.member, &field.ty)).unzip();

    // Without the `for`, a bound that a concrete type fails would be an error.
    let mut generics = device.generics.clone();
    let predicates = &mut generics.make_where_clause().predicates;
    for Marked { field, how, .. } in marked.iter().filter(|marked| marked.evident.is_none()) {
        let ty = &field.ty;
        predicates.push(parse_quote!(for<'any> #ty: #private::Item<#how>));
    }
    for ty in skipped_types {
        predicates.push(parse_quote!(for<'any> #ty: ::core::default::Default));
    }

    let family = Twin {
        name: input.hidden_name("Fields"),
        generics: twins::with_parameter(&generics, parse_quote!(__F: #private::Family)),
        ..*device
    };
    let type_of = |Marked { arguments, .. }: &Marked| quote!(__F::Of<#arguments>);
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
    let make = family.construct(|Marked { field, arguments, .. }| {
        let (member, name) = (&field.member, field.name());
        quote!(#private::Place::make::<#arguments, __M>(&mut __place, __maker, #name, ::core::mem::offset_of!(Self, #member)))
    });
    let members = marked.iter().map(|marked| &marked.field.member);
    let as_items: Vec<_> = marked.iter().map(|marked| &marked.as_item).collect();
    let (parameters, arguments, clause) = generics.split_for_impl();
    Some(quote! {
        #declaration
        #copyable

        #[automatically_derived]
        unsafe impl #parameters #private::Record for #name #arguments #clause {
            type Fields<__F: #private::Family> = #family_ty;

            const CENSUS: #private::Census = #private::Census::sum(&[#(#as_items::CENSUS),*]);

            #[inline]
            fn blank() -> Self {
                Self { #(#members: #as_items::blank(),)* #(#skipped: ::core::default::Default::default(),)* }
            }

            #[inline]
            fn fields<__M: #private::Maker>(__maker: &mut __M) -> Self::Fields<__M::Family> {
                let mut __place = #private::Place::at(0);
                #make
            }
        }
    })
}

/// Tells the library's traits whether the struct is `Pod`, which only a probe can find out.
fn element(input: &Input, generics: &Generics) -> Option<TokenStream> {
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
