use cumirror::{Mirror, gpu::kernel};

#[derive(Mirror)]
struct Layer {
    weights: ndarray::Array2<f32>,
}

#[kernel]
fn forward(#[each] _y: &mut f32, _layer: &Layer) {}

fn main() {}
