use cumirror::{Mirror, Mirrored};

#[derive(Mirror)]
enum Bad {
    Fast = 1,
    Exact,
}

fn _used(mirror: &Mirrored<Bad>) {
    let _ = mirror.host();
}

fn main() {}
