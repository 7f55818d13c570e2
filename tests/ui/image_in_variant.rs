use cumirror::{Mirror, Mirrored};

#[derive(Mirror)]
enum Bad {
    Frame(cumirror::Image<u8>),
}

fn _used(mirror: &Mirrored<Bad>) {
    let _ = mirror.host();
}

fn main() {}
