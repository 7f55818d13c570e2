use cumirror::{Mirror, Mirrored};

#[derive(Mirror)]
struct List<T> {
    items: Vec<T>,
}

#[derive(Mirror)]
struct Node {
    children: List<Node>,
}

fn _used(mirror: &Mirrored<Node>) {
    let _ = mirror.host();
}

fn main() {}
