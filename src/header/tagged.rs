//! Enums with data, as a tag and a member for each variant that has any.

use std::fmt;

use super::names::identifier;
use super::render::{Lines, Writer, padding};
use super::{CField, CType};

/// One variant of an enum with data.
#[derive(Clone, Debug)]
pub struct CVariant {
    /// Its name in Rust.
    pub name: &'static str,
    /// Its tag.
    pub number: i128,
    /// Where its fields begin in the enum.
    pub offset: usize,
    /// The size of its fields, taken as a struct.
    pub size: usize,
    /// Their alignment.
    pub align: usize,
    /// Their offsets count from `offset`.
    pub fields: Vec<CField>,
}

impl CVariant {
    /// A variant whose fields make a `D`.
    pub fn new<D>(name: &'static str, number: i128, offset: usize, fields: Vec<CField>) -> Self {
        Self {
            name,
            number,
            offset,
            size: size_of::<D>(),
            align: align_of::<D>(),
            fields,
        }
    }
}

impl CType {
    /// The enum `T`, whose device twin is `D` and whose tag is an `R`.
    pub fn of_tagged<T, D, R>(overlaid: bool, variants: impl Into<Vec<CVariant>>) -> Self {
        Self::Tagged {
            rust_name: std::any::type_name::<T>(),
            size: size_of::<D>(),
            align: align_of::<D>(),
            repr: Box::new(Self::foreign::<R>()),
            overlaid,
            variants: variants.into(),
        }
    }
}

impl Writer<'_, '_, '_> {
    /// With `overlaid`, the variants share a union.
    pub(super) fn tagged_lines(
        &mut self,
        name: &str,
        align: usize,
        (repr, overlaid, variants): (&CType, bool, &[CVariant]),
        checks: &mut Vec<String>,
    ) -> Lines {
        let mut lines = Vec::new();
        let with_data = variants.iter().filter(|variant| variant.size > 0);
        let payloads = with_data.map(|variant| {
            let own = format!("{name}_{}", variant.name.trim_start_matches("r#"));
            let own = identifier(&own, &mut self.taken);
            checks.push(format!("sizeof({own}) == {}", variant.size));
            lines.extend(self.struct_lines(&own, variant.align, &variant.fields, checks)?);
            Ok((variant, own))
        });
        let payloads = payloads.collect::<Result<Vec<_>, fmt::Error>>()?;

        lines.push(format!("struct alignas({align}) {name} {{"));
        let numbers: Vec<_> = variants.iter().map(|it| (it.name, it.number)).collect();
        let tags = self.enum_lines("Tag", repr, &numbers)?;
        lines.extend(tags.iter().map(|line| format!("    {line}")));
        lines.push("    Tag tag;".into());
        let union = overlaid && !payloads.is_empty();
        // A variant may share its name with a type elsewhere, but not with one that is used here.
        let mut taken = vec![name.to_owned(), "Tag".into(), "tag".into()];
        taken.extend(payloads.iter().map(|(_, own)| own.clone()));
        let mut end = repr.size_and_align().0;
        // In Rust the variants begin where the most aligned of them could, even an empty one.
        if let Some((variant, _)) = payloads
            .iter()
            .max_by_key(|(it, _)| it.align)
            .filter(|_| union)
        {
            lines.extend(padding(end, variant.offset, variant.align, &mut taken));
            lines.push("    union {".into());
        }
        for (variant, own) in &payloads {
            if !union {
                lines.extend(padding(end, variant.offset, variant.align, &mut taken));
                end = variant.offset + variant.size;
            }
            let member = identifier(variant.name, &mut taken);
            let indent = if union { 8 } else { 4 };
            lines.push(format!("{:indent$}{own} {member};", ""));
            checks.push(format!("offsetof({name}, {member}) == {}", variant.offset));
        }
        lines.extend(union.then(|| "    };".into()));
        lines.push("};".into());
        Ok(lines)
    }
}
