//! The public API, from arrays alone, on each engine.

/// Makes the modules `cpu`, `emulated` and `gpu`, whose tests call the named functions with those devices.
macro_rules! tests_on_both {
    ($($name:ident),+ $(,)?) => {
        mod cpu {
            $(#[test] fn $name() { super::$name(cumirror_fourier::Devices::Cpu) })+
        }
        mod emulated {
            $(#[test] fn $name() { super::$name(crate::specimen::emulated(1)) })+
        }
        mod gpu {
            $(#[test] #[ignore = "needs a GPU"]
            fn $name() { super::$name(cumirror_fourier::Devices::Gpus(vec![0])) })+
        }
    };
}

mod accumulating;
mod directions;
mod gpu;
mod halves;
mod interruptions;
mod locres;
mod options;
mod parts;
mod refusals;
mod rounding;
mod specimen;
mod windows;
