use cumirror::{Mirror, Mirrored};

#[derive(Mirror)]
struct Bad {
    frames: Vec<cumirror::Image<u8>>,
}

fn _used(mirror: &Mirrored<Bad>) {
    let _ = mirror.host();
}

fn main() {}
