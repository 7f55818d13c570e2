//! Declaring structs and enums, with assertions of their layouts.

use super::names::{Spelling, flatten, identifier};
use super::spell::Writer;
use crate::schema::{Form, Schema, Variant};

/// A declaration that is being written.
#[derive(Default)]
struct Declaration {
    lines: Vec<String>,
    checks: Vec<String>,
}

/// A member of a struct, as C++ has it.
struct Member {
    name: &'static str,
    spelling: Spelling,
    offset: usize,
    size: usize,
    align: usize,
}

impl Writer {
    /// The C++ name of a struct or an enum, which is declared at its first use.
    pub(super) fn declare(&mut self, schema: &'static Schema) -> String {
        self.declare_once(
            (schema.name)(),
            schema,
            |this, name, declaration| match schema.form {
                Form::Enum { repr, variants } => {
                    declaration.lines = this.enum_lines(name, repr, variants)
                }
                Form::Tagged {
                    repr,
                    overlaid,
                    variants,
                } => this.add_tagged(name, schema.align, (repr, overlaid, variants), declaration),
                _ => {
                    let members = this.members(schema);
                    this.add_struct_with_alias(name, schema.align, members, declaration);
                }
            },
        )
    }

    /// The same for a struct with a buffer for each field of `element`, and their length.
    pub(super) fn declare_columns(
        &mut self,
        schema: &Schema,
        element: &'static Schema,
        input: bool,
    ) -> String {
        let rust_name = format!("{}Columns<{element:?}>", if input { "Input" } else { "" });
        self.declare_once(&rust_name, schema, |this, name, declaration| {
            let mut members = Vec::new();
            let mut add = |name, base, size| {
                let offset = members
                    .last()
                    .map_or(0, |last: &Member| last.offset + last.size);
                members.push(Member {
                    name,
                    spelling: (base, String::new()),
                    offset,
                    size,
                    align: schema.align,
                });
            };
            for (column, _) in element.members() {
                add(
                    column.name,
                    format!(
                        "cumirror::Buffer<{}>",
                        this.spell_element(column.schema, input)
                    ),
                    size_of::<[u64; 2]>(),
                );
            }
            add("len", "unsigned long long".into(), size_of::<u64>());
            this.add_struct_with_alias(name, schema.align, members, declaration);
        })
    }

    fn declare_once(
        &mut self,
        rust_name: &str,
        schema: &Schema,
        write: impl FnOnce(&mut Self, &str, &mut Declaration),
    ) -> String {
        if let Some((_, name)) = self.declared.iter().find(|(known, _)| known == rust_name) {
            return name.clone();
        }
        let name = identifier(&flatten(rust_name), &mut self.taken);
        self.declared.push((rust_name.to_owned(), name.clone()));
        let checks = vec![
            format!("sizeof({name}) == {}", schema.size),
            format!("alignof({name}) == {}", schema.align),
        ];
        let mut declaration = Declaration {
            checks,
            ..Declaration::default()
        };
        write(self, &name, &mut declaration);
        // The guard lets two headers share a type; the checks lie outside it, in case they differ.
        self.out += &format!(
            "\n#ifndef CUMIRROR_TYPE_{name}\n#define CUMIRROR_TYPE_{name}\n{}\n#endif\n",
            declaration.lines.join("\n")
        );
        for check in declaration.checks {
            self.out +=
                &format!("static_assert({check}, \"{name} differs from its Rust type\");\n");
        }
        name
    }

    /// The members of a struct, but for those of size zero.
    fn members(&mut self, schema: &Schema) -> Vec<Member> {
        let sized = schema
            .members()
            .filter(|(member, _)| member.schema.size > 0);
        let spell = |(member, offset): (&crate::schema::Member, usize)| {
            let Schema { size, align, .. } = *member.schema;
            Member {
                name: member.name,
                spelling: self.spell(member.schema, false),
                offset,
                size,
                align,
            }
        };
        sized.map(spell).collect()
    }

    fn add_struct_with_alias(
        &mut self,
        name: &str,
        align: usize,
        members: Vec<Member>,
        declaration: &mut Declaration,
    ) {
        self.add_struct(name, align, members, declaration);
        let alias = identifier(&format!("{name}Device"), &mut self.taken);
        declaration.lines.push(format!("using {alias} = {name};"));
    }

    fn add_struct(
        &self,
        name: &str,
        align: usize,
        members: Vec<Member>,
        Declaration { lines, checks }: &mut Declaration,
    ) {
        lines.push(format!("struct alignas({align}) {name} {{"));
        // A member may not share the name of a type that the struct uses.
        let (mut taken, mut end) = (self.taken.clone(), 0);
        for Member {
            name: own,
            spelling: (base, suffix),
            offset,
            size,
            align,
        } in members
        {
            lines.extend(padding(end, offset, align, &mut taken));
            let member = identifier(own, &mut taken);
            lines.push(format!("    {base} {member}{suffix};"));
            checks.push(format!("offsetof({name}, {member}) == {offset}"));
            end = offset + size;
        }
        lines.push("};".into());
    }

    fn enum_lines(
        &mut self,
        name: &str,
        repr: &'static Schema,
        variants: &[(&str, i128)],
    ) -> Vec<String> {
        let (mut lines, mut taken) = (
            vec![format!(
                "enum class {name} : {} {{",
                self.spell(repr, false).0
            )],
            Vec::new(),
        );
        for &(variant, number) in variants {
            let literal = match number {
                _ if number > i64::MAX.into() => format!("{number}ULL"),
                _ if number == i64::MIN.into() => format!("{} - 1", number + 1),
                _ => number.to_string(),
            };
            lines.push(format!(
                "    {} = {literal},",
                identifier(variant, &mut taken)
            ));
        }
        lines.push("};".into());
        lines
    }

    /// An enum with data: a tag, and a member for each variant that has any. With `overlaid`, those share a union.
    fn add_tagged(
        &mut self,
        name: &str,
        align: usize,
        (repr, overlaid, variants): (&'static Schema, bool, &[Variant]),
        declaration: &mut Declaration,
    ) {
        let mut payloads = Vec::new();
        for variant in variants.iter().filter(|variant| variant.fields.size > 0) {
            let own = identifier(
                &format!("{name}_{}", variant.name.trim_start_matches("r#")),
                &mut self.taken,
            );
            declaration
                .checks
                .push(format!("sizeof({own}) == {}", variant.fields.size));
            let members = self.members(variant.fields);
            self.add_struct(&own, variant.fields.align, members, declaration);
            payloads.push((variant, own));
        }

        let Declaration { lines, checks } = declaration;
        lines.push(format!("struct alignas({align}) {name} {{"));
        let numbers: Vec<_> = variants.iter().map(|it| (it.name, it.tag)).collect();
        lines.extend(
            self.enum_lines("Tag", repr, &numbers)
                .iter()
                .map(|line| format!("    {line}")),
        );
        lines.push("    Tag tag;".into());
        let union = overlaid && !payloads.is_empty();
        // A variant may share its name with a type elsewhere, but not with one that is used here.
        let mut taken = vec![name.to_owned(), "Tag".into(), "tag".into()];
        taken.extend(payloads.iter().map(|(_, own)| own.clone()));
        let mut end = repr.size;
        // In Rust the variants begin where the most aligned of them could, even an empty one.
        if let Some((variant, _)) = payloads
            .iter()
            .max_by_key(|(it, _)| it.fields.align)
            .filter(|_| union)
        {
            lines.extend(padding(
                end,
                variant.offset,
                variant.fields.align,
                &mut taken,
            ));
            lines.push("    union {".into());
        }
        for (variant, own) in &payloads {
            if !union {
                lines.extend(padding(
                    end,
                    variant.offset,
                    variant.fields.align,
                    &mut taken,
                ));
                end = variant.offset + variant.fields.size;
            }
            let member = identifier(variant.name, &mut taken);
            let indent = if union { 8 } else { 4 };
            lines.push(format!("{:indent$}{own} {member};", ""));
            checks.push(format!("offsetof({name}, {member}) == {}", variant.offset));
        }
        lines.extend(union.then(|| "    };".into()));
        lines.push("};".into());
    }
}

/// The member that fills `end..offset`, unless C++ leaves that gap by itself before one of this alignment.
fn padding(end: usize, offset: usize, align: usize, taken: &mut Vec<String>) -> Option<String> {
    (end.next_multiple_of(align) != offset).then(|| {
        format!(
            "    unsigned char {}[{}];",
            identifier("cumirror_padding", taken),
            offset - end
        )
    })
}
