use cumirror::{Mirror, Mirrored};

#[derive(Mirror)]
struct Bad {
    #[mirror(soa)]
    masses: Vec<f32>,
}

fn _used(mirror: &Mirrored<Bad>) {
    let _ = mirror.host();
}

fn main() {}
