use cumirror::{Argument, Stream};

// This would make a mirror forget the work that uses it.
fn _forget(mut argument: impl Argument, stream: &Stream) {
    argument.end(stream, 0);
}

fn main() {}
