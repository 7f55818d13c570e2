//! Kernels written in Rust, each run on both back ends.

mod kernels;
mod numbers;
mod panics;
mod parts;
mod teams;
mod tuned;
mod views;

use cumirror::{Mirror, Mirrored};

use crate::rig::Rig;

fn mirror<T: Mirror>(rig: &Rig, value: T) -> Mirrored<T> {
    Mirrored::new(&rig.context, &value).unwrap()
}
