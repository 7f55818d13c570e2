//! `kernel.cu` once more, for the host back end. It reads the same device twin.

use cumirror::LaunchShape;
use glam::{Vec3, vec3};

use super::scene::{MaterialDevice, ObjectDevice, SceneDevice};

/// A ray ignores anything nearer than this, such as the surface that it has just left.
const NEAR: f32 = 2e-3;

// A tag is its variant's position.
const SPHERE: u32 = 0;
const MATTE: u32 = 0;
const GLASS: u32 = 1;

struct Hit {
    distance: f32,
    normal: Vec3,
    material: MaterialDevice,
}

fn nearest(objects: &[ObjectDevice], from: Vec3, along: Vec3) -> Option<Hit> {
    let mut hit: Option<Hit> = None;
    for &ObjectDevice { shape, material } in objects {
        let mut offer = |distance: f32, normal: Vec3| {
            if distance > NEAR && hit.as_ref().is_none_or(|hit| distance < hit.distance) {
                hit = Some(Hit {
                    distance,
                    normal: normal.normalize(),
                    material,
                });
            }
        };
        if shape.tag == SPHERE {
            let (start, radius) = (from - shape.data.Sphere.centre, shape.data.Sphere.radius);
            let middle = -start.dot(along);
            let half = (middle * middle - start.length_squared() + radius * radius).sqrt();
            for distance in [middle - half, middle + half] {
                offer(distance, start + distance * along);
            }
            continue;
        }
        let mesh = shape.data.Mesh;
        // SAFETY: the launch lends the objects' buffers for reading.
        let (vertices, faces) = unsafe { (mesh.vertices.as_slice(), mesh.faces.as_slice()) };
        for face in faces {
            let [a, b, c] = face.map(|corner| vertices[corner as usize]);
            let (start, b, c) = (from - a, b - a, c - a);
            let (normal, turn) = (b.cross(c), start.cross(along));
            let scale = -1.0 / along.dot(normal);
            let (u, v) = (scale * c.dot(turn), -scale * b.dot(turn));
            if u >= 0.0 && v >= 0.0 && u + v <= 1.0 {
                offer(scale * start.dot(normal), normal);
            }
        }
    }
    hit
}

fn trace(scene: &SceneDevice, mut from: Vec3, mut along: Vec3) -> Vec3 {
    // SAFETY: the launch lends both buffers for reading.
    let (objects, lights) = unsafe { (scene.objects.as_slice(), scene.lights.as_slice()) };
    let mut kept = 1.0;
    for _ in 0..8 {
        let Some(Hit {
            distance,
            normal,
            material,
        }) = nearest(objects, from, along)
        else {
            break;
        };
        from += distance * along;
        let inside = along.dot(normal) > 0.0;
        let normal = if inside { -normal } else { normal };
        // SAFETY: any bytes are a valid device twin, so each member of the union may be read.
        let (matte, index) = unsafe { (material.data.Matte, material.data.Glass.0) };
        if material.tag == MATTE {
            let seen = lights
                .iter()
                .filter(|light| nearest(objects, from, light.0).is_none());
            let direct: f32 = seen
                .map(|light| light.1 * normal.dot(light.0).max(0.0))
                .sum();
            let tile = (from / matte.tile.value).floor();
            let is_dark = matte.tile.tag == 1 && (tile.x + tile.z) % 2.0 != 0.0;
            return kept * (0.15 + direct) * if is_dark { 0.4 } else { 1.0 } * matte.albedo;
        }
        let refracted = along.refract(normal, if inside { index } else { index.recip() });
        let passes = material.tag == GLASS && refracted != Vec3::ZERO;
        along = if passes {
            refracted
        } else {
            along.reflect(normal)
        }
        .normalize();
        kept *= 0.9;
    }
    kept * (vec3(0.75, 0.85, 1.0) - along.y.abs() * vec3(0.6, 0.45, 0.15))
}

pub fn render(_: &LaunchShape, (scene,): (SceneDevice,)) {
    let (camera, pixels) = (scene.camera, scene.pixels);
    let (width, height) = (pixels.width() as f32, pixels.height() as f32);
    for (y, row) in (0..).map_while(|y| Some((y, pixels.row(y)?))) {
        // SAFETY: the launch lends the pixels for writing.
        for (x, pixel) in unsafe { row.as_mut_slice() }.iter_mut().enumerate() {
            let rays = (0..4).map(|ray| {
                let u = ((2 * x + ray % 2) as f32 + 0.5 - width) / height;
                let v = 1.0 - ((2 * y + ray / 2) as f32 + 0.5) / height;
                let along = camera.forward + u * camera.right + v * camera.up;
                trace(&scene, camera.eye, along.normalize())
            });
            let colour = rays.sum::<Vec3>() / 4.0;
            *pixel = colour.to_array().map(|part| (255.0 * part.sqrt()) as u8);
        }
    }
}
