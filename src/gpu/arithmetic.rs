//! Exact operations that are one instruction on a GPU, but which the compiler does not find by itself.

/// Evaluates `$exact` on the host, and on a GPU the instruction that gives the same.
macro_rules! instruction {
    ($text:literal, $($argument:ident),* => $exact:expr) => {{
        #[cfg(not(target_os = "cuda"))]
        return $exact;
        #[cfg(target_os = "cuda")]
        // SAFETY: the instruction only computes.
        unsafe {
            let result;
            std::arch::asm!($text, out(reg32) result, $(in(reg32) $argument,)* options(pure, nomem, nostack));
            result
        }
    }};
}

/// `x.floor() as i32`.
#[inline(always)]
pub fn floor_to_int(x: f32) -> i32 {
    instruction!("cvt.rmi.s32.f32 {}, {};", x => x.floor() as i32)
}

/// `x.ceil() as i32`.
#[inline(always)]
pub fn ceil_to_int(x: f32) -> i32 {
    instruction!("cvt.rpi.s32.f32 {}, {};", x => x.ceil() as i32)
}

/// `x as u32`.
#[inline(always)]
pub fn trunc_to_uint(x: f32) -> u32 {
    instruction!("cvt.rzi.u32.f32 {}, {};", x => x as u32)
}

/// `x * y`, which is rounded before any addition, and so has the CPU's bits on a GPU too: `__fmul_rn`.
#[inline(always)]
pub fn unfused_product(x: f32, y: f32) -> f32 {
    instruction!("mul.rn.f32 {}, {}, {};", x, y => x * y)
}
