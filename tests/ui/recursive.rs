use cumirror::{Mirror, Mirrored};

#[derive(Mirror)]
struct Bad {
    children: Vec<Bad>,
}

fn _used(mirror: &Mirrored<Bad>) {
    let _ = mirror.host();
}

fn main() {}
