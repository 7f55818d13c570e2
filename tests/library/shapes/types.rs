//! A scene with a field of each sort, and random values of it.

use std::sync::Arc;

use cumirror::{CudaHeader, Mirror};
use fastrand::Rng;

/// `Glass` has padding, and is longer than `Matte`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Mirror)]
pub enum Material {
    Matte {
        albedo: [u32; 3],
    },
    Glass(u8, u64),
    #[default]
    Mirror,
}

#[derive(Clone, Debug, Default, PartialEq, Mirror)]
pub enum Outline {
    #[default]
    Point,
    Path(Vec<u32>),
    Named {
        name: String,
        weight: u32,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Mirror)]
pub struct Mesh {
    pub name: String,
    pub scale: u32,
    pub vertices: Vec<u32>,
    pub faces: Vec<Vec<u16>>,
    pub material: Material,
    pub parent: Option<u32>,
    pub outline: Outline,
}

#[derive(Clone, Debug, Default, PartialEq, Mirror)]
pub struct Camera {
    pub on: bool,
    pub eye: [u32; 3],
}

#[derive(Clone, Debug, Default, PartialEq, Mirror)]
pub struct Props {
    pub range: (u8, u32),
    pub camera: Box<Camera>,
    pub palette: Arc<[u32]>,
    pub title: String,
    pub materials: Vec<Material>,
    pub finish: Material,
    pub limit: Option<u32>,
    pub outline: Outline,
    pub focus: Option<Mesh>,
    pub deep: Option<Vec<Vec<Vec<u8>>>>,
    pub tags: Vec<Option<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Mirror)]
pub struct Scene {
    pub meshes: Vec<Mesh>,
    pub spare: Vec<Mesh>,
    pub neighbours: Vec<Vec<u32>>,
    pub props: Props,
}

pub fn header() -> CudaHeader {
    CudaHeader::new().with::<Scene>()
}

/// Makes values.
#[derive(Clone)]
pub struct Dice(pub Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    pub fn some<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.0.usize(..5)).map(|_| make(self)).collect()
    }

    pub fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.0.u8(..3) > 0).then(|| make(self))
    }

    pub fn word(&mut self) -> u32 {
        self.0.u32(..)
    }

    /// Mostly a few, and now and then too many for the arena.
    pub fn words(&mut self) -> Vec<u32> {
        let len = match self.0.u8(..150) {
            0 => 17_000,
            _ => self.0.usize(..7),
        };
        crate::types::pattern(self.word(), len)
    }

    pub fn text(&mut self) -> String {
        self.some(|dice| dice.0.lowercase()).into_iter().collect()
    }

    pub fn material(&mut self) -> Material {
        match self.0.u8(..3) {
            0 => Material::Matte {
                albedo: [(); 3].map(|()| self.word()),
            },
            1 => Material::Glass(self.0.u8(..), self.0.u64(..)),
            _ => Material::Mirror,
        }
    }

    pub fn outline(&mut self) -> Outline {
        match self.0.u8(..3) {
            0 => Outline::Point,
            1 => Outline::Path(self.words()),
            _ => Outline::Named {
                name: self.text(),
                weight: self.word(),
            },
        }
    }

    pub fn mesh(&mut self) -> Mesh {
        Mesh {
            name: self.text(),
            scale: self.word(),
            vertices: self.words(),
            faces: self.some(|dice| dice.some(|dice| dice.0.u16(..))),
            material: self.material(),
            parent: self.maybe(Self::word),
            outline: self.outline(),
        }
    }

    pub fn props(&mut self) -> Props {
        let deep = |dice: &mut Self| dice.some(|dice| dice.some(|dice| dice.text().into_bytes()));
        Props {
            range: (self.0.u8(..), self.word()),
            camera: Box::new(Camera {
                on: self.0.bool(),
                eye: [(); 3].map(|()| self.word()),
            }),
            palette: self.words().into(),
            title: self.text(),
            materials: self.some(Self::material),
            finish: self.material(),
            limit: self.maybe(Self::word),
            outline: self.outline(),
            focus: self.maybe(Self::mesh),
            deep: self.maybe(deep),
            tags: self.some(|dice| dice.maybe(Self::text)),
        }
    }

    pub fn scene(&mut self) -> Scene {
        Scene {
            meshes: self.some(Self::mesh),
            spare: self.some(Self::mesh),
            neighbours: self.some(Self::words),
            props: self.props(),
        }
    }
}
