use cumirror::{LaunchShape, Mirrored, Stream};

cumirror::kernel! { struct Clear = fn clear(values: &mut Vec<f32>); }

fn _used(clear: &Clear, stream: &Stream, values: &Mirrored<Vec<f32>>) {
    let _ = unsafe { clear.launch(LaunchShape::new(1, 1), stream, values) };
}

fn main() {}
