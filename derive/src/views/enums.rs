//! The views of an enum. A tag that names no variant gives the first.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, parse_quote};

use super::{Class, ViewedField, Views, copyable};
use crate::ast::{Input, Variant};
use crate::generics::with_parameter;
use crate::spelling::KnownBySpelling;
use crate::twins;

/// For a fieldless enum that is stored as an integer.
pub(super) fn expand_number(input: &Input, repr: &Ident, variants: &[&Ident]) -> TokenStream {
    let (krate, name, first) = (&input.krate, &input.syntax.ident, variants[0]);
    twins::scope(quote! {
        #krate::__viewed_as_number!(
            unsafe #name as #repr,
            |__bits| match __bits {
                #(_ if __bits == #name::#variants as #repr => #name::#variants,)*
                _ => #name::#first,
            },
            |__value| match __value { #(#name::#variants => #name::#variants as #repr,)* }
        );
    })
}

struct Arm<'a> {
    variant: &'a Variant<'a>,
    fields: Vec<ViewedField<'a>>,
    tag: TokenStream,
    /// The variable that holds the cursor over its fields.
    cursor: Ident,
}

struct Enum<'v, 'a> {
    views: &'v Views<'a>,
    arms: &'v [Arm<'a>],
    class: Class,
    repr: Ident,
}

pub(super) fn expand<'a>(views: &mut Views<'a>, variants: &'a [Variant<'a>]) -> TokenStream {
    let (repr, tags) = views.input.tags(variants);
    let mut arms = Vec::new();
    for (index, (variant, tag)) in variants.iter().zip(tags).enumerate() {
        arms.push(Arm {
            variant,
            fields: variant
                .fields
                .all
                .iter()
                .map(|field| views.view_field(field))
                .collect(),
            tag,
            cursor: format_ident!("__variant{index}"),
        });
    }
    let fields: Vec<_> = arms.iter().flat_map(|arm| &arm.fields).collect();
    let class = views.class(&fields, false, quote!(false));
    let item = Enum {
        views,
        arms: &arms,
        class,
        repr,
    };

    let is_number = |seen: &&ViewedField| {
        matches!(
            KnownBySpelling::of(&seen.field.ty),
            Some(KnownBySpelling::Numbers | KnownBySpelling::Bool)
        )
    };
    let (declarations, borrows) = match fields.iter().all(is_number) {
        true => (
            quote!(),
            quote!(
                type Ref<'__a> = ();
                type Mut<'__a> = ();
            ),
        ),
        false => item.borrows(),
    };
    let (private, layout) = (&views.private, item.layout_type());
    let (krate, as_value) = (
        &views.input.krate,
        item.class.may_be_flat.then(|| item.as_value()),
    );
    let viewed = twins::scope(views.implement(
        &item.class,
        item.view_layout(),
        quote! {
            type Stored = #krate::gpu::Encoded<Self, #private::By<__M>, #layout>;
            type Columns = ();

            #borrows
            #as_value
        },
    ));
    let layout = item.layout();
    quote!(#layout #declarations #viewed)
}

impl Enum<'_, '_> {
    fn filled(&self) -> impl DoubleEndedIterator<Item = &Arm<'_>> {
        self.arms.iter().filter(|arm| !arm.fields.is_empty())
    }

    fn tuple_name(&self, len: usize) -> Ident {
        self.views.input.hidden_name(format!("Tuple{len}"))
    }

    /// A C struct of a variant's fields.
    fn stored(&self, arm: &Arm) -> TokenStream {
        let (tuple, fields) = (
            self.tuple_name(arm.fields.len()),
            arm.fields.iter().map(|it| &it.as_viewed),
        );
        quote!(#tuple<#(#fields::Stored),*>)
    }

    fn layout_type(&self) -> TokenStream {
        let name = self.views.input.hidden_name("Layout");
        let arguments = self.views.generics.split_for_impl().1;
        quote!(#name #arguments)
    }

    /// Declares the device layout: the tag, then the variants in one place or side by side.
    fn layout(&self) -> TokenStream {
        let Views {
            input,
            private,
            generics,
            ..
        } = self.views;
        let (allowed_lints, count) = (twins::allowed_lints(), self.filled().count());
        let lens: BTreeSet<_> = self
            .filled()
            .map(|arm| arm.fields.len())
            .chain([count])
            .collect();
        let tuples = lens.into_iter().map(|len| {
            let types: Vec<_> = (0..len).map(|index| format_ident!("T{index}")).collect();
            let name = self.tuple_name(len);
            quote!(#allowed_lints #[repr(C)] struct #name<#(#types),*>(#(#types),*);)
        });
        let variants: Vec<_> = self.filled().map(|arm| self.stored(arm)).collect();
        let overlaid = (variants.iter()).rfold(
            quote!(()),
            |rest, it| quote!(#private::Overlaid<#it, #rest>),
        );
        let (spread, name, clause) = (
            self.tuple_name(count),
            input.hidden_name("Layout"),
            &generics.where_clause,
        );
        let (vis, repr, class) = (&input.syntax.vis, &self.repr, &self.class.ty);
        quote! {
            #(#tuples)*

            #allowed_lints
            #[doc(hidden)]
            #[repr(C)]
            #vis struct #name #generics #clause {
                tag: #repr,
                data: <#class as #private::Class>::IfFlat<#overlaid, #spread<#(#variants),*>>,
            }
        }
    }

    /// An expression for the `ViewLayout` of that.
    fn view_layout(&self) -> TokenStream {
        let (private, layout) = (&self.views.private, self.layout_type());
        let (repr, class) = (&self.repr, &self.class.ty);
        let variants = self.arms.iter().map(|arm| {
            let stored = if arm.fields.is_empty() {
                quote!(())
            } else {
                self.stored(arm)
            };
            let (tag, fields) = (&arm.tag, self.views.struct_layout(&stored, &arm.fields));
            quote!((#tag as i128, &#fields))
        });
        quote!(#private::ViewLayout::tagged::<#layout, #repr>(
            ::core::mem::offset_of!(#layout, data),
            <#class as #private::Class>::IS_FLAT,
            &[#(#variants),*],
        ))
    }

    /// Statements that make `__at` the layout's pointer, and a cursor for each variant.
    fn cursors(&self) -> TokenStream {
        let (private, layout, class) = (&self.views.private, self.layout_type(), &self.class.ty);
        let (cursors, variants): (Vec<_>, Vec<_>) = self
            .filled()
            .map(|arm| (&arm.cursor, self.stored(arm)))
            .unzip();
        quote! {
            let __at = __at as *mut #layout;
            let mut __variants = #private::Cursor::new(&raw const (*__at).data);
            #(let #cursors = &mut __variants.variant::<#variants, #class>();)*
        }
    }

    /// A function's body, which makes the variant that the tag names. `path` spells one, given its name.
    fn decode(
        &self,
        path: impl Fn(&Ident) -> TokenStream,
        field: impl Fn(&Ident, &TokenStream) -> TokenStream,
    ) -> TokenStream {
        let make = |arm: &Arm| {
            let members = arm.fields.iter().map(|seen| &seen.field.member);
            let values = arm
                .fields
                .iter()
                .map(|seen| field(&arm.cursor, &seen.arguments));
            let path = path(arm.variant.name);
            quote!(#path { #(#members: #values),* })
        };
        let (cursors, first) = (self.cursors(), make(&self.arms[0]));
        let (tags, others): (Vec<_>, Vec<_>) = self.arms[1..]
            .iter()
            .map(|arm| (&arm.tag, make(arm)))
            .unzip();
        quote!(unsafe {
            #cursors
            match (*__at).tag { #(__tag if __tag == #tags => #others,)* _ => #first }
        })
    }

    /// The methods by which a kernel holds the enum as itself.
    fn as_value(&self) -> TokenStream {
        let load = self.decode(
            |name| quote!(Self::#name),
            |cursor, arguments| quote!(#cursor.load::<#arguments>()),
        );
        let stores = self.arms.iter().map(
            |Arm {
                 variant,
                 fields,
                 tag,
                 cursor,
             }| {
                let (name, members) = (variant.name, fields.iter().map(|seen| &seen.field.member));
                let values: Vec<_> = (0..fields.len())
                    .map(|index| format_ident!("__{index}"))
                    .collect();
                let arguments = fields.iter().map(|seen| &seen.arguments);
                quote!(Self::#name { #(#members: #values),* } => {
                    (*__at).tag = #tag;
                    #(#cursor.store::<#arguments>(#values);)*
                })
            },
        );
        let (cursors, stored) = (self.cursors(), self.views.stored());
        quote! {
            #[inline(always)]
            unsafe fn load(__at: *const #stored) -> Self {
                #load
            }

            #[inline(always)]
            unsafe fn store(&self, __at: *mut #stored) {
                unsafe { #cursors match self { #(#stores)* } }
            }
        }
    }

    /// The enums of views, and the items of the impl that make them.
    fn borrows(&self) -> (TokenStream, TokenStream) {
        let Views {
            input,
            private,
            generics,
            ..
        } = self.views;
        let (krate, name, vis, allowed_lints) = (
            &input.krate,
            &input.syntax.ident,
            &input.syntax.vis,
            twins::allowed_lints(),
        );
        let generics = with_parameter(generics, parse_quote!('__a));
        let (_, arguments, clause) = generics.split_for_impl();
        let declare = |view: &Ident, of: TokenStream, verb: &str| {
            let variants = self.arms.iter().map(
                |Arm {
                     variant, fields, ..
                 }| {
                    let (name, members) =
                        (variant.name, fields.iter().map(|seen| &seen.field.member));
                    let types = fields.iter().map(
                        |ViewedField { arguments, .. }| quote!(#krate::gpu::#of<'__a, #arguments>),
                    );
                    match fields.len() {
                        0 => quote!(#name),
                        _ if variant.fields.is_tuple => quote!(#name(#(#types),*)),
                        _ => quote!(#name { #(#members: #types),* }),
                    }
                },
            );
            let doc = format!("What a kernel {verb} for a `{name}` that holds buffers.");
            // With a tag of its own, a `match` tests the stored tag, and not a pointer's niche.
            quote!(#[doc = #doc] #allowed_lints #[repr(u32)] #vis enum #view #generics #clause { #(#variants),* })
        };
        let view = input.name_of("kernel_view", "Ref");
        let view_mut = format_ident!("{view}Mut");
        let fields = self.arms.iter().flat_map(|arm| &arm.fields);
        let fields =
            fields.map(|ViewedField { arguments, .. }| quote!(#krate::gpu::View<'__a, #arguments>));
        let declarations = TokenStream::from_iter([
            declare(&view, quote!(View), "reads"),
            declare(&view_mut, quote!(ViewMut), "writes"),
            twins::scope(copyable(quote!(#view #arguments), generics.clone(), fields)),
        ]);

        let decode = |view: &Ident, family: TokenStream| {
            // Left to infer the arguments, the compiler would add its own errors for a recursive type.
            let turbofish = arguments.as_turbofish();
            self.decode(|name| quote!(#view::#name #turbofish), |cursor, arguments| {
                quote!(<#private::#family<'__a> as #private::Family>::make::<#arguments>(#cursor))
            })
        };
        let (borrow, borrow_mut) = (
            decode(&view, quote!(Views)),
            decode(&view_mut, quote!(ViewsMut)),
        );
        let stored = self.views.stored();
        let (as_ref, as_mut) = (
            self.views.associated(quote!(Ref<'__a>)),
            self.views.associated(quote!(Mut<'__a>)),
        );
        let items = quote! {
            type Ref<'__a> = #view #arguments;
            type Mut<'__a> = #view_mut #arguments;

            #[inline(always)]
            unsafe fn borrow<'__a>(__at: *const #stored) -> #as_ref {
                #borrow
            }

            #[inline(always)]
            unsafe fn borrow_mut<'__a>(__at: *mut #stored) -> #as_mut {
                #borrow_mut
            }
        };
        (declarations, items)
    }
}
