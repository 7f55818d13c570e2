//! From `kernels.ptx` on a GPU, and as closures on the host back end.

use cumirror::{Context, DevicePointer, DeviceSlice, DeviceVolume, Kernel, Module};

use super::model::weight;
use super::types::{BenchDevice, HeatDevice, HitDevice, LabDevice, ListsDevice};

pub const PTX: &str = include_str!("kernels.ptx");

fn rows(volume: DeviceVolume<u32>) -> impl Iterator<Item = DeviceSlice<u32>> {
    let layers = (0..).map_while(move |z| volume.layer(z));
    layers.flat_map(|layer| (0..).map_while(move |y| layer.row(y)))
}

fn stir_lab(lab: LabDevice, mask: u32, amount: u32) {
    for (bench, mask) in [(lab.left, mask), (lab.right, mask >> 9)] {
        let words = [(1, bench.plain), (4, bench.pixels), (16, bench.bodies.mass)];
        // SAFETY: the launch lends the fields in the mask for writing.
        unsafe {
            for (bit, words) in words
                .into_iter()
                .chain(rows(bench.density).map(|row| (256, row)))
            {
                if mask & bit != 0 {
                    words
                        .as_mut_slice()
                        .iter_mut()
                        .for_each(|word| *word = word.wrapping_add(amount));
                }
            }
            if mask & 32 != 0 {
                bench
                    .bodies
                    .alive
                    .as_mut_slice()
                    .iter_mut()
                    .for_each(|alive| *alive ^= amount as u8 & 1);
            }
            if mask & 64 != 0 {
                bench
                    .bodies
                    .charge
                    .as_mut_slice()
                    .iter_mut()
                    .for_each(|it| *it = it.wrapping_add(amount as u16));
            }
            if mask & 128 != 0 {
                (0..amount % 50).for_each(|_| _ = bench.hits.push(amount));
            }
        }
    }
}

fn weigh_lab(lab: LabDevice, out: DeviceSlice<u64>, slot: u32) {
    // SAFETY: the launch lends `lab` for reading, and `out` for writing.
    unsafe {
        let fields = |bench: BenchDevice| {
            [
                bench.plain.as_slice().to_vec(),
                bench.lights.as_slice().to_vec(),
                bench.pixels.as_slice().to_vec(),
                bench.table.as_slice().to_vec(),
                bench.bodies.mass.as_slice().to_vec(),
                bench
                    .bodies
                    .alive
                    .as_slice()
                    .iter()
                    .map(|&it| it.into())
                    .collect(),
                bench
                    .bodies
                    .charge
                    .as_slice()
                    .iter()
                    .map(|&it| it.into())
                    .collect(),
                bench.hits.as_slice().to_vec(),
                rows(bench.density)
                    .flat_map(|row| row.as_slice())
                    .copied()
                    .collect(),
            ]
        };
        out.as_mut_slice()[slot as usize] =
            weight([lab.left, lab.right].into_iter().flat_map(fields));
    }
}

fn diffuse(heat: HeatDevice) {
    // SAFETY: the launch lends `new` for writing.
    let pairs = unsafe { heat.new.as_mut_slice().iter_mut().zip(heat.old.as_slice()) };
    pairs.for_each(|(new, old)| *new = old + heat.rate);
}

kernels! {
    stir(lab: LabDevice, mask: u32, amount: u32) {
        stir_lab(lab, mask, amount);
    }
    stir_by_pointer(lab: DevicePointer<LabDevice>, mask: u32, amount: u32) {
        // SAFETY: it is launched with `by_pointer_mut`.
        stir_lab(unsafe { *lab.as_ptr() }, mask, amount);
    }
    weigh(lab: LabDevice, out: DeviceSlice<u64>, slot: u32) {
        weigh_lab(lab, out, slot);
    }
    weigh_by_pointer(lab: DevicePointer<LabDevice>, out: DeviceSlice<u64>, slot: u32) {
        // SAFETY: it is launched with `by_pointer`.
        weigh_lab(unsafe { *lab.as_ptr() }, out, slot);
    }
    step(heat: HeatDevice) {
        diffuse(heat);
    }
    step_by_pointer(heat: DevicePointer<HeatDevice>) {
        // SAFETY: it is launched with `by_pointer_mut`.
        let heat = unsafe { &mut *heat.as_ptr() };
        diffuse(*heat);
        heat.steps += 1;
    }
    sort_out(lists: ListsDevice, len: u32) {
        for number in (0..len).filter(|number| number % 7 != 0) {
            // SAFETY: it is launched with `&mut lists`.
            unsafe {
                if !lists.by_remainder[number as usize % 3].push(number) {
                    lists.bytes.push([1, 2, 3]);
                }
                if number % 5 == 0 {
                    lists.hits.push(HitDevice { side: 2 - (number % 2) as u8, number });
                }
            }
        }
    }
    spoil(lists: ListsDevice, count: u64) {
        // SAFETY: it is launched with `&mut lists`. A list's third word is the address of its count.
        unsafe {
            let [_, _, address]: [usize; 3] = std::mem::transmute(lists.by_remainder[0]);
            std::ptr::with_exposed_provenance_mut::<u64>(address).write(count);
            lists.hits.push(HitDevice { side: 9, number: 0 });
        }
    }
}
