//! The input, reduced to what expansion needs, with every misuse refused.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DataEnum, DeriveInput, Error, Expr, Ident, Member, Path, Result, Type};

use crate::attr::{self, OnField, Repr, Role};
use crate::spelling;

pub const RECURSIVE_TYPE: &str = "a recursive type cannot be mirrored: keep all the nodes in one `Vec`, and refer to them by index";

pub struct Input<'a> {
    pub syntax: &'a DeriveInput,
    pub krate: Path,
    pub repr: Repr,
    pub body: Body<'a>,
    names: Vec<(Ident, Ident)>,
}

pub enum Body<'a> {
    Struct(Fields<'a>),
    /// A fieldless enum that is stored as this integer.
    Number(Ident, Vec<&'a Ident>),
    /// Any other enum.
    Variants(Vec<Variant<'a>>),
}

pub struct Fields<'a> {
    pub is_tuple: bool,
    pub all: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub syntax: &'a syn::Field,
    pub member: Member,
    /// With `Self` spelt out, since in a twin that would mean the twin.
    pub ty: Type,
    pub attributes: OnField,
}

pub struct Variant<'a> {
    pub name: &'a Ident,
    pub fields: Fields<'a>,
    pub discriminant: Option<&'a Expr>,
}

impl<'a> Input<'a> {
    pub fn parse(syntax: &'a DeriveInput) -> Result<Self> {
        let attr::OnType { krate, names } = attr::on_type(&syntax.attrs)?;
        if let Some(lifetime) = syntax.generics.lifetimes().next() {
            return Err(Error::new_spanned(
                lifetime,
                "a mirrored type cannot borrow: let it own its data, in a `Vec` for instance",
            ));
        }
        let repr = attr::repr(&syntax.attrs)?;
        let body = match &syntax.data {
            Data::Struct(data) => Body::Struct(parse_fields(syntax, &data.fields)?),
            Data::Enum(data) => parse_enum(syntax, data, &repr)?,
            Data::Union(data) => {
                return Err(Error::new_spanned(
                    data.union_token,
                    "a union cannot be mirrored: use an enum or a struct, or implement `bytemuck::Pod`",
                ));
            }
        };
        let is_generated = |key: &Ident| match body {
            Body::Struct(_) => true,
            Body::Number(..) => false,
            Body::Variants(_) => key != "view_mut",
        };
        if let Some((key, _)) = names.iter().find(|(key, _)| !is_generated(key)) {
            let message = "no such type is generated for this enum: remove the name";
            return Err(Error::new_spanned(key, message));
        }
        Ok(Self {
            syntax,
            krate,
            repr,
            body,
            names,
        })
    }

    /// The library's hidden module.
    pub fn private(&self) -> TokenStream {
        let krate = &self.krate;
        quote!(#krate::__private)
    }

    /// The type of an enum's tag on the device, and an expression for each variant's.
    pub fn tags(&self, variants: &[Variant]) -> (Ident, Vec<TokenStream>) {
        let repr = (self.repr.integer.clone()).unwrap_or_else(|| format_ident!("u32"));
        let (mut base, mut tags) = ((quote!(0), 0), Vec::new());
        for (index, variant) in variants.iter().enumerate() {
            if let Some(number) = variant.discriminant {
                base = (quote!(#number), index);
            }
            let (number, step) = (&base.0, index - base.1);
            tags.push(quote!(<#repr>::wrapping_add(#number, #step as #repr)));
        }
        (repr, tags)
    }

    /// The name of a generated type: the one chosen under `key`, or else the input's with a suffix.
    pub fn name_of(&self, key: &str, suffix: &str) -> Ident {
        match self.names.iter().find(|(known, _)| known == key) {
            Some((_, chosen)) => chosen.clone(),
            None => format_ident!("{}{suffix}", self.syntax.ident),
        }
    }

    /// A name for something that must lie beside the input, and that users never write.
    pub fn hidden_name(&self, what: impl quote::IdentFragment) -> Ident {
        format_ident!("__{}_{}", self.syntax.ident, what)
    }
}

impl Fields<'_> {
    pub fn mirrored(&self) -> impl Iterator<Item = &Field<'_>> {
        self.all.iter().filter(|field| !field.is_skipped())
    }
}

impl Field<'_> {
    pub fn is_skipped(&self) -> bool {
        self.attributes.role == Role::Skipped
    }

    /// For messages and the header.
    pub fn name(&self) -> String {
        quote::ToTokens::to_token_stream(&self.member).to_string()
    }

    pub fn docs(&self) -> impl Iterator<Item = &syn::Attribute> {
        let attrs = self.syntax.attrs.iter();
        attrs.filter(|attr| attr.path().is_ident("doc"))
    }
}

fn parse_fields<'a>(input: &DeriveInput, syntax: &'a syn::Fields) -> Result<Fields<'a>> {
    let all = syntax.iter().zip(syntax.members()).map(|(syntax, member)| {
        let attributes = attr::on_field(&syntax.attrs)?;
        let is_itself = |ty: &Type| spelling::is_named(ty, &input.ident);
        if attributes.role != Role::Skipped
            && let Some(itself) = spelling::find(&syntax.ty, &is_itself)
        {
            return Err(Error::new_spanned(itself, RECURSIVE_TYPE));
        }
        Ok(Field {
            syntax,
            member,
            ty: spelling::without_self(&syntax.ty, input)?,
            attributes,
        })
    });
    Ok(Fields {
        is_tuple: matches!(syntax, syn::Fields::Unnamed(_)),
        all: all.collect::<Result<_>>()?,
    })
}

fn parse_enum<'a>(input: &DeriveInput, data: &'a DataEnum, repr: &Repr) -> Result<Body<'a>> {
    if let Some(align) = &repr.align {
        return Err(Error::new_spanned(
            align,
            "a mirrored enum cannot be over-aligned: align a struct that holds it",
        ));
    }
    if data.variants.is_empty() {
        let message = "an enum without variants has no value to mirror: give it one";
        return Err(Error::new_spanned(&input.ident, message));
    }
    let mut variants = Vec::new();
    for variant in &data.variants {
        attr::check_variant(variant)?;
        let discriminant = variant.discriminant.as_ref().map(|(_, value)| value);
        if let (Some(value), None) = (discriminant, &repr.integer) {
            let message = "a numbered enum needs a size that a kernel can rely on: add `#[repr(u32)]` or another integer";
            return Err(Error::new_spanned(value, message));
        }
        variants.push(Variant {
            name: &variant.ident,
            fields: parse_fields(input, &variant.fields)?,
            discriminant,
        });
    }
    let is_unit = |variant: &syn::Variant| matches!(variant.fields, syn::Fields::Unit);
    Ok(match &repr.integer {
        Some(integer) if data.variants.iter().all(is_unit) && input.generics.params.is_empty() => {
            let names = variants.iter().map(|variant| variant.name);
            Body::Number(integer.clone(), names.collect())
        }
        _ => Body::Variants(variants),
    })
}
