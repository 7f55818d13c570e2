//! What a `Mirrored<Lab>` should do, element by element and with no streams at all.

use std::ops::Range;

use super::types::{Bench, Lab};

/// The fields of a bench, with a number for each column. Those of the right one follow the left's.
pub const PLAIN: usize = 0;
pub const LIGHTS: usize = 1;
pub const PIXELS: usize = 2;
pub const TABLE: usize = 3;
pub const MASS: usize = 4;
pub const ALIVE: usize = 5;
pub const CHARGE: usize = 6;
pub const HITS: usize = 7;
pub const DENSITY: usize = 8;
pub const KINDS: usize = 9;

/// A checksum of all the fields, as the kernel `weigh` finds it.
pub fn weight(fields: impl Iterator<Item = Vec<u32>>) -> u64 {
    let terms = fields.zip(1u64..).flat_map(|(values, field)| {
        let term = move |(value, index): (u32, u64)| {
            (u64::from(value) + 1).wrapping_mul(index * 32 + field)
        };
        values.into_iter().zip(0..).map(term)
    });
    terms.fold(0, u64::wrapping_add)
}

/// The library should refuse the operation as a conflict.
pub struct Conflict;
pub type Outcome = Result<(), Conflict>;

#[derive(Clone, Copy)]
struct Cell {
    /// `None` after a copy between mirrors, which leaves the host's element unspecified.
    host: Option<u32>,
    unsent: bool,
    unfetched: bool,
}

/// An `Append` is one cell, its count. Its elements travel with that.
#[derive(Clone, Default)]
pub struct Field {
    kind: usize,
    cells: Vec<Cell>,
    device: Vec<u32>,
    /// On the host and on the device.
    size: [[usize; 3]; 2],
    pushed: [Vec<u32>; 2],
}

impl Field {
    pub fn size(&self) -> [usize; 3] {
        self.size[0]
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn is_known(&self) -> bool {
        self.cells.iter().all(|cell| cell.host.is_some())
    }

    /// An output takes only the number of `values`, and an `Append` only its capacity.
    pub fn replace(&mut self, size: [usize; 3], values: &[u32]) {
        let values = if self.kind == HITS { &[0] } else { values };
        let cell = |&value| Cell {
            host: Some(if self.kind == PIXELS { 0 } else { value }),
            unsent: true,
            unfetched: false,
        };
        (self.cells, self.size[0]) = (values.iter().map(cell).collect(), size);
        self.pushed[0].clear();
    }

    pub fn edit(&mut self, range: Range<usize>, value: u32) {
        self.cells[range]
            .iter_mut()
            .for_each(|cell| (cell.host, cell.unsent) = (Some(value), true));
    }

    /// How many of the host's elements the device has in the same places.
    fn shared_len(&self) -> usize {
        match self.kind {
            _ if self.size[0] == self.size[1] => self.cells.len(),
            PLAIN..=TABLE => self.cells.len().min(self.device.len()),
            _ => 0,
        }
    }

    fn send(&mut self, index: usize) {
        self.device[index] = self.cells[index]
            .host
            .expect("the test sends only known values");
        self.cells[index].unsent = false;
        self.pushed[1].clear();
    }

    fn fetch(&mut self, index: usize) {
        self.cells[index] = Cell {
            host: Some(self.device[index]),
            unsent: false,
            unfetched: false,
        };
        self.pushed[0] = self.pushed[1].clone();
    }

    /// What `stir` does to a field that it is told to change.
    pub fn stir(&mut self, amount: u32) {
        let (step, mask) = match self.kind {
            LIGHTS | TABLE => return,
            ALIVE => (amount, 1),
            CHARGE => (amount, 0xffff),
            HITS => (amount % 50, !0),
            _ => (amount, !0),
        };
        self.device
            .iter_mut()
            .for_each(|value| *value = value.wrapping_add(step) & mask);
        if self.kind == HITS {
            self.pushed[1].resize(self.size[1][0].min(self.device[0] as usize), amount);
        }
    }

    /// A kernel may have written it.
    pub fn lend(&mut self) {
        let len = if matches!(self.kind, LIGHTS | TABLE) {
            0
        } else {
            self.shared_len()
        };
        self.cells[..len]
            .iter_mut()
            .for_each(|cell| cell.unfetched = true);
    }
}

#[derive(Clone)]
pub struct Model {
    pub fields: Vec<Field>,
    incomplete: bool,
}

fn contents(bench: &Bench) -> [([usize; 3], Vec<u32>); KINDS] {
    let row = |values: Vec<u32>| ([values.len(), 1, 1], values);
    let density = &bench.density;
    [
        row(bench.plain.clone()),
        row(bench.lights.clone()),
        row(bench.pixels.clone()),
        row(bench.table.clone()),
        row(bench.bodies.iter().map(|body| body.mass).collect()),
        row(bench.bodies.iter().map(|body| body.alive.into()).collect()),
        row(bench.bodies.iter().map(|body| body.charge.into()).collect()),
        (
            [bench.hits.capacity(), 1, 1],
            vec![bench.hits.wanted() as u32],
        ),
        (
            [density.width(), density.height(), density.depth()],
            density.voxels().to_vec(),
        ),
    ]
}

fn refuse(conflict: bool) -> Outcome {
    if conflict { Err(Conflict) } else { Ok(()) }
}

impl Model {
    pub fn new(lab: &Lab) -> Self {
        let fields = (0..2 * KINDS).map(|index| Field {
            kind: index % KINDS,
            ..Field::default()
        });
        let mut model = Self {
            fields: fields.collect(),
            incomplete: true,
        };
        model.replace(0..KINDS, &lab.left);
        model.replace(KINDS..2 * KINDS, &lab.right);
        model
    }

    /// Gives some fields the contents that they have in `bench`.
    pub fn replace(&mut self, fields: Range<usize>, bench: &Bench) {
        let contents = contents(bench);
        for field in &mut self.fields[fields] {
            let (size, values) = &contents[field.kind];
            field.replace(*size, values);
        }
    }

    fn cells(&mut self) -> impl Iterator<Item = &mut Cell> {
        self.fields.iter_mut().flat_map(|field| &mut field.cells)
    }

    pub fn copy_to_device(&mut self, force: bool) -> Outcome {
        self.cells()
            .for_each(|cell| cell.unfetched &= !(force && cell.unsent));
        refuse(self.cells().any(|cell| cell.unsent && cell.unfetched))?;
        for field in &mut self.fields {
            field.device.resize(field.cells.len(), 0);
            field.size[1] = field.size[0];
            for index in 0..field.len() {
                if field.cells[index].unsent {
                    field.send(index);
                }
            }
        }
        self.incomplete = false;
        Ok(())
    }

    pub fn copy_to_host(&mut self, force: bool) -> Outcome {
        self.cells()
            .for_each(|cell| cell.unsent &= !(force && cell.unfetched));
        refuse(self.cells().any(|cell| cell.unsent && cell.unfetched))?;
        for field in &mut self.fields {
            for index in 0..field.len() {
                if field.cells[index].unfetched {
                    field.fetch(index);
                }
            }
        }
        Ok(())
    }

    pub fn complete(&mut self) -> Outcome {
        if self.incomplete {
            self.copy_to_device(false)
        } else {
            Ok(())
        }
    }

    pub fn copy_part_to_device(&mut self, field: usize, range: Range<usize>) -> Outcome {
        let cells = &mut self.fields[field].cells[range.clone()];
        refuse(cells.iter().any(|cell| cell.unfetched))?;
        cells.iter_mut().for_each(|cell| cell.unsent = true);
        if self.incomplete
            || self
                .fields
                .iter()
                .any(|field| field.size[0] != field.size[1])
        {
            return self.copy_to_device(false);
        }
        range.for_each(|index| self.fields[field].send(index));
        Ok(())
    }

    /// A part that the device twin has.
    fn ready(&mut self, field: usize, range: &Range<usize>) -> Result<&mut Field, Conflict> {
        self.complete()?;
        let field = &mut self.fields[field];
        refuse(!range.is_empty() && range.end > field.shared_len()).map(|()| field)
    }

    pub fn copy_part_to_host(&mut self, field: usize, range: Range<usize>) -> Outcome {
        let field = self.ready(field, &range)?;
        refuse(field.cells[range.clone()].iter().any(|cell| cell.unsent))?;
        range.for_each(|index| field.fetch(index));
        Ok(())
    }

    pub fn zero(&mut self, field: usize, range: Range<usize>) -> Outcome {
        let field = self.ready(field, &range)?;
        for index in range {
            let cell = &mut field.cells[index];
            (field.device[index], cell.unsent, cell.unfetched) = (0, false, true);
            field.pushed[1].clear();
        }
        Ok(())
    }

    pub fn copy_from_mirror(&mut self, source: &Self) {
        *self = source.clone();
        for field in &mut self.fields {
            let stale = Cell {
                host: None,
                unsent: false,
                unfetched: field.kind != TABLE,
            };
            (field.cells, field.size[0]) = (vec![stale; field.device.len()], field.size[1]);
        }
    }

    pub fn weight(&self) -> u64 {
        let values = |field: &Field| {
            if field.kind == HITS {
                field.pushed[1].clone()
            } else {
                field.device.clone()
            }
        };
        weight(self.fields.iter().map(values))
    }

    /// `lab` is what `copy_into` gives, which leaves a resident buffer alone.
    pub fn assert_host(&self, lab: &Lab) {
        for (bench, fields) in [&lab.left, &lab.right]
            .into_iter()
            .zip(self.fields.chunks(KINDS))
        {
            for ((size, values), field) in contents(bench)
                .iter()
                .zip(fields)
                .filter(|(_, field)| field.kind != TABLE)
            {
                assert_eq!(*size, field.size(), "kind {}", field.kind);
                let differs =
                    |(value, cell): (&u32, &Cell)| cell.host.is_some_and(|host| host != *value);
                assert_eq!(
                    values.iter().zip(&field.cells).position(differs),
                    None,
                    "kind {}",
                    field.kind
                );
            }
            if fields[HITS].is_known() {
                assert_eq!(*bench.hits, fields[HITS].pushed[0]);
            }
        }
    }
}
