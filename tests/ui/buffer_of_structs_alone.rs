use cumirror::{Context, Mirror, Mirrored};

#[derive(Mirror)]
struct Mesh {
    vertices: Vec<f32>,
}

fn _used(context: &Context, meshes: &Vec<Mesh>) {
    let _ = Mirrored::new(context, meshes);
}

fn main() {}
