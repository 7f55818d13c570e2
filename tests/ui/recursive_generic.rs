use cumirror::{Mirror, Mirrored};

#[derive(Mirror)]
struct Folder<T> {
    size: T,
    entries: Vec<Entry<T>>,
}

#[derive(Mirror)]
struct Entry<T> {
    folders: Vec<Folder<T>>,
}

fn _used(mirror: &Mirrored<Folder<f32>>) {
    let _ = mirror.host();
}

fn main() {}
