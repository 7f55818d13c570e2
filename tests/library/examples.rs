//! The examples, which check their own results.
#![allow(dead_code, reason = "their `main` functions")]

#[path = "../../examples/amplify.rs"]
mod amplify;
#[path = "../../examples/cache.rs"]
mod cache;
#[path = "../../examples/contexts/main.rs"]
mod contexts;
#[cfg(feature = "driver")]
#[path = "../../examples/cudarc.rs"]
mod cudarc;
#[path = "../../examples/images/main.rs"]
mod images;
#[cfg(feature = "opengl")]
#[path = "../../examples/opengl/main.rs"]
pub mod opengl;
#[path = "../../examples/parameters/main.rs"]
pub mod parameters;
#[path = "../../examples/particles/main.rs"]
pub mod particles;
#[path = "../../examples/xmipp/main.rs"]
pub mod xmipp;

on_both! {
    fn they_run(rig) {
        parameters::run(&rig.context)?;
        particles::run(&rig.context)?;
        xmipp::run(&rig.context)?;
        contexts::run(&rig.context, &rig.separate().context)?;
        images::run(&rig.context)?;
    }
}

#[test]
fn the_readmes_example_is_the_one_that_is_run() {
    let example = include_str!("../../examples/amplify.rs").lines();
    let code: Vec<_> = (example.filter(|line| !line.starts_with("//"))).collect();
    let code = code.join("\n").replace("pub fn main", "fn main");
    assert!(include_str!("../../README.md").contains(code.trim()));
}

on_gpu! {
    fn the_readmes_example_runs(_rig) {
        amplify::main()?;
    }

    fn the_cache_is_used_the_second_time(rig) {
        let folder = tempfile::tempdir().unwrap();
        let run = || cache::run(&rig.context, &folder.path().join("scale.bin"));
        assert_eq!([run()?, run()?], [false, true]);
    }

    #[cfg(feature = "driver")]
    fn cudarc_launches_on_a_mirror(_rig) {
        cudarc::main().unwrap();
    }

    #[cfg(feature = "opengl")]
    fn opengl_gets_a_buffer(_rig) {
        opengl::main().unwrap();
    }
}
