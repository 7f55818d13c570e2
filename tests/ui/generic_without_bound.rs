use cumirror::{Context, Mirror, Mirrored};

#[derive(Mirror)]
struct Wrapper<T> {
    inner: T,
}

fn _used(context: &Context) {
    let _ = Mirrored::new(context, &Wrapper { inner: std::cell::Cell::new(1u8) });
}

fn main() {}
