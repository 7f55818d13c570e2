//! A copy that bypasses the caches.

/// Copies past the caches, since the next reader of `to` is the GPU. That saves reading `to` first.
pub(crate) fn copy_uncached(to: &mut [u8], from: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: each is called only if the processor has its instructions; all have SSE2.
    unsafe {
        if is_x86_feature_detected!("avx512f") {
            x86::avx512(to, from)
        } else if is_x86_feature_detected!("avx") {
            x86::avx(to, from)
        } else {
            x86::sse2(to, from)
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    to.copy_from_slice(from);
}

/// A core can have only so many stores under way, so whole cache lines are half again as fast as
/// quarters.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    const PAGE: usize = 4096;

    macro_rules! copies {
        ($($name:ident: $feature:literal, $vector:ty, $load:ident, $store:ident;)*) => {$(
            #[target_feature(enable = $feature)]
            pub fn $name(to: &mut [u8], from: &[u8]) {
                const WIDTH: usize = size_of::<$vector>();
                assert_eq!(to.len(), from.len());
                let start = (to.as_ptr().addr().wrapping_neg() % WIDTH).min(to.len());
                let end = start + (to.len() - start) / WIDTH * WIDTH;
                to[..start].copy_from_slice(&from[..start]);
                to[end..].copy_from_slice(&from[end..]);
                for (to, from) in to[start..end].chunks_mut(PAGE).zip(from[start..end].chunks(PAGE)) {
                    // The processor's own prefetching stops at the end of each page.
                    for line in 0..3 {
                        _mm_prefetch::<_MM_HINT_T1>(from.as_ptr().wrapping_add(2 * PAGE + 64 * line).cast());
                    }
                    for (to, from) in to.chunks_exact_mut(WIDTH).zip(from.chunks_exact(WIDTH)) {
                        // SAFETY: both slices are one vector long, `start` has aligned `to`, and the
                        // fence below comes before any other access to it.
                        unsafe { $store(to.as_mut_ptr().cast(), $load(from.as_ptr().cast())) };
                    }
                }
                _mm_sfence();
            }
        )*};
    }

    copies! {
        sse2: "sse2", __m128i, _mm_loadu_si128, _mm_stream_si128;
        avx: "avx", __m256i, _mm256_loadu_si256, _mm256_stream_si256;
        avx512: "avx512f", __m512i, _mm512_loadu_si512, _mm512_stream_si512;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn exactly_the_range_is_copied_at_any_alignment() {
        let from: Vec<u8> = (0..9000).map(|index| (index % 251 + 1) as u8).collect();
        for (start, len) in
            (0..70).flat_map(|start| [0, 1, 63, 64, 200, 8999].map(|len| (start, len)))
        {
            let mut to = vec![0; 9200];
            super::copy_uncached(&mut to[start..][..len], &from[1..][..len]);
            assert_eq!(to[start..][..len], from[1..][..len]);
            assert_eq!(to.iter().filter(|&&byte| byte != 0).count(), len);
        }
    }
}
