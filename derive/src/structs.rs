//! The expansion for a struct.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, parse_quote};

use crate::ast::{Fields, Input};
use crate::attr::OnField;
use crate::class::Class;
use crate::how::{Marked, Markers};
use crate::spelling;
use crate::twins::{self, Twin};

pub fn expand(input: &Input, fields: &Fields) -> TokenStream {
    let (krate, name, private) = (&input.krate, &input.syntax.ident, input.private());
    let mut markers = Markers::new(input);
    let marked: Vec<_> = fields
        .mirrored()
        .map(|field| markers.field(field))
        .collect();
    let Markers {
        aliases,
        checks,
        generics,
        ..
    } = markers;
    let borrowing = twins::with_parameter(&generics, parse_quote!('view));
    let twin = |key, suffix, generics: &Generics| Twin {
        name: input.name_of(key, suffix),
        generics: generics.clone(),
        fields,
        marked: &marked,
    };
    let (device, parts) = (
        twin("device", "Device", &generics),
        twin("parts", "Parts", &generics),
    );
    let (view, view_mut) = (
        twin("view", "View", &borrowing),
        twin("view_mut", "ViewMut", &borrowing),
    );
    let [device_ty, view_ty, view_mut_ty, parts_ty] =
        [&device, &view, &view_mut, &parts].map(Twin::ty);

    let align = input.repr.align.iter();
    let layout = quote!(#[repr(C #(, align(#align))*)]);
    let declarations = [
        (
            &device,
            layout,
            quote!(Device),
            "What a kernel receives for a mirrored",
        ),
        (&view, quote!(), quote!(View<'view>), "The pinned twin of a"),
        (
            &view_mut,
            quote!(),
            quote!(ViewMut<'view>),
            "The editable pinned twin of a",
        ),
        (
            &parts,
            quote!(),
            quote!(Parts),
            "Names, for a partial copy, each field of a mirrored",
        ),
    ]
    .map(|(twin, layout, associated, role)| {
        let (doc, vis) = (format!("{role} `{name}`."), &input.syntax.vis);
        twin.declare(
            quote!(#[doc = #doc] #layout #vis),
            |Marked { as_field, .. }| quote!(#as_field::#associated),
        )
    });

    let offset = |marked: &Marked| {
        let member = &marked.field.member;
        quote!(::core::mem::offset_of!(#device_ty, #member))
    };
    let make_view = view.construct(|marked| {
        let (as_field, offset) = (&marked.as_field, offset(marked));
        quote!(#as_field::view(__reader, __offset + #offset)?)
    });
    let make_view_mut =
        view_mut.construct(|Marked { as_field, .. }| quote!(#as_field::edit(__editor)?));
    let make_parts = parts.construct(|Marked { as_field, .. }| quote!(#as_field::parts(__cursor)));

    let members: Vec<_> = marked.iter().map(|marked| &marked.field.member).collect();
    let names: Vec<_> = marked.iter().map(|marked| marked.field.name()).collect();
    let types: Vec<_> = marked.iter().map(|marked| &marked.field.ty).collect();
    let hows: Vec<_> = marked.iter().map(|marked| &marked.how).collect();
    let as_fields: Vec<_> = marked.iter().map(|marked| &marked.as_field).collect();
    let offsets: Vec<_> = marked.iter().map(offset).collect();

    let has_skipped = marked.len() < fields.all.len();
    let class = Class::of(input, &generics, marked.iter(), has_skipped);
    let (class_alias, public_class) = (&class.alias, &class.public);
    let (classed_parameters, _, classed_clause) = class.generics.split_for_impl();
    let (parameters, arguments, clause) = generics.split_for_impl();
    let device_traits = twins::device_traits(input, &device_ty, &generics);
    let (record, element) = (record(input, &device, offset), element(input, &generics));

    let implementations = twins::scope(quote! {
        #class_alias
        #checks
        #device_traits
        #record
        #element

        #[automatically_derived]
        unsafe impl #classed_parameters #private::Field<#private::Own> for #name #arguments #classed_clause {
            type Device = #device_ty;
            type View<'view> = #view_ty;
            type ViewMut<'view> = #view_mut_ty;
            type Parts = #parts_ty;
            type Element = ();
            type Class = #public_class;

            fn plan(__plan: &mut #private::Plan, __offset: usize) {
                #(__plan.field::<#types, #hows>(#names, __offset + #offsets);)*
            }

            #[inline]
            fn visit(&self, __offset: usize, __sink: &mut impl #private::Sink) {
                #(#as_fields::visit(&self.#members, __offset + #offsets, __sink);)*
            }

            #[inline]
            fn view<'view>(__reader: &mut #private::Reader<'_, 'view>, __offset: usize) -> #krate::Result<Self::View<'view>> {
                ::core::result::Result::Ok(#make_view)
            }

            fn edit<'view>(__editor: &mut #private::Editor<'view>) -> #krate::Result<Self::ViewMut<'view>> {
                ::core::result::Result::Ok(#make_view_mut)
            }

            #[inline]
            fn load(&mut self, __view: Self::View<'_>) {
                #(#as_fields::load(&mut self.#members, __view.#members);)*
            }

            fn parts(__cursor: &mut #private::PartCursor) -> Self::Parts {
                #make_parts
            }

            fn describe(_: #private::CType) -> #private::CType {
                <Self as #private::Describe>::c_type()
            }
        }

        #[automatically_derived]
        impl #parameters #private::Describe for #name #arguments #clause {
            #[inline]
            fn c_type() -> #private::CType {
                use #private::No as _;
                let mut __fields = #private::Vec::new();
                #(#private::describe_field::<#types, #hows>(
                    &mut __fields, #names, #offsets, <#private::Probe<#as_fields::Element>>::describe,
                );)*
                #private::CType::of_struct::<Self, #device_ty>(__fields)
            }
        }
    });
    quote!(#aliases #(#declarations)* #implementations)
}

/// Lets the struct be a buffer's element, if all its fields turn out to allow that.
fn record(
    input: &Input,
    device: &Twin,
    offset: impl Fn(&Marked) -> TokenStream,
) -> Option<TokenStream> {
    let Twin { fields, marked, .. } = *device;
    if fields
        .mirrored()
        .any(|field| field.attributes != OnField::default())
    {
        return None;
    }
    let (name, private) = (&input.syntax.ident, input.private());
    let skipped = fields.all.iter().filter(|field| field.is_skipped());
    let (skipped, skipped_types): (Vec<_>, Vec<_>) =
        skipped.map(|field| (&field.member, &field.ty)).unzip();

    // Without the `for`, a bound that a concrete type fails would be an error.
    let mut generics = device.generics.clone();
    let predicates = &mut generics.make_where_clause().predicates;
    for Marked { field, how, .. } in marked
        .iter()
        .filter(|marked| !spelling::is_numeric(&marked.field.ty))
    {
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
    let type_of = |Marked { field, how, .. }: &Marked| {
        let ty = &field.ty;
        quote!(<__F as #private::Family>::Of<#ty, #how>)
    };
    let (declaration, family_ty) = (family.declare(quote!(#[repr(C)] pub), type_of), family.ty());
    let mut copying = family.generics.clone();
    for ty in marked.iter().map(type_of) {
        let predicates = &mut copying.make_where_clause().predicates;
        predicates.push(parse_quote!(#ty: ::core::marker::Copy));
    }
    let copyable = twins::copyable(&family_ty, &copying);
    let make = family.construct(|marked| {
        let Marked { field, how, .. } = marked;
        let (ty, member, name, offset) = (&field.ty, &field.member, field.name(), offset(marked));
        quote!(__maker.field::<#ty, #how>(#private::Member {
            name: #name,
            host_offset: ::core::mem::offset_of!(Self, #member),
            device_offset: #offset,
        }))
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

            fn fields<__M: #private::Maker>(__maker: &mut __M) -> Self::Fields<__M::Family> {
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
        const __IS_POD: bool = {
            use #private::No as _;
            <#private::Probe<#name, #private::AsPod>>::FIELD
        };

        impl #private::Known for #name {
            type How = #private::OfStruct<__IS_POD>;
        }

        impl #private::Element<__IS_POD> for #name {
            type How = #private::Own;
        }
    })
}
