//! What the spelling of a type tells.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{
    DeriveInput, GenericArgument, Generics, Ident, Path, PathArguments, Result, Token, Type,
    TypeParamBound, WherePredicate,
};

/// The outermost layer of a type, if it is spelt as one of the standard library's.
pub enum Layer<'a> {
    Array(&'a Type),
    /// `Vec<T>`, `VecDeque<T>`, `Box<[T]>` or `Arc<[T]>`.
    Buffer(&'a Type),
    Option(&'a Type),
    /// `Box<T>` or `Arc<T>`.
    Box(&'a Type),
    /// A map with such values.
    Map(&'a Type),
    Tuple(Vec<&'a Type>),
    Leaf,
}

impl<'a> Layer<'a> {
    pub fn of(ty: &'a Type) -> Self {
        match bare(ty) {
            Type::Array(array) => Self::Array(&array.elem),
            Type::Tuple(tuple) if !tuple.elems.is_empty() => {
                Self::Tuple(tuple.elems.iter().collect())
            }
            _ => match arguments(ty)
                .as_ref()
                .map(|(name, arguments)| (*name, &arguments[..]))
            {
                Some((name, [_, value, ..])) if name == "HashMap" || name == "BTreeMap" => {
                    Self::Map(value)
                }
                Some((name, [Type::Slice(slice)])) if name == "Box" || name == "Arc" => {
                    Self::Buffer(&slice.elem)
                }
                Some((name, [inner])) if name == "Vec" || name == "VecDeque" => Self::Buffer(inner),
                Some((name, [inner])) if name == "Option" => Self::Option(inner),
                Some((name, [inner])) if name == "Box" || name == "Arc" => Self::Box(inner),
                _ => Self::Leaf,
            },
        }
    }

    pub fn inside(&self) -> &[&'a Type] {
        match self {
            Self::Array(inner)
            | Self::Buffer(inner)
            | Self::Option(inner)
            | Self::Box(inner)
            | Self::Map(inner) => std::slice::from_ref(inner),
            Self::Tuple(members) => members,
            Self::Leaf => &[],
        }
    }
}

/// A type without the parentheses around it, visible or not.
fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

fn path_of(ty: &Type) -> Option<&Path> {
    match bare(ty) {
        Type::Path(ty) if ty.qself.is_none() => Some(&ty.path),
        _ => None,
    }
}

/// The name and the arguments of a type whose arguments are all types.
pub fn arguments(ty: &Type) -> Option<(&Ident, Vec<&Type>)> {
    let last = path_of(ty)?.segments.last()?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    let types = arguments.args.iter().map(|argument| match argument {
        GenericArgument::Type(inner) => Some(bare(inner)),
        _ => None,
    });
    Some((&last.ident, types.collect::<Option<_>>()?))
}

fn ends_in(path: &Path, names: &[&str]) -> bool {
    let last = path.segments.last();
    last.is_some_and(|last| names.iter().any(|name| last.ident == name))
}

/// The first type that passes a test, of this one and those in its layers.
pub fn find<'a>(ty: &'a Type, test: &impl Fn(&Type) -> bool) -> Option<&'a Type> {
    if test(ty) {
        return Some(ty);
    }
    Layer::of(ty)
        .inside()
        .iter()
        .find_map(|inner| find(inner, test))
}

/// Whether a type is `Self`, or has this name and no module.
pub fn is_named(ty: &Type, name: &Ident) -> bool {
    path_of(ty).is_some_and(|path| {
        let first = &path.segments[0].ident;
        path.leading_colon.is_none()
            && path.segments.len() == 1
            && (first == name || first == "Self")
    })
}

/// Whether a type is a number, or an array of them.
pub fn is_numeric(ty: &Type) -> bool {
    const NUMBERS: [&str; 12] = [
        "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize", "f32", "f64",
    ];
    match Layer::of(ty) {
        Layer::Array(element) => is_numeric(element),
        _ => path_of(ty).is_some_and(|path| NUMBERS.iter().any(|number| path.is_ident(number))),
    }
}

/// A type that holds only primitives, and whose spelling says how it is mirrored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KnownBySpelling {
    /// A number, or an array of them.
    Numbers,
    Bool,
    /// A buffer of `Numbers`, or an `Option` of that.
    Buffer,
    /// A buffer of `Buffer`s.
    Rows,
}

impl KnownBySpelling {
    pub fn of(ty: &Type) -> Option<Self> {
        // Another crate's `math::Vec<f32>` is left to the probe.
        let is_unqualified = path_of(ty).is_some_and(|path| path.segments.len() == 1);
        match Layer::of(ty) {
            _ if is_numeric(ty) => Some(Self::Numbers),
            _ if !is_unqualified => None,
            _ if path_of(ty)?.is_ident("bool") => Some(Self::Bool),
            Layer::Buffer(element) => match Self::of(element)? {
                Self::Numbers => Some(Self::Buffer),
                Self::Buffer => Some(Self::Rows),
                Self::Bool | Self::Rows => None,
            },
            Layer::Option(inner) => Self::of(inner).filter(|&inner| inner == Self::Buffer),
            _ => None,
        }
    }
}

/// False for the standard library's plain types, and for what is no path.
pub fn may_be_derived(ty: &Type) -> bool {
    !is_numeric(ty)
        && path_of(ty).is_some_and(|path| !ends_in(path, &["bool", "char", "str", "String"]))
}

/// Whether a type has a generic argument that holds what [`may_be_derived`].
pub fn has_derived_argument(ty: &Type) -> bool {
    let last = path_of(ty).and_then(|path| path.segments.last());
    let Some(PathArguments::AngleBracketed(list)) = last.map(|last| &last.arguments) else {
        return false;
    };
    let is_derived_leaf = |ty: &Type| matches!(Layer::of(ty), Layer::Leaf) && may_be_derived(ty);
    (list.args.iter())
        .any(|it| matches!(it, GenericArgument::Type(ty) if find(ty, &is_derived_leaf).is_some()))
}

/// A literal of the type of a const parameter, if that is spelt as an integer or a `bool`.
pub fn some_literal(ty: &Type) -> Option<TokenStream> {
    match path_of(ty)?.is_ident("bool") {
        true => Some(quote!(true)),
        false => is_numeric(ty).then(|| quote!(1)),
    }
}

pub fn is_phantom(ty: &Type) -> bool {
    path_of(ty).is_some_and(|path| ends_in(path, &["PhantomData"]))
}

/// Whether a type has the name of a generic one of another crate, which is mirrored but is not `Pod`.
/// No trait can say that of it, since its crate might make it `Pod`.
pub fn is_never_pod(ty: &Type) -> bool {
    const NAMES: &str = "Range Array Array0 Array1 Array2 Array3 Array4 Array5 Array6 ArrayD DMatrix DVector RowDVector";
    let last = path_of(ty).and_then(|path| path.segments.last());
    last.is_some_and(|last| NAMES.split(' ').any(|name| last.ident == name))
}

pub fn is_map(ty: &Type) -> bool {
    path_of(ty).is_some_and(|path| ends_in(path, &["HashMap", "BTreeMap", "HashSet", "BTreeSet"]))
}

pub fn is_reference(ty: &Type) -> bool {
    matches!(bare(ty), Type::Reference(_) | Type::Ptr(_))
}

/// Whether a type mentions one of the input's parameters.
pub fn is_generic(ty: &Type, generics: &Generics) -> bool {
    fn mentions(tokens: TokenStream, generics: &Generics) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Group(group) => mentions(group.stream(), generics),
            TokenTree::Ident(name) => {
                generics.type_params().any(|param| param.ident == name)
                    || generics.const_params().any(|param| param.ident == name)
            }
            TokenTree::Punct(_) | TokenTree::Literal(_) => false,
        })
    }
    !generics.params.is_empty() && mentions(ty.to_token_stream(), generics)
}

pub fn is_bounded_by_pod(ty: &Type, generics: &Generics) -> bool {
    let spelling = bare(ty).to_token_stream().to_string();
    let says_pod = |subject: &dyn ToTokens, bounds: &Punctuated<TypeParamBound, Token![+]>| {
        subject.to_token_stream().to_string() == spelling
            && bounds.iter().any(|bound| matches!(bound, TypeParamBound::Trait(bound) if ends_in(&bound.path, &["Pod"])))
    };
    let mut predicates = generics
        .where_clause
        .iter()
        .flat_map(|clause| &clause.predicates);
    generics.type_params().any(|param| says_pod(&param.ident, &param.bounds))
        || predicates.any(|predicate| matches!(predicate, WherePredicate::Type(it) if says_pod(&it.bounded_ty, &it.bounds)))
}

/// A type with the input's name in place of each `Self`.
pub fn without_self(ty: &Type, input: &DeriveInput) -> Result<Type> {
    fn replace(tokens: TokenStream, name: &TokenStream, found: &mut bool) -> TokenStream {
        let replaced = tokens.into_iter().map(|token| match token {
            TokenTree::Ident(word) if word == "Self" => {
                *found = true;
                name.clone()
            }
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), replace(group.stream(), name, found))
                    .into_token_stream()
            }
            other => other.into(),
        });
        replaced.collect()
    }
    let (name, arguments) = (&input.ident, input.generics.split_for_impl().1);
    let (arguments, mut found) = (arguments.as_turbofish(), false);
    let replaced = replace(ty.to_token_stream(), &quote!(#name #arguments), &mut found);
    if found {
        syn::parse2(replaced)
    } else {
        Ok(ty.clone())
    }
}
