//! Spelling the C++ type of a schema.

use std::any::TypeId;

use super::names::{Spelling, flatten, primitive};
use super::native;
use crate::schema::{Form, Schema, TextByte};

/// Writes each declaration once, after those that it uses.
pub(super) struct Writer {
    /// All the types that will be spelt. A `Pod` type that is only bytes in one may be declared in another.
    roots: Vec<&'static Schema>,
    /// The Rust and C++ names of what has been declared.
    pub declared: Vec<(String, String)>,
    /// The includes that have been written.
    included: Vec<&'static str>,
    native_types: bool,
    pub taken: Vec<String>,
    pub out: String,
}

impl Writer {
    pub fn new(roots: impl IntoIterator<Item = &'static Schema>, native_types: bool) -> Self {
        Self {
            roots: roots.into_iter().collect(),
            declared: Vec::new(),
            included: Vec::new(),
            native_types,
            taken: Vec::new(),
            out: String::new(),
        }
    }

    /// Spells a type, after declaring it if that is needed. Kernels cannot write the buffers of an
    /// `input`, but a struct keeps its one declaration.
    pub fn spell(&mut self, schema: &'static Schema, input: bool) -> Spelling {
        let Schema { size, align, .. } = *schema;
        let base = match schema.form {
            // C++ has no empty types. Such fields are left out, so this is an element of a buffer.
            _ if size == 0 => "unsigned char".to_owned(),
            Form::Pod => return self.spell_bytes(schema),
            Form::Role(role, inner) => return self.spell(inner, input || role.is_read_only()),
            Form::Enum { repr, variants: [] } => return self.spell(repr, false),
            Form::Array(element, len) => {
                let (base, suffix) = self.spell(element, input);
                return (base, format!("[{len}]{suffix}"));
            }
            Form::Buffer(kind, _, element) => match kind.template() {
                Some(template) => format!(
                    "cumirror::{template}<{}>",
                    self.spell_element(element, input)
                ),
                None => self.declare_columns(schema, element, input),
            },
            Form::Map([keys, values]) => {
                let (keys, values) = (
                    self.spell_element(elements_of(keys.schema), false),
                    self.spell_element(elements_of(values.schema), input),
                );
                format!("cumirror::Map<{keys}, {values}>")
            }
            // With nothing to hold, it is the tag alone.
            Form::Option(value) if value.size == 0 && size == 1 => "bool".to_owned(),
            Form::Option(value) if value.size == 0 => format!("cumirror::Opaque<{size}, {align}>"),
            Form::Option(value) => {
                format!("cumirror::Option<{}>", self.spell_element(value, false))
            }
            Form::Struct(_) | Form::Enum { .. } | Form::Tagged { .. } => self.declare(schema),
        };
        (base, String::new())
    }

    /// Spells a template's argument.
    pub fn spell_element(&mut self, element: &'static Schema, input: bool) -> String {
        let (base, suffix) = self.spell(element, input);
        format!("{}{base}{suffix}", if input { "const " } else { "" })
    }

    /// Spells a type of which the schema knows only the name and the layout.
    fn spell_bytes(&mut self, schema: &'static Schema) -> Spelling {
        let (name, Schema { size, align, .. }) = ((schema.name)(), *schema);
        if (schema.id)() == TypeId::of::<TextByte>() {
            ("char".to_owned(), String::new())
        } else if let Some((base, suffix)) = primitive(name) {
            (base.to_owned(), suffix)
        } else if let Some(native) = native::find(name, size, align).filter(|_| self.native_types) {
            if let Some(include) = native
                .include
                .filter(|include| !self.included.contains(include))
            {
                self.included.push(include);
                self.out += &format!("\n{include}\n");
            }
            native.spelling
        } else if let Some(declaration) = self
            .roots
            .iter()
            .find_map(|root| root.declaration_of(schema))
        {
            self.spell(declaration, false)
        } else {
            (
                format!("cumirror::Opaque<{size}, {align}> /* {} */", flatten(name)),
                String::new(),
            )
        }
    }
}

fn elements_of(buffer: &'static Schema) -> &'static Schema {
    match buffer.form {
        Form::Role(_, inner) => elements_of(inner),
        Form::Buffer(.., element) => element,
        _ => unreachable!("a map is made of buffers"),
    }
}
