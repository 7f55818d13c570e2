use cumirror::{Mirror, Mirrored};

#[derive(Mirror)]
struct Bad {
    #[mirror(output)]
    count: u32,
}

fn _used(mirror: &Mirrored<Bad>) {
    let _ = mirror.host();
}

fn main() {}
