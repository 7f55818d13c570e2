//! The `Mirror` derive of cumirror. Use it through that crate.

mod ast;
mod attr;
mod class;
mod enums;
mod fallback;
mod generics;
mod how;
mod kernel;
mod recursion;
mod spelling;
mod structs;
mod twins;
mod variants;
mod views;

use proc_macro::TokenStream;
use syn::{DeriveInput, ItemFn, parse_macro_input};

/// Gives a struct or an enum a pinned twin and a device twin.
///
/// For a struct `Batch` it generates five types with the struct's visibility and field names:
///
/// | Type | Role | To name it otherwise |
/// |---|---|---|
/// | `BatchDevice` | what a kernel receives: `repr(C)`, with a pointer and a length for each buffer | `#[mirror(device = Name)]` |
/// | `BatchView` | what `Mirrored::host` returns | `#[mirror(view = Name)]` |
/// | `BatchViewMut` | what `Mirrored::host_mut` returns | `#[mirror(view_mut = Name)]` |
/// | `BatchRef` | what a [Rust kernel](macro@kernel) reads, if there are buffers | `#[mirror(kernel_view = Name)]` |
/// | `BatchParts` | what `Mirrored::parts` returns, and what names a field in a partial copy | `#[mirror(parts = Name)]` |
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `#[mirror(skip)]` | a field | it stays on the host, and may have any type |
/// | `#[mirror(device_only)]` | a buffer | it keeps no pinned twin, and is read through its part |
/// | `#[mirror(input)]` | a buffer | kernels only read it, and it is never downloaded |
/// | `#[mirror(output)]` | a buffer | it starts as zeros, and is never uploaded |
/// | `#[mirror(resident)]` | a buffer | an input that keeps no pinned copy once it is on the device |
/// | `#[mirror(soa)]` | a buffer of structs | the device gets a column for each field |
/// | `#[mirror(with = A)]` | a field | it is mirrored through the `Adapter` `A` |
/// | `#[mirror(crate = path)]` | the type | names cumirror, if the dependency is renamed |
///
/// A fieldless enum with an integer `repr` is that integer. Any other enum `Material` becomes a
/// `MaterialDevice` with a `tag`, which is a `u32` unless a `repr` says otherwise, and a union `data`.
/// If its variants hold buffers, `data` is a struct, the host reads a `MaterialView`, and
/// `MaterialParts` names the variants' fields.
///
/// In a generic type, bound a parameter by `bytemuck::Pod` to use another crate's plain types for it.
#[proc_macro_derive(Mirror, attributes(mirror))]
pub fn derive_mirror(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let expanded = match ast::Input::parse(&input) {
        Ok(item) => {
            let mut twins = match &item.body {
                ast::Body::Struct(fields) => structs::expand(&item, fields),
                ast::Body::Number(repr, variants) => enums::expand(&item, repr, variants),
                ast::Body::Variants(variants) => variants::expand(&item, variants),
            };
            twins.extend(views::expand(&item, kernel::Side::Host));
            twins
        }
        Err(error) => fallback::expand(&input, error),
    };
    expanded.into()
}

/// What `Mirror` is in the GPU's build: the kernels' views alone.
#[doc(hidden)]
#[proc_macro_derive(MirrorOnGpu, attributes(mirror))]
pub fn derive_mirror_on_gpu(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let expanded = ast::Input::parse(&input).map(|item| views::expand(&item, kernel::Side::Gpu));
    expanded
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Makes a function a kernel. In its place comes a launcher, which takes a `&Stream` and then an
/// argument for each parameter.
///
/// | The kernel takes | The caller passes | Each thread gets |
/// |---|---|---|
/// | `Thread` | nothing | its place, and its warp's and block's collectives |
/// | a value without buffers | it, or `&part` that holds one | a copy |
/// | `&Csr`, `&[T]` | `&mirror` or `&part` | a view of all of it |
/// | `#[each] &T`, `#[each] &mut T` | a buffer, an image, a volume, columns or one value | its own element |
/// | `Sum<T>`, `Min<T>`, `Max<T>` | `&mut part` that holds a number | `add` |
/// | `&[Atomic<T>]` | `&mut part` that is a buffer of `T` | relaxed atomics |
/// | `Append<T>` | `&mut part` | `push` |
/// | `*mut [T]`, if `unsafe` | `&mut part` | the whole buffer |
/// | `#[shared] *mut T`, if `unsafe` | nothing | its block's shared memory |
/// | `Texture2d`, `Texture3d`, if `unsafe` | `mirror.texture(..)` | `sample` |
///
/// The `#[each]` arguments give a launch its size. Without any, the launcher takes a number of threads
/// after the stream; that of an `unsafe fn` without reductions takes a `LaunchShape`.
///
/// | Option | Meaning |
/// |---|---|
/// | `block = 128` | the threads of a block, a multiple of 32; 256 unless given |
/// | `min_blocks = 4` | limits registers, so that this many blocks fit a multiprocessor |
/// | `instances(f32, f64)`, `instances(<f32, 4>, <f64, 2>)` | what a generic kernel is compiled for |
/// | `crate = path` | names cumirror, if the dependency is renamed |
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, function: TokenStream) -> TokenStream {
    let function = parse_macro_input!(function as ItemFn);
    kernel::expand(kernel::Side::Host, options.into(), &function).into()
}

/// What `kernel` is in the GPU's build.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn kernel_on_gpu(options: TokenStream, function: TokenStream) -> TokenStream {
    let function = parse_macro_input!(function as ItemFn);
    kernel::expand(kernel::Side::Gpu, options.into(), &function).into()
}
