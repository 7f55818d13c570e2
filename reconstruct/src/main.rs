//! Turns cryo-EM particle images into a 3D map.

fn main() -> std::process::ExitCode {
    cumirror_reconstruct::run(&Vec::from_iter(std::env::args_os()))
}
