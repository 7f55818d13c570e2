//! The kernels that are timed, with their bounds checks on. `twins.cu` has the same in CUDA C++.

use cumirror::{Mirror, gpu::*};

#[kernel]
pub fn axpy(#[each] y: &mut f32, #[each] x: &f32, a: f32) {
    *y += a * x
}

#[derive(Mirror)]
pub struct Csr {
    pub starts: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f32>,
}

impl CsrRef<'_> {
    pub fn row_times(&self, row: usize, x: &[f32]) -> f32 {
        let row = self.starts[row] as usize..self.starts[row + 1] as usize;
        let entries = self.columns[row.clone()].iter().zip(&self.values[row]);
        entries
            .map(|(&column, value)| value * x[column as usize])
            .sum()
    }
}

#[kernel]
pub fn multiply(thread: Thread, #[each] y: &mut f32, a: &Csr, x: &[f32]) {
    *y = a.row_times(thread.index(), x);
}

/// The same with three checks for each entry.
#[kernel]
pub fn multiply_by_index(thread: Thread, #[each] y: &mut f32, a: &Csr, x: &[f32]) {
    let row = a.starts[thread.index()] as usize..a.starts[thread.index() + 1] as usize;
    *y = row.map(|k| a.values[k] * x[a.columns[k] as usize]).sum();
}

#[derive(Mirror, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub struct Body {
    pub position: [f32; 3],
    pub mass: f32,
}

/// # Safety
///
/// The number of bodies is a multiple of 256.
#[kernel(min_blocks = 4)]
pub unsafe fn nbody(
    thread: Thread,
    #[each] pull: &mut Body,
    bodies: &[Body],
    #[shared] tile: *mut [Body; 256],
) {
    let (own, mut sum) = (bodies[thread.index()].position, [0.0; 3]);
    for chunk in bodies.chunks_exact(256) {
        // SAFETY: each thread writes its own entry, and barriers part that from the reading.
        unsafe {
            (*tile)[thread.rank()] = chunk[thread.rank()];
            thread.barrier();
            for others in (*tile).as_chunks::<32>().0 {
                unroll::<32>(|nth| {
                    let other = &others[nth];
                    let [x, y, z] = [0, 1, 2].map(|axis| other.position[axis] - own[axis]);
                    let inverse = fast::rsqrt(1e-3 + x * x + y * y + z * z);
                    let strength = other.mass * inverse * inverse * inverse;
                    sum = [
                        sum[0] + x * strength,
                        sum[1] + y * strength,
                        sum[2] + z * strength,
                    ];
                });
            }
            thread.barrier();
        }
    }
    *pull = Body {
        position: sum,
        mass: 0.0,
    };
}

/// # Safety
///
/// The launch is one-dimensional.
#[kernel(block = 256)]
pub unsafe fn histogram(
    thread: Thread,
    words: &[u32],
    bins: &[AtomicU32],
    #[shared] own: *mut [AtomicU32; 256],
) {
    // SAFETY: the block's bins are only used atomically, and all threads reach both barriers.
    unsafe {
        let own = &*own;
        own[thread.rank()].store(0);
        thread.barrier();
        let mut index = thread.index();
        while let Some(word) = words.get(index) {
            own[(word & 255) as usize].fetch_add(1);
            index += thread.count();
        }
        thread.barrier();
        bins[thread.rank()].fetch_add(own[thread.rank()].load());
    }
}

#[derive(Mirror)]
pub struct Nest {
    pub rows: Vec<Vec<f32>>,
}

#[kernel]
pub fn rows(thread: Thread, #[each] sum: &mut f32, nest: &Nest) {
    *sum = nest.rows[thread.index()].iter().map(|x| x * x).sum();
}

#[kernel]
pub fn stencil(thread: Thread, #[each] new: &mut f32, old: &Volume<f32>) {
    let (x, y, z) = (thread.x(), thread.y(), thread.z());
    let is_inside = |at, len| at > 0 && at + 1 < len;
    *new = if is_inside(x, old.width()) && is_inside(y, old.height()) && is_inside(z, old.depth()) {
        let beside =
            old[(x - 1, y, z)] + old[(x + 1, y, z)] + old[(x, y - 1, z)] + old[(x, y + 1, z)];
        0.4 * old[(x, y, z)] + 0.1 * (beside + old[(x, y, z - 1)] + old[(x, y, z + 1)])
    } else {
        0.0
    };
}

#[kernel]
pub fn sum(total: Sum<f32>, #[each] x: &f32) {
    total.add(*x)
}

#[kernel]
pub fn apply(thread: Thread, pq: Sum<f32>, #[each] q: &mut f32, a: &Csr, p: &[f32]) {
    *q = a.row_times(thread.index(), p);
    pq.add(p[thread.index()] * *q);
}

#[kernel]
pub fn step(
    next: Sum<f32>,
    #[each] x: &mut f32,
    #[each] r: &mut f32,
    #[each] p: &f32,
    #[each] q: &f32,
    rr: f32,
    pq: f32,
) {
    *x += rr / pq * p;
    *r -= rr / pq * q;
    next.add(*r * *r);
}

#[kernel]
pub fn turn(#[each] p: &mut f32, #[each] r: &f32, next: f32, rr: f32) {
    *p = r + next / rr * *p;
}
