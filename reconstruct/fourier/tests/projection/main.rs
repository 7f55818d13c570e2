//! The projector and its adjoint, on each engine.

macro_rules! on_each_engine {
    ($($name:ident),+ $(,)?) => {
        mod cpu {
            $(#[test] fn $name() { super::$name(&crate::case::cpu()) })+
        }
        mod emulated {
            $(#[test] fn $name() { super::$name(&crate::case::emulated()) })+
        }
        mod gpu {
            $(#[test] #[ignore = "needs a GPU"] fn $name() { super::$name(&crate::case::gpu(false)) })+
        }
        mod gpu_portable {
            $(#[test] #[ignore = "needs a GPU"] fn $name() { super::$name(&crate::case::gpu(true)) })+
        }
    };
}

mod adjoint;
mod calls;
mod case;
mod engines;
mod images;
