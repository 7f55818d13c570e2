//! The kernels of local resolution. They are compiled to `locres.ptx`, and also run on the host.

use cumirror::{Mirror, gpu::*};

use crate::types;

/// This many threads share the frequencies of one shell of one window.
pub const SHELL_LANES: usize = 32;
/// Stands for a place of the lattice that has no window.
pub const NO_WINDOW: u32 = u32::MAX;

/// Soft balls on a cubic lattice that starts at the first voxel. All lengths are in voxels.
#[derive(Mirror)]
pub struct Lattice {
    /// The box.
    pub side: u32,
    /// The spacing.
    pub step: u32,
    /// The furthest that a window reaches from its centre, along an axis.
    pub reach: u32,
    /// The side of the cube that is cut around each window.
    pub cube: u32,
    /// The weight by the squared distance from the centre. Past its end the weight is 0.
    pub profile: Vec<f32>,
    /// For each window, the x, y and z of its centre and of its cube's first voxel.
    pub placements: Vec<[[u32; 3]; 2]>,
    /// For each place of the lattice, with x fastest, its window or [`NO_WINDOW`].
    pub windows: Vec<u32>,
}

/// The values of a cube's half spectrum, by shell.
#[derive(Mirror)]
pub struct ShellIndex {
    /// The values in one half spectrum.
    pub cells: u32,
    /// Where each shell starts in `members`, and where the last ends.
    pub starts: Vec<u32>,
    /// The indices of the values.
    pub members: Vec<u32>,
}

/// As [`types::coordinates`], in 32 bits.
fn coordinates(index: usize, width: u32, height: u32) -> [u32; 3] {
    types::coordinates(index, width as usize, height as usize).map(|at| at as u32)
}

impl LatticeRef<'_> {
    fn weight(&self, centre: [u32; 3], voxel: [u32; 3]) -> f32 {
        let square = |axis: usize| centre[axis].abs_diff(voxel[axis]).pow(2);
        let squared = square(0) + square(1) + square(2);
        self.profile.get(squared as usize).copied().unwrap_or(0.0)
    }

    /// The sum over the windows of their weight in the voxel at `index`, times their value.
    fn blend(&self, index: usize, values: &[f32]) -> f32 {
        let (step, places) = (self.step, self.side.div_ceil(self.step));
        let voxel = coordinates(index, self.side, self.side);
        let near = |axis: usize| {
            let first = voxel[axis].saturating_sub(self.reach).div_ceil(step);
            first..((voxel[axis] + self.reach) / step + 1).min(places)
        };
        let (along_x, along_y, mut sum) = (near(0), near(1), 0.0);
        for z in near(2) {
            for y in along_y.clone() {
                let row = (z * places + y) as usize * places as usize;
                for x in along_x.clone() {
                    if let Some(value) = values.get(self.windows[row + x as usize] as usize) {
                        sum += value * self.weight([x * step, y * step, z * step], voxel);
                    }
                }
            }
        }
        sum
    }
}

/// Cuts the cubes of the windows from `first` on out of a map, and weights them. Cubes past the last
/// window are zero.
#[kernel]
pub fn cut_windows(
    thread: Thread,
    #[each] cut: &mut f32,
    lattice: &Lattice,
    map: &[f32],
    first: u32,
) {
    let (cube, side) = (lattice.cube, lattice.side as usize);
    let [x, y, sections] = coordinates(thread.index(), cube, cube);
    *cut = match lattice.placements.get((first + sections / cube) as usize) {
        Some(&[centre, corner]) => {
            let [x, y, z] = [corner[0] + x, corner[1] + y, corner[2] + sections % cube];
            map[(z as usize * side + y as usize) * side + x as usize]
                * lattice.weight(centre, [x, y, z])
        }
        None => 0.0,
    };
}

/// For each cube, shell and lane, the cross term and the two powers of two sets of half spectra.
#[kernel]
pub fn sum_lanes(
    thread: Thread,
    #[each] sums: &mut [f64; 3],
    index: &ShellIndex,
    first: &[[f32; 2]],
    second: &[[f32; 2]],
) {
    let shells = index.starts.len() as u32 - 1;
    let [lane, shell, cube] =
        coordinates(thread.index(), SHELL_LANES as u32, shells).map(|at| at as usize);
    let members = &index.members[index.starts[shell] as usize..index.starts[shell + 1] as usize];
    let mut own = [0.0; 3];
    for &member in members.iter().skip(lane).step_by(SHELL_LANES) {
        let at = cube * index.cells as usize + member as usize;
        let ([ar, ai], [br, bi]) = (first[at].map(f64::from), second[at].map(f64::from));
        own = [
            own[0] + ar * br + ai * bi,
            own[1] + ar * ar + ai * ai,
            own[2] + br * br + bi * bi,
        ];
    }
    *sums = own;
}

/// Adds up the lanes of [`sum_lanes`], always in the same order.
#[kernel]
pub fn add_lanes(thread: Thread, #[each] sums: &mut [f64; 3], lanes: &[[f64; 3]]) {
    let own = &lanes[thread.index() * SHELL_LANES..][..SHELL_LANES];
    *sums = own.iter().fold([0.0; 3], |sum, lane| {
        [sum[0] + lane[0], sum[1] + lane[1], sum[2] + lane[2]]
    });
}

/// Multiplies a box's half spectrum by a gain for each squared frequency, or 0 past the last.
#[kernel]
pub fn filter_band(
    thread: Thread,
    #[each] band: &mut [f32; 2],
    #[each] whole: &[f32; 2],
    gains: &[f32],
    side: u32,
) {
    let [x, y, z] = coordinates(thread.index(), side / 2 + 1, side);
    let squared = x * x + y.min(side - y).pow(2) + z.min(side - z).pow(2);
    *band = gains
        .get(squared as usize)
        .map_or([0.0; 2], |gain| [whole[0] * gain, whole[1] * gain]);
}

/// In each voxel, the sum over the windows of their weight there times their value.
#[kernel]
pub fn blend(thread: Thread, #[each] voxel: &mut f32, lattice: &Lattice, values: &[f32]) {
    *voxel = lattice.blend(thread.index(), values);
}

/// Adds a band times the blend of the windows' shares of it.
#[kernel]
pub fn add_band(
    thread: Thread,
    #[each] voxel: &mut f32,
    #[each] band: &f32,
    lattice: &Lattice,
    shares: &[f32],
) {
    *voxel += band * lattice.blend(thread.index(), shares);
}
