//! What the kernel `walk` does, done to an ordinary value.

use std::ops::Range;

use super::types::{Material, Mesh, Outline, Props, Scene};

/// What a walk covers: a range of one of the three lists, or the whole scene.
pub const MESHES: u32 = 0;
pub const SPARE: u32 = 1;
pub const NEIGHBOURS: u32 = 2;
pub const ALL: u32 = 3;

/// Hashes each length, tag and number that it meets, and then changes the numbers by `amount`.
/// An odd amount also changes the variants that hold no buffers.
pub struct Walk {
    pub hash: u64,
    pub amount: u32,
}

impl Walk {
    pub fn see(&mut self, number: u64) {
        self.hash = self.hash.wrapping_mul(1_000_003).wrapping_add(number + 1);
    }

    pub fn word(&mut self, word: &mut u32) {
        self.see((*word).into());
        *word = word.wrapping_add(self.amount);
    }

    pub fn short(&mut self, short: &mut u16) {
        self.see((*short).into());
        *short = short.wrapping_add(self.amount as u16);
    }

    /// Any byte stays as it is or becomes a letter.
    pub fn letter(&mut self, letter: &mut u8) {
        self.see((*letter).into());
        if self.amount != 0 {
            *letter = b'a' + ((u32::from(*letter) + self.amount % 26) % 26) as u8;
        }
    }

    pub fn flips(&self) -> bool {
        self.amount % 2 == 1
    }

    fn each<T>(&mut self, items: &mut [T], visit: impl Fn(&mut Self, &mut T)) {
        self.see(items.len() as u64);
        items.iter_mut().for_each(|item| visit(self, item));
    }

    fn maybe<T>(&mut self, item: &mut Option<T>, visit: impl Fn(&mut Self, &mut T)) {
        self.see(item.is_some().into());
        item.iter_mut().for_each(|item| visit(self, item));
    }

    fn text(&mut self, text: &mut String) {
        let mut bytes = std::mem::take(text).into_bytes();
        self.each(&mut bytes, Self::letter);
        *text = String::from_utf8(bytes).unwrap();
    }

    fn limit(&mut self, limit: &mut Option<u32>) {
        self.maybe(limit, Self::word);
        if self.flips() {
            *limit = limit.xor(Some(self.amount));
        }
    }

    fn material(&mut self, material: &mut Material) {
        match material {
            Material::Matte { albedo } => {
                self.see(0);
                albedo.iter_mut().for_each(|word| self.word(word));
            }
            Material::Glass(tint, index) => {
                for number in [1, (*tint).into(), *index >> 1] {
                    self.see(number);
                }
                if self.flips() {
                    *material = Material::Mirror;
                }
            }
            Material::Mirror => {
                self.see(2);
                if self.flips() {
                    *material = Material::Glass(7, self.amount.into());
                }
            }
        }
    }

    fn outline(&mut self, outline: &mut Outline) {
        match outline {
            Outline::Point => self.see(0),
            Outline::Path(points) => {
                self.see(1);
                self.each(points, Self::word);
            }
            Outline::Named { name, weight } => {
                self.see(2);
                self.text(name);
                self.word(weight);
            }
        }
    }

    fn mesh(&mut self, mesh: &mut Mesh) {
        self.text(&mut mesh.name);
        self.word(&mut mesh.scale);
        self.each(&mut mesh.vertices, Self::word);
        self.each(&mut mesh.faces, |walk, face| walk.each(face, Self::short));
        self.material(&mut mesh.material);
        self.limit(&mut mesh.parent);
        self.outline(&mut mesh.outline);
    }

    fn props(&mut self, props: &mut Props) {
        self.letter(&mut props.range.0);
        self.word(&mut props.range.1);
        self.see(props.camera.on.into());
        self.word(&mut props.camera.eye[2]);
        self.each(std::sync::Arc::make_mut(&mut props.palette), Self::word);
        self.text(&mut props.title);
        self.each(&mut props.materials, Self::material);
        self.material(&mut props.finish);
        self.limit(&mut props.limit);
        self.outline(&mut props.outline);
        self.maybe(&mut props.focus, Self::mesh);
        self.maybe(&mut props.deep, |walk, deep| {
            walk.each(deep, |walk, rows| {
                walk.each(rows, |walk, row| walk.each(row, Self::letter));
            });
        });
        self.each(&mut props.tags, |walk, tag| walk.maybe(tag, Self::text));
    }
}

impl Scene {
    /// Walks a range of one list, or `ALL`, and gives the hash.
    pub fn walk(&mut self, list: u32, range: Range<usize>, amount: u32) -> u64 {
        let mut walk = Walk { hash: 0, amount };
        let within = |len| if list == ALL { 0..len } else { range.clone() };
        for (own, meshes) in [(MESHES, &mut self.meshes), (SPARE, &mut self.spare)] {
            if list == own || list == ALL {
                let range = within(meshes.len());
                walk.each(&mut meshes[range], Walk::mesh);
            }
        }
        if list >= NEIGHBOURS {
            let range = within(self.neighbours.len());
            let rows = &mut self.neighbours[range];
            walk.each(rows, |walk, row| walk.each(row, Walk::word));
        }
        if list == ALL {
            walk.props(&mut self.props);
        }
        walk.hash
    }

    pub fn weight(&self) -> u64 {
        self.clone().walk(ALL, 0..0, 0)
    }
}
