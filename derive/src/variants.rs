//! The expansion for an enum with data, which the device sees as a tag and its variants' fields.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Generics, Ident, Member, parse_quote};

use crate::ast::{Input, Variant};
use crate::class::Class;
use crate::generics::{for_macro, with_parameter};
use crate::how::{MarkedField, Markers};
use crate::twins;

/// A variant, with what its code is made of.
struct Arm<'a> {
    name: &'a Ident,
    is_tuple: bool,
    fields: Vec<MarkedField<'a>>,
    tag: TokenStream,
    /// A struct with the variant's field names, and a parameter for the type of each.
    holder: Ident,
}

impl Arm<'_> {
    fn members(&self) -> Vec<&Member> {
        self.fields
            .iter()
            .map(|marked| &marked.field.member)
            .collect()
    }

    fn as_fields(&self) -> Vec<&TokenStream> {
        self.fields.iter().map(|marked| &marked.as_field).collect()
    }

    /// A name for each field.
    fn numbered(&self, prefix: &str) -> Vec<Ident> {
        numbered(prefix, self.fields.len())
    }

    /// The holder, with this associated type of each field.
    fn holding(&self, associated: TokenStream) -> TokenStream {
        let (holder, as_fields) = (&self.holder, self.as_fields());
        quote!(#holder<#(#as_fields::#associated),*>)
    }

    /// The fields as a declaration has them, each after `vis`.
    fn body(&self, vis: TokenStream, types: &[impl quote::ToTokens]) -> TokenStream {
        let members = self.members();
        match members.len() {
            0 => quote!(),
            _ if self.is_tuple => quote!((#(#vis #types),*)),
            _ => quote!({ #(#vis #members: #types),* }),
        }
    }

    /// The variant, with blank fields.
    fn blank(&self, private: &TokenStream) -> TokenStream {
        let (name, members) = (self.name, self.members());
        let blanks = self.fields.iter().map(|marked| marked.blank(private));
        quote!(Self::#name { #(#members: #blanks),* })
    }
}

fn numbered(prefix: &str, count: usize) -> Vec<Ident> {
    (0..count)
        .map(|index| format_ident!("{prefix}{index}"))
        .collect()
}

struct Enum<'a> {
    input: &'a Input<'a>,
    private: TokenStream,
    generics: Generics,
    repr: Ident,
    arms: Vec<Arm<'a>>,
    class: TokenStream,
    /// As [`Class::public`] and [`Class::generics`].
    public_class: TokenStream,
    classed: Generics,
    /// The names of the generated types.
    device: Ident,
    view: Ident,
    parts: Ident,
    /// The variants that have fields, in one place and side by side.
    overlaid: Ident,
    spread: Ident,
}

pub fn expand(input: &Input, variants: &[Variant]) -> TokenStream {
    let (private, mut markers) = (input.private(), Markers::new(input));
    let (repr, tags) = input.tags(variants);
    let mut arms = Vec::new();
    for (index, (variant, tag)) in variants.iter().zip(tags).enumerate() {
        arms.push(Arm {
            name: variant.name,
            is_tuple: variant.fields.is_tuple,
            fields: variant
                .fields
                .all
                .iter()
                .map(|field| markers.payload(field))
                .collect(),
            tag,
            holder: input.hidden_name(format!("Variant{index}")),
        });
    }
    let fields = arms.iter().flat_map(|arm| &arm.fields);
    let class = Class::of(input, &markers.generics, fields, false);
    markers.aliases.extend(class.alias);
    let element = twins::not_pod(input, &markers.generics);
    let holder = markers.recursion.implement(input);
    let item = Enum {
        class: class.ty,
        public_class: class.public,
        classed: class.generics,
        generics: markers.generics,
        device: input.name_of("device", "Device"),
        view: input.name_of("view", "View"),
        parts: input.name_of("parts", "Parts"),
        overlaid: input.hidden_name("Overlaid"),
        spread: input.hidden_name("Spread"),
        input,
        private,
        repr,
        arms,
    };
    let (aliases, checks, declarations) = (markers.aliases, markers.checks, item.declarations());
    let (private, walks) = (&item.private, item.walks());
    let implementations =
        twins::scope(quote!(use #private::ProbeDefaults as _; #checks #element #holder #walks));
    quote!(#aliases #declarations #implementations)
}

impl Enum<'_> {
    fn filled(&self) -> Vec<&Arm<'_>> {
        self.arms
            .iter()
            .filter(|arm| !arm.fields.is_empty())
            .collect()
    }

    /// One of the generated types that have the input's parameters.
    fn ty(&self, name: &Ident) -> TokenStream {
        let arguments = self.generics.split_for_impl().1;
        quote!(#name #arguments)
    }

    /// The view has a lifetime only if a field uses it.
    fn view_generics(&self) -> Generics {
        if self.filled().is_empty() {
            return self.generics.clone();
        }
        with_parameter(&self.generics, parse_quote!('view))
    }

    /// `overlaid` or `spread`, holding the variants' device twins.
    fn data(&self, layout: &Ident) -> TokenStream {
        let twins = self
            .filled()
            .into_iter()
            .map(|arm| arm.holding(quote!(Device)));
        quote!(#layout<#(#twins),*>)
    }

    /// Where a variant's fields start in the device twin.
    fn start(&self, arm: &Arm) -> TokenStream {
        let Self { class, private, .. } = self;
        let (name, device, spread) = (arm.name, self.ty(&self.device), self.data(&self.spread));
        quote! {
            (::core::mem::offset_of!(#device, data)
                + !<#class as #private::Class>::IS_FLAT as usize * ::core::mem::offset_of!(#spread, #name))
        }
    }

    /// Where each field lies within its variant.
    fn offsets(arm: &Arm) -> Vec<TokenStream> {
        let (twin, members) = (arm.holding(quote!(Device)), arm.members().into_iter());
        members
            .map(|member| quote!(::core::mem::offset_of!(#twin, #member)))
            .collect()
    }

    fn declarations(&self) -> TokenStream {
        let Self {
            private,
            generics,
            repr,
            class,
            device,
            view,
            parts,
            overlaid,
            spread,
            ..
        } = self;
        let (name, vis, allowed_lints) = (
            &self.input.syntax.ident,
            &self.input.syntax.vis,
            twins::allowed_lints(),
        );
        let (filled, clause) = (self.filled(), &generics.where_clause);
        let hidden = quote!(#allowed_lints #[doc(hidden)] #[derive(::core::clone::Clone, ::core::marker::Copy)] #[repr(C)] #vis);
        let holders = filled.iter().map(|arm| {
            let (holder, types) = (&arm.holder, arm.numbered("T"));
            let (body, end) = (
                arm.body(quote!(pub), &types),
                arm.is_tuple.then(|| quote!(;)),
            );
            quote!(#hidden struct #holder<#(#types),*> #body #end)
        });
        let (names, types): (Vec<_>, _) = (
            filled.iter().map(|arm| arm.name).collect(),
            numbered("T", filled.len()),
        );
        let (overlaid_ty, spread_ty) = (self.data(overlaid), self.data(spread));
        let part_types = filled
            .iter()
            .map(|arm| arm.holding(quote!(Parts<#private::Selectors>)));
        let view_generics = self.view_generics();
        let view_variants = self.arms.iter().map(|arm| {
            let types: Vec<_> = arm
                .as_fields()
                .iter()
                .map(|as_field| quote!(#as_field::View<'view>))
                .collect();
            let (name, body) = (arm.name, arm.body(quote!(), &types));
            quote!(#name #body)
        });
        let [device_doc, view_doc, parts_doc] = [
            format!("What a kernel receives for a mirrored `{name}`."),
            format!("The pinned twin of a `{name}`, if that holds buffers."),
            format!("Names, for a partial copy, each field of a `{name}` that holds buffers."),
        ];
        quote! {
            #(#holders)*
            #hidden union #overlaid<#(#types: ::core::marker::Copy),*> { #(pub #names: #types,)* __empty: () }
            #hidden struct #spread<#(#types),*> { #(pub #names: #types),* }

            #[doc = #device_doc]
            #allowed_lints
            #[repr(C)]
            #vis struct #device #generics #clause {
                /// The variant's number.
                pub tag: #repr,
                /// The fields of each variant, under its name: a union, unless some are buffers.
                pub data: <#class as #private::Class>::TwinIfFlat<#overlaid_ty, #spread_ty>,
            }

            #[doc = #view_doc]
            #allowed_lints
            #vis enum #view #view_generics #clause { #(#view_variants),* }

            #[doc = #parts_doc]
            #allowed_lints
            #vis struct #parts #generics #clause { #(pub #names: #part_types),* }
        }
    }

    /// The enum as a `Field` and an `Item`, by the marker `Variants`, and by `Own`.
    fn walks(&self) -> TokenStream {
        let Self {
            private,
            generics,
            repr,
            view,
            parts,
            ..
        } = self;
        let (krate, name) = (&self.input.krate, self.ty(&self.input.syntax.ident));
        let (device_ty, parts_ty, view_generics) =
            (self.ty(&self.device), self.ty(parts), self.view_generics());
        let view_arguments = view_generics.split_for_impl().1;
        let schema = self.schema();
        let [mut visits, mut views, mut loads, mut selectors] =
            std::array::from_fn(|_| TokenStream::new());
        for (index, arm) in self.arms.iter().enumerate() {
            let Arm {
                name, tag, holder, ..
            } = arm;
            let (members, as_fields) = (arm.members(), arm.as_fields());
            let counts = quote!(const { <Self as #private::Field<#private::Variants>>::SCHEMA.counts_of_variant(#index) });
            let (own, blank, start) = (arm.numbered("__own"), arm.blank(private), self.start(arm));
            let offsets: Vec<_> = Self::offsets(arm)
                .iter()
                .map(|offset| quote!(__offset + #start + #offset))
                .collect();
            visits.extend(quote! {
                if let Self::#name { #(#members: #own),* } = self {
                    __sink.value(__offset, &#tag.to_ne_bytes());
                    #(#as_fields::visit(#own, #offsets, __sink);)*
                } else {
                    __sink.absent(#counts);
                }
            });
            views.extend(quote! {
                if __tag == #tag {
                    __found = ::core::option::Option::Some(#view::#name { #(#members: #as_fields::view(__reader, #offsets)?),* });
                } else {
                    __reader.skip(#counts);
                }
            });
            loads.extend(quote! {
                if __tag == #tag {
                    if !::core::matches!(self, Self::#name { .. }) {
                        *self = #blank;
                    }
                    if let Self::#name { #(#members: #own),* } = self {
                        #(#as_fields::load(#own, __reader, #offsets)?;)*
                    }
                    __found = ::core::option::Option::Some(());
                } else {
                    __reader.skip(#counts);
                }
            });
            if !members.is_empty() {
                selectors.extend(quote!(#name: #holder { #(#members: #as_fields::parts(#private::Selectors, &mut __slot)),* },));
            }
        }
        let blank = self.arms[0].blank(private);
        let (classed, public_class) = (&self.classed, &self.public_class);
        let (classed_parameters, _, classed_clause) = classed.split_for_impl();
        let (parameters, _, clause) = generics.split_for_impl();
        let (bare_parameters, predicates) = for_macro(classed);
        let device_traits = twins::device_traits(self.input, &device_ty, generics);
        quote! {
            #device_traits
            #krate::__forward!(unsafe impl[#bare_parameters] #name: #private::Own => #private::OfEnum<#public_class> where #predicates);

            #[automatically_derived]
            unsafe impl #classed_parameters #private::Field<#private::Variants> for #name #classed_clause {
                type Device = #device_ty;
                type View<'view> = #view #view_arguments;
                type ViewMut<'view> = #krate::WholeMut<'view, Self, #private::Variants>;
                type Element = ();
                type Class = #public_class;

                const SCHEMA: &'static #private::Schema = &#schema;

                #krate::__one_part!(#private::Variants, #parts_ty, #krate::FieldPart<'static, Self, #private::Variants>, |__part| {
                    let mut __slot = __part.after_tag();
                    #parts { #selectors }
                });

                #[inline]
                fn visit(&self, __offset: usize, __sink: &mut impl #private::Sink) {
                    __sink.zero(__offset, ::core::mem::size_of::<#device_ty>());
                    #visits
                }

                #[inline]
                fn view<'view>(__reader: &mut #private::Reader<'_, 'view>, __offset: usize)
                    -> #krate::Result<<Self as #private::Field<#private::Variants>>::View<'view>>
                {
                    let (__tag, mut __found) = (__reader.value::<#repr>(__offset), ::core::option::Option::None);
                    #views
                    __found.ok_or_else(|| __reader.invalid(__offset, #private::invalid_variant::<Self>(__tag)))
                }

                #[inline]
                fn edit<'view>(__editor: &mut #private::Editor<'view>, __offset: usize)
                    -> <Self as #private::Field<#private::Variants>>::ViewMut<'view>
                {
                    unsafe { #krate::WholeMut::take(__editor, __offset) }
                }

                #[inline]
                fn load(&mut self, __reader: &mut #private::Reader<'_, '_>, __offset: usize) -> #krate::Result<()> {
                    let (__tag, mut __found) = (__reader.value::<#repr>(__offset), ::core::option::Option::None);
                    #loads
                    __found.ok_or_else(|| __reader.invalid(__offset, #private::invalid_variant::<Self>(__tag)))
                }
            }

            #[automatically_derived]
            impl #parameters #private::Blank<#private::Variants> for #name #clause {
                #[inline]
                fn blank() -> Self {
                    #blank
                }
            }

            #[automatically_derived]
            impl #parameters #private::Blank<#private::Own> for #name #clause {
                #[inline]
                fn blank() -> Self {
                    <Self as #private::Blank<#private::Variants>>::blank()
                }
            }

            #[automatically_derived]
            unsafe impl #parameters #private::Item<#private::Variants> for #name #clause {
                type Mut<'view> = ();

                #[inline]
                fn edit_in_element(__element: &mut #private::ElementEditor<'_>, _: usize) {
                    __element.skip(<Self as #private::Field<#private::Variants>>::SCHEMA.counts);
                }
            }
        }
    }

    fn schema(&self) -> TokenStream {
        let Self {
            private,
            repr,
            class,
            ..
        } = self;
        let variants = self.arms.iter().map(|arm| {
            let members = arm.fields.iter().map(|marked| marked.member(private));
            let (name, tag) = (arm.name.to_string(), &arm.tag);
            let (start, twin) = if arm.fields.is_empty() {
                (quote!(0), quote!(()))
            } else {
                (self.start(arm), arm.holding(quote!(Device)))
            };
            quote!(#private::Variant {
                name: #name,
                tag: #tag as i128,
                offset: #start,
                fields: &#private::Schema::of_struct::<(), #twin>(&[#(#members),*]),
            })
        });
        let device_ty = self.ty(&self.device);
        quote! {
            #private::Schema::tagged::<Self, #device_ty>(<#repr as #private::Declared>::DECLARED, <#class as #private::Class>::IS_FLAT, &[#(#variants),*])
        }
    }
}
