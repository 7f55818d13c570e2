//! A schema, flattened into the slots and buffers of a mirror.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use super::{HEADER, Ranges, Scope};
use crate::schema::{Form, Holds, Kind, Layout, Linear, MIN_ALIGN, Role, Schema};
use crate::sync::lock;
use crate::{Error, Result};

/// What all the mirrors of one type have in common. Slots and buffers are in the order in which every
/// walk of a value meets them.
pub(super) struct Plan {
    /// The mirrored type, for a profiler.
    pub type_name: &'static str,
    pub slots: Vec<Slot>,
    /// Of the header, and then of each buffer, with the levels of a nest right after its top.
    pub layouts: Vec<Layout>,
    /// Where the buffers lie in the arena until two are swapped.
    pub arena_order: Vec<usize>,
    /// The bytes of the header that are values, and those that are descriptors. The rest is zero.
    pub value_bytes: Ranges,
    pub descriptor_bytes: Ranges,
    /// Whether any buffer's elements hold buffers, and whether any buffer lacks a pinned twin.
    pub has_nests: bool,
    pub has_unpinned: bool,
    /// The type and the first slot of each struct in the header.
    pub structs: Vec<(TypeId, usize)>,
}

/// A value or a descriptor in the header.
pub(super) struct Slot {
    pub name: String,
    pub bytes: Range<usize>,
    pub is_value: bool,
    /// The buffer that it describes, or for a value the next one.
    pub buffer: usize,
}

impl Plan {
    /// Each is made once, and kept for as long as the process lives.
    pub fn of(schema: &'static Schema, pitch_align: usize) -> Result<&'static Self> {
        static PLANS: Mutex<BTreeMap<(TypeId, usize), &Plan>> = Mutex::new(BTreeMap::new());
        let (mut plans, key) = (lock(&PLANS), ((schema.id)(), pitch_align));
        if let Some(plan) = plans.get(&key) {
            return Ok(plan);
        }
        let plan = Box::leak(Box::new(Planner::run(schema, pitch_align)?));
        Ok(plans.entry(key).or_insert(plan))
    }

    /// The buffers of a scope, without the header.
    #[inline]
    pub fn buffers_of(&self, scope: Scope) -> Range<usize> {
        let first = |slot| {
            self.slots
                .get(slot)
                .map_or(self.layouts.len(), |slot: &Slot| slot.buffer)
        };
        first(scope.start)..first(scope.end)
    }

    /// The bytes of the header that a scope takes.
    #[inline]
    pub fn header_of(&self, scope: Scope) -> Range<usize> {
        match self.slots.get(scope.start..scope.end) {
            Some([first, .., last]) => first.bytes.start..last.bytes.end,
            Some([only]) => only.bytes.clone(),
            Some([]) => 0..0,
            None => 0..self.layouts[HEADER].element_bytes,
        }
    }

    /// The name of the value that holds this byte of the header.
    pub fn name_at(&self, offset: usize) -> &str {
        let slot = self.slots.iter().find(|slot| slot.bytes.contains(&offset));
        slot.map_or(&self.layouts[HEADER].name, |slot| &slot.name)
    }

    /// The name of a scope's first slot.
    pub fn name_of(&self, scope: Scope) -> &str {
        let slot = self.slots.get(scope.start).filter(|_| !scope.is_whole());
        slot.map_or(&self.layouts[HEADER].name, |slot| &slot.name)
    }
}

struct Planner {
    plan: Plan,
    path: String,
    pitch_align: usize,
}

/// Where the planner is.
#[derive(Clone, Copy, Default)]
struct Position {
    offset: usize,
    /// Among the elements of a nest: its top, and the buffer that holds them.
    within: Option<(usize, usize)>,
    declared: Option<&'static Schema>,
}

impl Position {
    fn plus(self, bytes: usize) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self
        }
    }
}

impl Planner {
    fn run(schema: &'static Schema, pitch_align: usize) -> Result<Plan> {
        let plan = Plan {
            type_name: (schema.name)(),
            slots: Vec::new(),
            layouts: Vec::new(),
            arena_order: Vec::new(),
            value_bytes: Ranges::default(),
            descriptor_bytes: Ranges::default(),
            has_nests: false,
            has_unpinned: false,
            structs: Vec::new(),
        };
        let mut planner = Self {
            plan,
            path: String::new(),
            pitch_align,
        };
        let header = Layout {
            holds: Holds::Values,
            checked: false,
            levels: 0,
            ..planner.layout(&Linear, schema, None)
        };
        planner.plan.layouts.push(header);
        planner.add(schema, Position::default())?;
        let mut plan = planner.plan;
        plan.has_nests = plan.layouts.iter().any(|layout| layout.parent.is_some());
        plan.has_unpinned = plan.layouts.iter().any(|layout| !layout.role.is_pinned());
        plan.arena_order.extend(0..plan.layouts.len());
        plan.arena_order[1..].sort_by_key(|&index| plan.layouts[index].role);
        Ok(plan)
    }

    fn add(&mut self, schema: &'static Schema, at: Position) -> Result<()> {
        match schema.form {
            _ if schema.is_value => self.slot(at, schema.size, true),
            Form::Pod | Form::Enum { .. } => unreachable!("these are values"),
            Form::Array(element, len) => {
                for index in 0..len {
                    self.field(&index.to_string(), element, at.plus(index * element.size))?;
                }
            }
            Form::Struct(_) => {
                let first = self.plan.slots.len();
                self.plan
                    .structs
                    .extend(at.within.is_none().then(|| ((schema.id)(), first)));
                self.members(schema, at)?;
            }
            Form::Map(_) => {
                let keys = self.plan.layouts.len();
                self.members(schema, at)?;
                // The two must keep one length.
                self.plan.layouts[keys..]
                    .iter_mut()
                    .for_each(|layout| layout.swappable = None);
            }
            Form::Tagged { repr, variants, .. } => {
                self.slot(at, repr.size, true);
                for variant in variants {
                    self.field(variant.name, variant.fields, at.plus(variant.offset))?;
                }
            }
            Form::Option(value) => {
                self.slot(at, 1, true);
                self.add(value, at.plus(value.align))?;
            }
            Form::Buffer(kind, _, element) => self.buffer(schema, kind, element, at)?,
            Form::Role(role, inner) => {
                let first = self.plan.layouts.len();
                self.add(inner, at)?;
                self.give_role(role, first)?;
                // An `Option` around the buffer has renamed this schema, and not the inner one.
                if let (Form::Buffer(..), None) = (inner.form, at.within) {
                    self.plan.layouts[first].swappable = Some(schema.identity());
                }
            }
        }
        Ok(())
    }

    fn members(&mut self, schema: &Schema, at: Position) -> Result<()> {
        schema.members().try_for_each(|(member, offset)| {
            let declared = member.declared.or(at.declared);
            self.field(
                member.name,
                member.schema,
                Position {
                    declared,
                    ..at.plus(offset)
                },
            )
        })
    }

    fn field(&mut self, name: &str, schema: &'static Schema, at: Position) -> Result<()> {
        let outer = self.path.len();
        self.path.extend([if outer == 0 { "" } else { "." }, name]);
        self.add(schema, at)?;
        self.path.truncate(outer);
        Ok(())
    }

    /// Adds a value or a descriptor. One in an element needs no record.
    fn slot(&mut self, at: Position, size: usize, is_value: bool) {
        if at.within.is_some() {
            return;
        }
        let (name, bytes, plan) = (self.name(), at.offset..at.offset + size, &mut self.plan);
        // Views rely on every slot having bytes of the header to itself.
        let is_free = plan
            .slots
            .last()
            .is_none_or(|last| last.bytes.end <= bytes.start);
        assert!(
            is_free && bytes.end <= plan.layouts[HEADER].element_bytes,
            "{name} does not lie where its twin has it"
        );
        match is_value {
            true => plan.value_bytes.add(bytes.clone()),
            false => plan.descriptor_bytes.add(bytes.clone()),
        }
        plan.slots.push(Slot {
            name,
            bytes,
            is_value,
            buffer: plan.layouts.len(),
        });
    }

    fn buffer(
        &mut self,
        schema: &'static Schema,
        kind: &'static dyn Kind,
        element: &'static Schema,
        at: Position,
    ) -> Result<()> {
        self.slot(at, schema.size, false);
        let (index, outer) = (self.plan.layouts.len(), self.path.len());
        let layout = Layout {
            slot: self.plan.slots.len() - 1,
            checked: schema.counts.checked,
            descriptor: at.offset..at.offset + schema.size,
            parent: at.within.map(|(top, holder)| holder - top),
            swappable: Some(schema.identity()).filter(|_| at.within.is_none()),
            ..self.layout(kind, element, at.declared)
        };
        self.plan.layouts.push(layout);
        if element.counts.buffers > 0 {
            self.path.push_str("[..]");
            let within = Some((at.within.map_or(index, |(top, _)| top), index));
            self.add(
                element,
                Position {
                    offset: 0,
                    within,
                    ..at
                },
            )?;
            self.path.truncate(outer);
        }
        Ok(())
    }

    /// Gives a role to the buffers from `first` on, apart from those that have one.
    fn give_role(&mut self, role: Role, first: usize) -> Result<()> {
        let (mut any, mut problem) = (false, None);
        for layout in &mut self.plan.layouts[first..] {
            if layout.role == Role::Ordinary {
                layout.role = role;
            }
            any |= layout.role == role;
            // The host writes a nest's descriptors, from pinned memory.
            if let (Role::Resident, Holds::Descriptors | Holds::Both)
            | (Role::Output, Holds::Both) = (role, layout.holds)
            {
                problem = Some("holds buffers in its elements, so it cannot be");
            }
        }
        match problem.or((!any).then_some("has no buffer that could be")) {
            Some(problem) => {
                let (name, role) = (self.name(), role.noun());
                Err(Error::invalid_argument(format!(
                    "{name} {problem} {role}: remove the attribute"
                )))
            }
            None => Ok(()),
        }
    }

    /// The layout of a buffer that has no place yet.
    fn layout(
        &self,
        kind: &'static dyn Kind,
        element: &Schema,
        declared: Option<&'static Schema>,
    ) -> Layout {
        let holds = match (element.counts.values, element.counts.buffers) {
            (_, 0) => Holds::Values,
            (0, _) => Holds::Descriptors,
            _ => Holds::Both,
        };
        let columns = element.members().filter(|_| kind.template().is_none());
        let pitch_align = if kind.axes() > 1 { self.pitch_align } else { 1 };
        let is_header = self.plan.layouts.is_empty();
        Layout {
            name: self.name(),
            slot: 0,
            kind,
            is_linear: kind.is_linear(),
            role: if holds == Holds::Descriptors && !is_header {
                Role::Input
            } else {
                Role::Ordinary
            },
            align: element.align.max(MIN_ALIGN).max(pitch_align),
            element_bytes: element.size,
            holds,
            checked: element.counts.checked,
            numbers: element.numbers(declared),
            columns: columns
                .map(|(it, _)| (it.schema.size, it.schema.numbers(it.declared)))
                .collect(),
            descriptor: 0..0,
            parent: None,
            levels: element.counts.levels,
            swappable: None,
        }
    }

    fn name(&self) -> String {
        if self.path.is_empty() {
            "the value".into()
        } else {
            format!("field `{}`", self.path)
        }
    }
}
