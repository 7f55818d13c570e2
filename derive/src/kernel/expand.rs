//! The code for a kernel. Both sides get its body and its `Definition`, inside one function.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Type, parse_quote};

use super::ptx;
use super::signature::{Kernel, Kind, Parameter, Size};
use crate::generics::{static_generics, with_parameter};
use crate::views::markers::Markers;

/// The threads of a block, unless the kernel or its caller says otherwise.
const DEFAULT_BLOCK: u32 = 256;

/// The host's side: a function of the kernel's name, which launches it.
pub fn launcher(kernel: &Kernel) -> TokenStream {
    let Kernel {
        function,
        krate,
        instances,
        ..
    } = kernel;
    let (attributes, vis, name) = (&function.attrs, &function.vis, &function.sig.ident);
    let private = quote!(#krate::gpu::__private);
    let mut markers = Markers::new(krate, name, &function.sig.generics);
    let generics = static_generics(&function.sig.generics);
    let (parameters, arguments, clause) = generics.split_for_impl();
    let [stream, size] = [
        "stream",
        if kernel.size == Size::Shape {
            "shape"
        } else {
            "threads"
        },
    ]
    .map(|name| Ident::new(name, Span::mixed_site()));
    let (size_parameter, size) = match kernel.size {
        Size::Elements => (quote!(), quote!(Elements)),
        Size::Threads => (quote!(#size: usize,), quote!(Threads(#size))),
        Size::Shape => (quote!(#size: #krate::LaunchShape,), quote!(Shape(#size))),
    };
    let (taken, given): (Vec<_>, Vec<_>) = (kernel.parameters.iter())
        .map(|parameter| argument(kernel, parameter, &mut markers))
        .unzip();
    let (taken, definition) = (taken.into_iter().flatten(), definition(kernel, markers));
    let (safety, text, entry) = (
        kernel.is_unsafe.then(|| quote!(unsafe)),
        name.unraw().to_string(),
        entry_name(kernel),
    );
    let build = ptx::find(&private);
    let listed = (!function.sig.generics.params.is_empty())
        .then(|| quote!(#(::core::any::TypeId::of::<__Kernel<#instances>>),*));
    let place =
        quote_spanned!(name.span()=> ::core::concat!(::core::file!(), ":", ::core::line!()));
    let checks = quote_spanned!(name.span()=> #(const _: u64 = <__Kernel<#instances> as #private::Definition>::LAYOUT;)*);
    quote! {
        #(#attributes)*
        #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations, clippy::used_underscore_binding, private_bounds)]
        #vis #safety fn #name #parameters(#stream: &#krate::Stream, #size_parameter #(#taken),*) -> #krate::Result<()> #clause {
            #definition
            #checks
            static __SITE: #private::Site = #private::Site {
                name: #text,
                place: #place,
                entry: #entry,
                instances: &[#listed],
                build: #build,
            };
            // SAFETY: a safe kernel needs nothing, and the caller vouches for any other.
            #[allow(unsafe_code)]
            unsafe { #private::launch::<__Kernel #arguments>(&__SITE, #stream, #private::Size::#size, &mut [#(#given),*]) }
        }
    }
}

/// The GPU's side: an entry for each instance.
pub fn entries(kernel: &Kernel) -> TokenStream {
    let Kernel {
        function, krate, ..
    } = kernel;
    let (vis, name, private) = (
        &function.vis,
        &function.sig.ident,
        quote!(#krate::gpu::__private),
    );
    let entries = kernel.instances.iter().enumerate().map(|(index, instance)| {
        let mut symbol = entry_name(kernel);
        if !instance.is_empty() {
            symbol += &format!("_{index}");
        }
        let (entry, line) = (format_ident!("__entry{index}"), format!("// cumirror kernel {symbol} {{}} {{}} {{}}"));
        let arguments = quote!(#private::Arguments<__Kernel<#instance>>);
        let definition = quote!(<__Kernel<#instance> as #private::Definition>);
        quote! {
            #[unsafe(export_name = #symbol)]
            unsafe extern "ptx-kernel" fn #entry(words: #private::Words<{ ::core::mem::size_of::<#arguments>() / 8 }>) {
                unsafe {
                    ::core::arch::asm!(
                        #line, const #definition::LAYOUT, const #definition::BLOCK, const #definition::MIN_BLOCKS,
                        options(nomem, nostack),
                    );
                    #private::enter(&::core::mem::transmute::<_, #arguments>(words));
                }
            }
        }
    });
    let definition = definition(kernel, Markers::new(krate, name, &function.sig.generics));
    quote!(#vis fn #name() { #definition #(#entries)* })
}

/// The same in both builds, and different for each kernel of a crate.
fn entry_name(kernel: &Kernel) -> String {
    let call = proc_macro::Span::call_site();
    let file = call.local_file().unwrap_or_default().with_extension("");
    let mut names = file.iter().rev().map(|name| name.to_string_lossy());
    let module = names.find(|name| name != "mod").unwrap_or_default();
    let name = format!(
        "{}_{module}_{}",
        kernel.function.sig.ident.unraw(),
        call.line()
    );
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

/// The body, and the type `__Kernel` that describes it to the library.
fn definition(kernel: &Kernel, mut markers: Markers) -> TokenStream {
    let Kernel {
        function, krate, ..
    } = kernel;
    let private = quote!(#krate::gpu::__private);
    let (kinds, types): (Vec<_>, Vec<_>) = (kernel.parameters.iter())
        .map(|parameter| kind_and_type(kernel, parameter, &mut markers))
        .unzip();
    let list = kinds.iter().rfold(
        quote!(()),
        |rest, kind| quote!(#private::Pair<#kind, #rest>),
    );
    let items: Vec<_> = (0..kinds.len())
        .map(|index| format_ident!("__{index}"))
        .collect();
    let pattern = items
        .iter()
        .rfold(quote!(()), |rest, item| quote!((#item, #rest)));
    let declared = kernel
        .parameters
        .iter()
        .zip(&types)
        .map(|(Parameter { syntax, kind, .. }, ty)| {
            let is_ours =
                |it: &&syn::Attribute| it.path().is_ident("each") || it.path().is_ident("shared");
            let (attributes, pattern) =
                (syntax.attrs.iter().filter(|it| !is_ours(it)), &syntax.pat);
            // The view of an element with buffers is a struct, whose fields are written through it.
            let is_view = matches!((kind, &**pattern), (Kind::EachMut(_), syn::Pat::Ident(it)) if it.mutability.is_none() && it.by_ref.is_none());
            let mutable = is_view.then(|| quote!(#[allow(unused_mut)] mut));
            quote!(#(#attributes)* #mutable #pattern: #ty)
        });

    let generics = static_generics(&function.sig.generics);
    let (parameters, arguments, clause) = generics.split_for_impl();
    let (turbofish, borrowing) = (
        arguments.as_turbofish(),
        with_parameter(&generics, parse_quote!('__kernel)),
    );
    let type_names = generics.type_params().map(|parameter| &parameter.ident);
    let block = match (&kernel.block, kernel.size) {
        (Some(block), _) => {
            quote!({ #[allow(clippy::unnecessary_cast)] let block = (#block) as u32; ::core::assert!(block > 0, "`block` cannot be 0"); block })
        }
        (None, Size::Shape) => quote!(0),
        (None, _) => quote!(#DEFAULT_BLOCK),
    };
    let takes_shape = kernel.size == Size::Shape;
    let min_blocks = kernel.min_blocks.iter();
    let (safety, body) = (kernel.is_unsafe.then(|| quote!(unsafe)), &function.block);
    let (aliases, cooperates) = (&markers.aliases, kernel.cooperates());
    quote! {
        #aliases

        #[inline(always)]
        #[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes, clippy::type_complexity)]
        #safety fn __body #borrowing(#(#declared),*) #clause #body

        struct __Kernel #parameters(::core::marker::PhantomData<(#(#type_names,)*)>) #clause;

        #[allow(unsafe_code, unused_unsafe, clippy::undocumented_unsafe_blocks, clippy::unnecessary_cast)]
        impl #parameters #private::Definition for __Kernel #arguments #clause {
            type Parameters = #list;

            const BLOCK: u32 = #block;
            #(const MIN_BLOCKS: u32 = (#min_blocks) as u32;)*
            const TAKES_SHAPE: bool = #takes_shape;
            const COOPERATES: bool = #cooperates;

            #[inline(always)]
            unsafe fn run(#pattern: #private::Items<'_, Self>) {
                unsafe { __body #turbofish(#(#items),*) }
            }
        }
    }
}

/// The owned type whose view a reference to `ty` stands for, and its marker.
fn marked(ty: &Type, markers: &mut Markers) -> TokenStream {
    let ty = match ty {
        Type::Slice(syn::TypeSlice { elem, .. }) => parse_quote!(::std::vec::Vec<#elem>),
        Type::Path(path) if path.path.is_ident("str") => parse_quote!(::std::string::String),
        _ => ty.clone(),
    };
    let how = markers.of(&ty);
    quote!(#ty, #how)
}

/// The library's `Parameter` for a parameter, and the type that the body gets.
fn kind_and_type(
    kernel: &Kernel,
    parameter: &Parameter,
    markers: &mut Markers,
) -> (TokenStream, TokenStream) {
    let (krate, written) = (&kernel.krate, &parameter.syntax.ty);
    let module = quote!(#krate::gpu::__private::parameter);
    let mut marked = |ty: &Type| marked(ty, markers);
    let viewed = |kind: TokenStream, view: TokenStream, arguments: TokenStream| {
        (
            quote!(#module::#kind<#arguments>),
            quote_spanned!(written.span()=> #view<'__kernel, #arguments>),
        )
    };
    let as_written = |kind: TokenStream| (quote!(#module::#kind), quote!(#written));
    match &parameter.kind {
        Kind::Shared(ty) => viewed(quote!(Shared), quote!(#module::Borrowed), marked(ty)),
        Kind::Each(ty) => viewed(quote!(Each), quote!(#module::Borrowed), marked(ty)),
        Kind::EachMut(ty) => viewed(quote!(EachMut), quote!(#module::BorrowedMut), marked(ty)),
        Kind::Append(ty) => viewed(quote!(Pushes), quote!(#krate::gpu::Appender), marked(ty)),
        Kind::Value(ty) => {
            let arguments = marked(ty);
            as_written(quote!(Copied<#arguments>))
        }
        Kind::Columns(ty) => {
            as_written(quote!(Shared<::std::vec::Vec<#ty>, #krate::gpu::__private::Soa>))
        }
        // It gets the views' lifetime, so that one struct can hold both.
        Kind::Thread => match &**written {
            Type::Path(path) if path.path.segments.iter().all(|it| it.arguments.is_none()) => {
                (quote!(#module::Place), quote!(#written<'__kernel>))
            }
            _ => as_written(quote!(Place)),
        },
        Kind::Reduction(ty, operation) => {
            as_written(quote!(Reduced<#ty, #krate::gpu::__private::#operation>))
        }
        Kind::Atomics(ty) => as_written(quote!(Atomics<#ty>)),
        Kind::Whole(ty) => as_written(quote!(Whole<#ty>)),
        Kind::InBlock(ty) => as_written(quote!(InBlock<#ty>)),
        Kind::Texture(dimensions) => as_written(quote!(Sampled<#dimensions>)),
    }
}

/// What the launcher takes for a parameter, if anything, and the library's `Given` for that.
fn argument(
    kernel: &Kernel,
    parameter: &Parameter,
    markers: &mut Markers,
) -> (Option<TokenStream>, TokenStream) {
    let (krate, name) = (&kernel.krate, &parameter.name);
    let (private, traits, text) = (
        quote!(#krate::gpu::__private),
        quote!(#krate::launcher),
        name.unraw().to_string(),
    );
    // `view` is the type and the marker by which the kernel sees the argument.
    let read = |ty: TokenStream, view: TokenStream| {
        let operand = quote!(#traits::accept::read::<#ty, #view, _>(#text, #name)?);
        (
            quote!(&impl #krate::Readable<#ty>),
            quote!(whole(#text, &mut #operand, false)),
        )
    };
    let write = |ty: TokenStream, view: TokenStream, then: TokenStream| {
        let operand = quote!(#traits::accept::#then::<#ty, #view, _>(#text, &mut { #name })?);
        (
            quote!(impl #krate::Writable<#ty>),
            quote!(whole(#text, &mut #operand, true)),
        )
    };
    let write_slice = |element: TokenStream| {
        let view = quote!(::std::vec::Vec<#element>, #private::OfPod);
        write(quote!([#element]), view, quote!(write))
    };
    let (taken, given) = match &parameter.kind {
        Kind::Thread | Kind::InBlock(_) => return (None, quote!(#private::Given::nothing())),
        Kind::Value(ty) => {
            let marked = marked(ty, markers);
            let plain = quote!(#traits::accept::value::<#marked, _>(#text, #name)?);
            (
                quote!(impl #traits::Value<#ty>),
                quote!(value(#text, &mut #plain)),
            )
        }
        Kind::Each(ty) => {
            let marked = marked(ty, markers);
            let elements = quote!(#traits::accept::each::<#ty, #marked, _>(#text, #name)?);
            (
                quote!(&impl #traits::Elements<#ty>),
                quote!(each::<#marked>(#text, &mut #elements, false)),
            )
        }
        Kind::EachMut(ty) => {
            let marked = marked(ty, markers);
            let elements = quote!(#traits::accept::each_mut::<#ty, #marked, _>(#text, #name)?);
            (
                quote!(&mut impl #traits::ElementsMut<#ty>),
                quote!(each::<#marked>(#text, &mut #elements, true)),
            )
        }
        Kind::Shared(ty) => read(quote!(#ty), marked(ty, markers)),
        Kind::Columns(ty) => read(
            quote!(::std::vec::Vec<#ty>),
            quote!(::std::vec::Vec<#ty>, #private::Soa),
        ),
        Kind::Reduction(ty, _) => write(quote!(#ty), quote!(#ty, #private::AsPod), quote!(replace)),
        Kind::Atomics(ty) => write_slice(quote!(<#ty as #private::Holds>::Number)),
        Kind::Append(ty) => {
            let how = markers.of(ty);
            let view = quote!(#krate::Append<#ty>, #private::By<(#how, ())>);
            write(quote!(#krate::Append<#ty>), view, quote!(write))
        }
        Kind::Whole(ty) => write_slice(quote!(#ty)),
        Kind::Texture(_) => (
            quote!(#krate::Texture<'_, impl #krate::Mirror, impl #krate::Texel>),
            quote!(whole(#text, &mut { #name }, false)),
        ),
    };
    (Some(quote!(#name: #taken)), quote!(#private::Given::#given))
}
