use cumirror::{Mirror, gpu::*};

/// It takes two of the widest loads.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable, Mirror)]
#[repr(C, align(16))]
pub struct Wide(pub [u32; 8]);

/// Gives each lane what every kind of exchange brings it.
///
/// # Safety
///
/// The elements fill whole warps.
#[kernel(block = 64)]
pub unsafe fn exchange(thread: Thread, #[each] got: &mut [u64; 7], #[each] x: &u64) {
    // SAFETY: all lanes make the same calls.
    *got = unsafe {
        [
            thread.shuffle(*x, 37),
            thread.shuffle_xor(*x, 6),
            thread.shuffle_up(*x, 3),
            thread.shuffle_down(*x, 3),
            thread.shuffle_down(*x, 33),
            thread.reduce_or(*x as u32).into(),
            thread.ballot(u32::MAX, x.is_multiple_of(2)).into(),
        ]
    };
}

/// Reverses `wide`, and adds each thread's other numbers to its element.
///
/// # Safety
///
/// Each buffer has an element for each thread.
#[kernel]
pub unsafe fn reverse_and_add(
    thread: Thread,
    reversed: *mut [[u32; 8]],
    wide: &[Wide],
    bytes: &[u8],
    shorts: &[u16],
    longs: &[u64],
) {
    let own = thread.index();
    // SAFETY: the caller's promise. Each thread writes its own element.
    unsafe {
        prefetch(element(reversed, own));
        let more = u32::from(read_unchecked(bytes, own))
            + u32::from(read_unchecked(shorts, own))
            + (read_unchecked(longs, own) >> 32) as u32;
        let Wide(mut words) = read_unchecked(wide, thread.count() - 1 - own);
        unroll::<8>(|nth| words[nth] += more);
        write_streaming(element(reversed, own), words);
    }
}

/// Each thread counts itself in shared memory, and then adds to the first two of `pair`.
///
/// # Safety
///
/// `pair` has two numbers.
#[kernel]
pub unsafe fn count_atomically(thread: Thread, pair: *mut [f32], #[shared] count: *mut u64) {
    // SAFETY: both are only used atomically, and all threads pass the barriers.
    unsafe {
        let count = AtomicU64::from_ptr(count);
        count.store(0);
        thread.barrier();
        count.fetch_add(1);
        thread.barrier();
        AtomicF32::add_pair(pair.cast(), [1.0, count.load() as f32]);
    }
}

/// Three conversions, and the bits of a difference that a fused product would change.
#[kernel]
pub fn convert(#[each] got: &mut [u32; 4], #[each] x: &f32) {
    let difference = unfused_product(*x, *x) - 1.0;
    *got = [
        floor_to_int(*x) as u32,
        ceil_to_int(*x) as u32,
        trunc_to_uint(*x),
        difference.to_bits(),
    ];
}

#[kernel]
pub fn approximate(#[each] got: &mut [f32; 2], #[each] x: &f32) {
    *got = [fast::divide(3.0, *x), fast::powf(*x, -0.8)];
}
