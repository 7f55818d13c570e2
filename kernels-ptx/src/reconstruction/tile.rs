//! A brick's points in shared memory, which one warp adds to without atomics.
//!
//! The eight corners around a pixel differ in whether x, y and z are odd. Each of those eight
//! classes has its own banks, and the lanes of each quarter of the warp go through the classes in
//! different orders, so they meet neither in a bank nor at a point. Only lanes eight apart can meet.

use cumirror::gpu::{element, unroll};
use glam::{IVec3, Vec3};

use crate::maths::interpolation::{corner, shares};
use crate::types::{BRICK_SIDE, Cell};
use crate::warp::Warp;

pub const POINTS: u32 = BRICK_SIDE.pow(3) as u32;
/// From one cube of eight points, one of each class, to the next along each axis.
const STEPS: [i32; 3] = [8, 32, 128];
const CELL_BYTES: i32 = size_of::<Cell>() as i32;
/// A coordinate from which no corner is in the tile.
pub const NOWHERE: i32 = 64;

const _: () = assert!(
    BRICK_SIDE == 8,
    "an index has two bits for the cube along each axis"
);

/// The points, and then a cell for each class that takes the corners outside the tile, which is
/// quicker than to skip them. Those are never read.
pub type TileCells = [Cell; POINTS as usize + 8];

/// A pixel's datum and weight, and where in a tile they go.
#[derive(Clone, Copy)]
pub struct Deposit {
    pub cell: Cell,
    /// The lowest of its corners, and how far past that it lies.
    pub below: IVec3,
    pub past: Vec3,
}

/// Where a tile keeps a point.
#[inline]
pub fn index(at: IVec3) -> u32 {
    let (cube, class): (IVec3, IVec3) = (at >> 1, at & 1);
    (cube.dot(STEPS.into()) + class.dot(IVec3::new(1, 2, 4))) as u32
}

/// The inverse of [`index`].
#[inline]
pub fn point(index: u32) -> IVec3 {
    let along = |class: u32, cube: u32| (index >> class & 1 | index >> cube & 6) as i32;
    IVec3::new(along(0, 2), along(1, 4), along(2, 6))
}

/// Whether a pixel with this lowest corner has any corner in the tile.
#[inline]
pub fn is_reached_from(below: IVec3) -> bool {
    (below + 1).as_uvec3().max_element() <= BRICK_SIDE as u32
}

/// One warp's tile.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    warp: Warp<'a>,
    cells: *mut TileCells,
}

/// A pixel's two points along one axis, in the order in which this lane takes them. The three axes'
/// addresses add up to that of a corner, or to a negative number if it is outside the tile.
struct Pair {
    addresses: [i32; 2],
    shares: [f32; 2],
}

impl<'a> Tile<'a> {
    /// # Safety
    /// `cells` are in shared memory, and no other warp uses them while this one writes them.
    #[inline]
    pub unsafe fn new(warp: Warp<'a>, cells: *mut TileCells) -> Self {
        Self { warp, cells }
    }

    /// The cell at an [`index`].
    ///
    /// # Safety
    /// `index` is below [`POINTS`].
    #[inline]
    pub unsafe fn cell(self, index: u32) -> *mut Cell {
        // SAFETY: the caller's promise.
        unsafe { element(self.cells, index as usize) }
    }

    #[inline]
    pub fn clear(self) {
        // SAFETY: each lane writes its own points.
        unroll::<{ POINTS as usize / 32 }>(|round| unsafe {
            *self.cell(32 * round as u32 + self.warp.lane) = Cell::default();
        });
        self.warp.barrier();
    }

    /// Whether this lane must wait, since an earlier one that it can meet shares a point with it.
    /// If it `adds`, the tile [is reached](is_reached_from) from `below`.
    #[inline]
    pub fn must_wait(self, adds: bool, below: IVec3) -> bool {
        // A byte for each axis. A lane with nothing to add is far from every other.
        const ONES: u32 = 0x01_01_01;
        let bytes = IVec3::new(1, 0x100, 0x1_0000);
        let place = if adds {
            below.dot(bytes) + ONES as i32
        } else {
            NOWHERE
        } as u32;
        let mut waits = false;
        unroll::<3>(|quarter| {
            let apart = 8 * (quarter as u32 + 1);
            let other = self.warp.value_before(apart, place);
            waits |= (self.warp.lane >= apart) & (byte_distances(place, other) & !ONES == 0);
        });
        adds & waits
    }

    /// Shares each lane's deposit among those of its corners that are in the tile.
    ///
    /// # Safety
    /// No lane's deposit is one for which it [must wait](Self::must_wait).
    #[inline]
    pub unsafe fn spread(self, deposit: &Deposit) {
        let start = shared::address(self.cells);
        let (x, y, z) = (
            self.pair(0, deposit, start as i32),
            self.pair(1, deposit, 0),
            self.pair(2, deposit, 0),
        );
        unroll::<8>(|number| {
            let [i, j, k] = corner(number);
            let class = (self.warp.lane % 8) ^ number as u32;
            let discarded = start + (POINTS + class) * CELL_BYTES as u32;
            let address = (x.addresses[i] + y.addresses[j] + z.addresses[k]) as u32;
            let share = x.shares[i] * (y.shares[j] * z.shares[k]);
            // SAFETY: the address is that of one of the cells. No other lane has the same point, by the
            // module's argument, and the barrier comes before the next corner.
            unsafe { shared::add(self.cells, address.min(discarded), share, deposit.cell) };
            self.warp.barrier();
        });
    }

    #[inline]
    fn pair(self, axis: usize, deposit: &Deposit, start: i32) -> Pair {
        const OUTSIDE: i32 = -(1 << 29);
        let (below, [near, far]) = (deposit.below[axis], shares(deposit.past[axis]));
        let address = |odd: i32| match (below + 1 - odd) >> 1 {
            cube if (cube as u32) < BRICK_SIDE as u32 / 2 => {
                cube * (STEPS[axis] * CELL_BYTES) + (start + (odd << axis) * CELL_BYTES)
            }
            _ => OUTSIDE,
        };
        let first_is_odd = (self.warp.lane >> axis & 1) as i32;
        Pair {
            addresses: [address(first_is_odd), address(1 - first_is_odd)],
            shares: if below & 1 == first_is_odd {
                [near, far]
            } else {
                [far, near]
            },
        }
    }
}

/// For each byte of two words, the magnitude of the difference.
#[inline]
fn byte_distances(first: u32, second: u32) -> u32 {
    #[cfg(not(target_os = "cuda"))]
    {
        let (first, second) = (first.to_le_bytes(), second.to_le_bytes());
        u32::from_le_bytes(std::array::from_fn(|at| first[at].abs_diff(second[at])))
    }
    #[cfg(target_os = "cuda")]
    // SAFETY: the instruction only computes.
    unsafe {
        let distances;
        std::arch::asm!(
            "vabsdiff4.u32.u32.u32 {}, {}, {}, {};",
            out(reg32) distances, in(reg32) first, in(reg32) second, in(reg32) 0, options(pure, nomem, nostack)
        );
        distances
    }
}

/// Cells by their addresses in shared memory, which have 32 bits.
#[cfg(target_os = "cuda")]
mod shared {
    use std::arch::asm;

    use super::{Cell, TileCells};

    #[inline]
    pub fn address(cells: *mut TileCells) -> u32 {
        let address: u64;
        // SAFETY: the instruction only computes.
        unsafe {
            asm!("cvta.to.shared.u64 {}, {};", out(reg64) address, in(reg64) cells, options(pure, nomem, nostack));
        }
        address as u32
    }

    /// In PTX, since the compiler would leave the fourth number out, and take two accesses for the rest.
    ///
    /// # Safety
    /// `address` is that of one of the cells, which no other lane uses, unless it is never read.
    #[inline]
    pub unsafe fn add(_: *mut TileCells, address: u32, share: f32, cell: Cell) {
        // SAFETY: the caller's promise.
        unsafe {
            asm!(
                "{{ .reg .f32 re, im, weight, unused;",
                "ld.shared.v4.f32 {{re, im, weight, unused}}, [{0}];",
                "fma.rn.f32 re, {1}, {2}, re;",
                "fma.rn.f32 im, {1}, {3}, im;",
                "fma.rn.f32 weight, {1}, {4}, weight;",
                "st.shared.v4.f32 [{0}], {{re, im, weight, unused}}; }}",
                in(reg32) address, in(reg32) share, in(reg32) cell.re, in(reg32) cell.im, in(reg32) cell.weight,
                options(nostack)
            );
        }
    }
}

/// On the host back end, addresses count from the first cell.
#[cfg(not(target_os = "cuda"))]
mod shared {
    use super::{CELL_BYTES, Cell, TileCells, element};

    pub fn address(_: *mut TileCells) -> u32 {
        0
    }

    /// # Safety
    /// `cells` are the warp's.
    pub unsafe fn add(cells: *mut TileCells, address: u32, share: f32, cell: Cell) {
        // SAFETY: `element` checks the index here, and a warp's lanes take turns on one thread.
        unsafe { (*element(cells, (address / CELL_BYTES as u32) as usize)).add_scaled(share, cell) }
    }
}
