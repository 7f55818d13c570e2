//! Refusing types that hold each other, which no single derive can see.
//!
//! Each derive tells the library which other types its fields hold, and the library searches that graph
//! for a cycle at compile time. One field of a cycle is then left out of all bounds, and reports it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{GenericParam, Generics, Ident, Type, parse_quote};

use crate::ast::{Field, Input};
use crate::spelling::{self, Layer};

/// What the input's fields hold.
#[derive(Default)]
pub struct Recursion {
    /// A `HeldTypes` for each field that may hold a derived type.
    fields: Vec<TokenStream>,
    /// The input's type parameters that a field holds.
    parameters: Vec<Type>,
}

impl Recursion {
    /// Notes a field. If the input could lead back to itself through it, this adds a constant to
    /// `items` that says whether it does, and names that.
    pub fn add(&mut self, input: &Input, field: &Field, items: &mut TokenStream) -> Option<Ident> {
        if field.attributes.adapter.is_some() {
            return None;
        }
        let (private, generics, mut leaves) = (input.private(), &input.syntax.generics, Vec::new());
        let is_indirect = find_leaves(&field.ty, &mut leaves);
        let (parameters, leaves): (Vec<_>, Vec<_>) = leaves.into_iter().partition(|leaf| {
            (generics.type_params()).any(|parameter| spelling::is_named(leaf, &parameter.ident))
        });
        self.parameters.extend(parameters.into_iter().cloned());
        let wrappers = leaves
            .iter()
            .filter(|leaf| spelling::has_derived_argument(leaf));
        let of_arguments: Vec<_> = wrappers
            .map(|leaf| quote!(<#private::Probe<#leaf>>::HELD_ARGUMENTS))
            .collect();
        let holds = leaves
            .iter()
            .map(|leaf| quote!(<#private::Probe<#leaf>>::HOLDS));
        if leaves.is_empty() || (!is_indirect && of_arguments.is_empty()) {
            self.fields.extend(holds);
            return None;
        }

        let index = self.fields.len() as u64;
        let [inside, check, instance] =
            ["Holds", "Recurs", "Instance"].map(|what| input.hidden_name(format!("{what}{index}")));
        let mut holds = quote!(#private::HeldTypes::Fields(&[#(#holds,)* #(#of_arguments,)*]));
        if !generics.params.is_empty() {
            holds = of_some_instance(input, &instance, holds);
        }
        let position = quote!((::core::line!() as u64) << 32 | #index);
        let behind = quote!(#private::HeldTypes::Behind(#position, &raw const #inside));
        items.extend(quote! {
            #[allow(non_upper_case_globals, non_camel_case_types, unused, clippy::all, clippy::pedantic)]
            static #inside: #private::HeldTypes = {
                use #private::ProbeDefaults as _;
                #holds
            };

            #[allow(non_upper_case_globals, unused, clippy::all, clippy::pedantic, clippy::undocumented_unsafe_blocks)]
            const #check: ::core::primitive::bool = unsafe { #behind.starts_cycle(#position) };
        });
        self.fields.push(behind);
        Some(check)
    }

    /// The input's impls of `Holder` and `HolderOfArguments`. They have no bounds that could recurse. The
    /// trait `ProbeDefaults` must be in scope.
    pub fn implement(&self, input: &Input) -> TokenStream {
        let (name, private, fields) = (&input.syntax.ident, input.private(), &self.fields);
        let mut generics = input.syntax.generics.clone();
        let (parameters, arguments, clause) = input.syntax.generics.split_for_impl();
        let holds = (!fields.is_empty()).then(
            || quote!(const HOLDS: #private::HeldTypes = #private::HeldTypes::Fields(&[#(#fields),*]);),
        );
        let holder =
            quote!(impl #parameters #private::Holder for #name #arguments #clause { #holds });
        if self.parameters.is_empty() {
            return holder;
        }
        let (held, clause) = (&self.parameters, generics.make_where_clause());
        for parameter in held {
            (clause.predicates).push(parse_quote!(#parameter: #private::Holder));
        }
        quote! {
            #holder

            impl #parameters #private::HolderOfArguments for #name #arguments #clause {
                const HELD_ARGUMENTS: #private::HeldTypes =
                    #private::HeldTypes::Fields(&[#(<#held as #private::Holder>::HOLDS),*]);
            }
        }
    }
}

/// An expression without generic parameters for `holds`, which mentions the input's but has one value
/// for all of them. A static cannot be generic, so numbers are tried until some meet the input's bounds.
fn of_some_instance(input: &Input, name: &Ident, holds: TokenStream) -> TokenStream {
    let (private, generics) = (input.private(), &input.syntax.generics);
    let (parameters, arguments, clause) = generics.split_for_impl();
    let unbounded = generics.params.iter().map(|parameter| match parameter {
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
        GenericParam::Type(syn::TypeParam { ident, .. }) => quote!(#ident: ?::core::marker::Sized),
        GenericParam::Lifetime(_) => unreachable!("the input was refused"),
    });
    let (types, trials) = (generics.type_params().map(|it| &it.ident), trials(generics));
    quote! {
        struct #name<#(#unbounded),*>(#(::core::marker::PhantomData<#types>),*);

        impl #parameters #private::Holder for #name #arguments #clause {
            const HOLDS: #private::HeldTypes = #holds;
        }

        #private::HeldTypes::Nothing #(.or(<#private::Probe<#name<#trials>>>::HOLDS))*
    }
}

/// Lists of generic arguments: each mix of `f32` and `u32` for the first three types.
fn trials(generics: &Generics) -> Vec<TokenStream> {
    let mixed = generics.type_params().count().min(3);
    let trial = |mix: usize| {
        let mut types = 0;
        let arguments = generics.params.iter().map(|parameter| match parameter {
            GenericParam::Const(constant) => spelling::some_literal(&constant.ty),
            _ => {
                types += 1;
                let is_integer = mix >> (types.min(mixed) - 1) & 1 == 1;
                let number = if is_integer { quote!(u32) } else { quote!(f32) };
                Some(quote!(::core::primitive::#number))
            }
        });
        let arguments: Vec<_> = arguments.collect::<Option<_>>()?;
        Some(quote!(#(#arguments),*))
    };
    (0..1 << mixed).filter_map(trial).collect()
}

/// Adds the types in some layers that may be derived ones, and says whether any lies behind a pointer.
fn find_leaves<'a>(ty: &'a Type, leaves: &mut Vec<&'a Type>) -> bool {
    let (layer, before) = (Layer::of(ty), leaves.len());
    if matches!(layer, Layer::Leaf) && spelling::may_be_derived(ty) {
        leaves.push(ty);
    }
    let inside = layer.inside().iter();
    inside.fold(false, |any, inner| any | find_leaves(inner, leaves))
        || leaves.len() > before
            && matches!(layer, Layer::Buffer(_) | Layer::Box(_) | Layer::Map(_))
}
