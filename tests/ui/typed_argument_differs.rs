use cumirror::{LaunchShape, Mirrored, Stream};

cumirror::kernel! { struct Scale = fn scale(values: &mut Vec<f32>, factor: f32); }

fn _used(scale: &Scale, stream: &Stream, values: &mut Mirrored<Vec<f32>>) {
    let _ = unsafe { scale.launch(LaunchShape::new(1, 1), stream, values, 2u32) };
}

fn main() {}
