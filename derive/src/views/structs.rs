//! The views of a struct: one declaration, whose fields get their types from the library's `Family`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{GenericParam, Member, parse_quote};

use super::{Class, ViewedField, Views, copyable};
use crate::ast::Fields;
use crate::generics::with_parameter;
use crate::twins;

pub(super) fn expand<'a>(views: &mut Views<'a>, fields: &'a Fields<'a>) -> TokenStream {
    let input = views.input;
    let seen: Vec<_> = fields
        .mirrored()
        .map(|field| views.view_field(field))
        .collect();
    let seen: Vec<_> = seen.iter().collect();
    let (name, vis, private) = (
        &input.syntax.ident,
        &input.syntax.vis,
        views.private.clone(),
    );
    let is_dense = if input.repr.is_defined {
        let types = seen.iter().map(|seen| &seen.field.ty);
        quote!(::core::mem::size_of::<#name>() == 0 #(+ ::core::mem::size_of::<#types>())*)
    } else {
        quote!(false)
    };
    let class = views.class(&seen, seen.len() < fields.all.len(), is_dense);

    let family = input.hidden_name("Family");
    let generics = with_parameter(&views.generics, parse_quote!(__F: #private::Family));
    let (declaration, construction) = declare(views, fields, &seen, &generics);
    let arguments: Vec<_> = (input.syntax.generics.params.iter())
        .map(|parameter| match parameter {
            GenericParam::Type(it) => (&it.ident, quote!()),
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => (ident, quote!(#ty)),
            GenericParam::Lifetime(_) => unreachable!("the input was refused"),
        })
        .collect();
    let names = arguments.iter().map(|(name, _)| name);
    let names = quote!(#(#names),*);
    let unbounded = arguments.iter().map(|(name, ty)| match ty.is_empty() {
        true => quote!(#name),
        false => quote!(const #name: #ty),
    });
    let types = seen
        .iter()
        .map(|ViewedField { arguments, .. }| quote!(__F::Of<#arguments>));
    let copyable = copyable(quote!(#family<__F, #names>), generics.clone(), types);

    let (stored, columns) = (
        views.stored(),
        if class.may_be_flat { seen.len() } else { 0 },
    );
    let (as_ref, as_mut) = (
        views.associated(quote!(Ref<'__a>)),
        views.associated(quote!(Mut<'__a>)),
    );
    let as_value = as_value(views, &class, &seen);
    let viewed = views.implement(
        &class,
        views.struct_layout(&stored, seen.iter().copied()),
        quote! {
            type Stored = #family<#private::InPlace, #names>;
            type Ref<'__a> = #family<#private::Views<'__a>, #names>;
            type Mut<'__a> = #family<#private::ViewsMut<'__a>, #names>;
            type Columns = #private::Descriptors<#columns>;

            #[inline(always)]
            unsafe fn borrow<'__a>(__at: *const #stored) -> #as_ref {
                unsafe { <Self as #private::Record>::fields(&mut #private::Cursor::new(__at)) }
            }

            #[inline(always)]
            unsafe fn borrow_mut<'__a>(__at: *mut #stored) -> #as_mut {
                unsafe { <Self as #private::Record>::fields(&mut #private::Cursor::new(__at)) }
            }

            #as_value
        },
    );
    let (parameters, _, clause) = class.generics.split_for_impl();
    let implementations = twins::scope(quote! {
        #copyable
        #viewed

        #[automatically_derived]
        unsafe impl #parameters #private::Record for #name<#names> #clause {
            type Fields<__F: #private::Family> = #family<__F, #names>;

            #[inline(always)]
            unsafe fn fields<__F: #private::Family>(__cursor: &mut #private::Cursor) -> Self::Fields<__F> {
                unsafe { #construction }
            }
        }
    });
    let (view, allowed_lints) = (input.name_of("kernel_view", "Ref"), twins::allowed_lints());
    let doc =
        format!("What a kernel reads for a `{name}` that holds buffers: a view of each field.");
    quote! {
        #declaration
        #[doc = #doc]
        #allowed_lints
        #vis type #view<'kernel, #(#unbounded),*> = #family<#private::Views<'kernel>, #names>;
        #implementations
    }
}

/// The struct with the input's field names, and an expression that makes one from `__cursor`.
fn declare(
    views: &Views,
    fields: &Fields,
    seen: &[&ViewedField],
    generics: &syn::Generics,
) -> (TokenStream, TokenStream) {
    let (input, mut seen_fields) = (views.input, seen.iter());
    let label = |member: &Member| (!fields.is_tuple).then(|| quote!(#member:));
    let (mut declared, mut made) = (Vec::new(), Vec::new());
    for field in &fields.all {
        let member = &field.member;
        if !field.is_skipped() {
            let arguments = seen_fields.next().map(|seen| &seen.arguments);
            let (vis, label) = (&field.syntax.vis, label(member));
            declared.push(quote!(#vis #label __F::Of<#arguments>));
            made.push(quote!(#member: __F::make::<#arguments>(__cursor)));
        } else if fields.is_tuple {
            // It keeps the later fields' numbers.
            declared.push(quote!(()));
            made.push(quote!(#member: ()));
        }
    }
    let has_types = input.syntax.generics.type_params().next().is_some();
    if seen.is_empty() || (has_types && seen.len() < fields.all.len()) {
        let member = if fields.is_tuple {
            Member::from(fields.all.len())
        } else {
            parse_quote!(__marker)
        };
        let (label, types) = (label(&member), generics.type_params().map(|it| &it.ident));
        declared.push(quote!(#label ::core::marker::PhantomData<fn() -> (#(#types,)*)>));
        made.push(quote!(#member: ::core::marker::PhantomData));
    }
    let (family, clause) = (input.hidden_name("Family"), &generics.where_clause);
    let body = match fields.is_tuple {
        true => quote!((#(#declared),*) #clause;),
        false => quote!(#clause { #(#declared),* }),
    };
    let arguments = generics.split_for_impl().1;
    let arguments = arguments.as_turbofish();
    let (vis, allowed_lints, align) = (
        &input.syntax.vis,
        twins::allowed_lints(),
        input.repr.align.iter(),
    );
    (
        quote!(#allowed_lints #[doc(hidden)] #[repr(C #(, align(#align))*)] #vis struct #family #generics #body),
        // Left to infer the arguments, the compiler would add its own errors for a recursive type.
        quote!(#family #arguments { #(#made),* }),
    )
}

/// The methods by which a kernel holds the struct as itself.
fn as_value(views: &Views, class: &Class, seen: &[&ViewedField]) -> Option<TokenStream> {
    let (krate, private, stored) = (&views.input.krate, &views.private, views.stored());
    let members: Vec<_> = seen.iter().map(|seen| &seen.field.member).collect();
    let arguments: Vec<_> = seen.iter().map(|seen| &seen.arguments).collect();
    class.may_be_flat.then(|| quote! {
        #[inline(always)]
        unsafe fn load(__at: *const #stored) -> Self {
            unsafe { <Self as #krate::gpu::view::Viewed>::load_fields(&mut #private::Cursor::new(__at)) }
        }

        #[inline(always)]
        unsafe fn store(&self, __at: *mut #stored) {
            unsafe { <Self as #krate::gpu::view::Viewed>::store_fields(self, &mut #private::Cursor::new(__at)) }
        }

        #[inline(always)]
        unsafe fn load_fields(__cursor: &mut #private::Cursor) -> Self {
            unsafe { Self { #(#members: __cursor.load::<#arguments>()),* } }
        }

        #[inline(always)]
        unsafe fn store_fields(&self, __cursor: &mut #private::Cursor) {
            unsafe { #(__cursor.store::<#arguments>(&self.#members);)* }
        }
    })
}
