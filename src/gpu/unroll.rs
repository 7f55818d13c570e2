//! Loops that are sure to be unrolled.

/// Calls `body` with each number below `N`, which is at most 32: a loop under `#pragma unroll`.
///
/// On a GPU each call gets its own copy of the code, however long that is. So an array that is indexed
/// by the number stays in registers.
#[inline(always)]
pub fn unroll<const N: usize>(mut body: impl FnMut(usize)) {
    const { assert!(N <= 32, "`unroll` makes at most 32 calls") };
    #[cfg(not(target_os = "cuda"))]
    (0..N).for_each(&mut body);
    #[cfg(target_os = "cuda")]
    {
        macro_rules! calls {
            ($($number:literal)*) => {$(
                if const { $number < N } {
                    body($number);
                }
            )*};
        }
        calls!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    }
}
