//! What is rendered. `types.h` is generated from these types.

use std::f32::consts::TAU;

use cumirror::{Image, Mirror, Result};
use glam::{Vec3, vec3};

#[derive(Mirror)]
pub struct Scene {
    pub camera: Box<Camera>,
    pub objects: Vec<Object>,
    /// Each is a direction and a brightness.
    pub lights: Vec<(Vec3, f32)>,
    #[mirror(output)]
    pub pixels: Image<[u8; 3]>,
}

#[derive(Mirror)]
pub struct Object {
    pub shape: Shape,
    pub material: Material,
}

#[derive(Mirror)]
pub enum Shape {
    Sphere {
        centre: Vec3,
        radius: f32,
    },
    Mesh {
        vertices: Vec<Vec3>,
        faces: Vec<[u32; 3]>,
    },
}

#[derive(Mirror)]
pub enum Material {
    Matte { albedo: Vec3, tile: Option<f32> },
    Glass(f32),
    Mirror,
}

/// `right` and `up` span half the picture's height, at the end of `forward`.
#[derive(Mirror)]
pub struct Camera {
    pub eye: Vec3,
    pub forward: Vec3,
    pub right: Vec3,
    pub up: Vec3,
}

/// A regular polygon on the floor, whose corners are joined to a point above its centre.
fn pyramid(centre: Vec3, sides: u32, radius: f32, height: f32) -> Shape {
    let corner = |side| {
        let (sin, cos) = (0.3 + TAU * side as f32 / sides as f32).sin_cos();
        centre + radius * vec3(cos, 0.0, sin)
    };
    Shape::Mesh {
        vertices: (0..sides)
            .map(corner)
            .chain([centre + height * Vec3::Y])
            .collect(),
        faces: (0..sides)
            .map(|side| [side, sides, (side + 1) % sides])
            .collect(),
    }
}

/// Balls and pyramids on a tiled floor.
pub fn still_life(width: usize, height: usize) -> Result<Scene> {
    let ball = |x, z, radius| Shape::Sphere {
        centre: vec3(x, radius, z),
        radius,
    };
    let matte = |albedo, tile| Material::Matte { albedo, tile };
    let objects = [
        (
            pyramid(Vec3::ZERO, 8, 14.0, 0.0),
            matte(Vec3::splat(0.8), Some(1.0)),
        ),
        (
            pyramid(vec3(-2.6, 0.0, -0.5), 4, 1.3, 2.0),
            matte(vec3(0.9, 0.3, 0.08), None),
        ),
        (
            pyramid(vec3(2.9, 0.0, -1.5), 6, 1.1, 2.4),
            matte(vec3(0.1, 0.35, 0.8), None),
        ),
        (ball(0.0, -1.0, 1.2), Material::Mirror),
        (ball(1.7, 1.2, 0.7), Material::Glass(1.5)),
        (ball(-1.1, 1.6, 0.45), matte(vec3(0.15, 0.6, 0.2), None)),
    ];
    let forward = vec3(0.0, -0.22, -1.0).normalize();
    Ok(Scene {
        camera: Box::new(Camera {
            eye: vec3(0.0, 2.4, 7.0),
            forward,
            right: 0.27 * Vec3::X,
            up: 0.27 * Vec3::X.cross(forward),
        }),
        objects: objects
            .map(|(shape, material)| Object { shape, material })
            .into(),
        lights: vec![(vec3(-0.48, 0.64, 0.6), 0.8), (vec3(0.6, 0.8, 0.0), 0.25)],
        pixels: Image::new(width, height, vec![[0; 3]; width * height])?,
    })
}
