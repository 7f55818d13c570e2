use cumirror::{Mirror, Mirrored};

#[derive(Mirror)]
struct Sum<T: Into<f64>, I: Ord, const N: usize> {
    terms: [Term<T, I, N>; N],
}

#[derive(Mirror)]
enum Term<T: Into<f64>, I: Ord, const N: usize> {
    Number(T, I),
    Sum(Box<Sum<T, I, N>>),
}

#[derive(Mirror)]
struct Formula {
    sum: Sum<f32, u8, 2>,
}

fn _used(mirror: &Mirrored<Formula>) {
    let _ = mirror.host();
}

fn main() {}
