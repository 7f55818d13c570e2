//! The kernels of `kernels.cu`: from its PTX on a GPU, and as closures on the host back end.

use std::ops::Range;

use cumirror::{Context, DeviceOption, DevicePointer, DeviceSlice, Kernel, Mirrored, Module};

use super::model::{ALL, MESHES, NEIGHBOURS, SPARE, Walk};
use super::types::{MaterialDevice, MeshDevice, OutlineDevice, PropsDevice, Scene, SceneDevice};
use crate::rig::{Rig, fetch, launch};

impl Walk {
    fn some<T: Copy>(
        &mut self,
        items: DeviceSlice<T>,
        range: Range<usize>,
        visit: impl Fn(&mut Self, &mut T),
    ) {
        assert!(range.end <= items.len());
        self.see(range.len() as u64);
        for place in range.map(|index| items.as_ptr().wrapping_add(index)) {
            // SAFETY: the place lies in a buffer that the kernel was lent, for writing unless the amount is 0.
            unsafe {
                match self.amount {
                    0 => visit(self, &mut place.read()),
                    _ => visit(self, &mut *place),
                }
            }
        }
    }

    fn all<T: Copy>(&mut self, items: DeviceSlice<T>, visit: impl Fn(&mut Self, &mut T)) {
        self.some(items, 0..items.len(), visit);
    }

    fn is_there<T>(&mut self, items: DeviceSlice<T>) -> bool {
        // Not the comparison below: optimising, Rust 1.95 drops one that is both cast and branched on.
        self.see(items.address().min(1));
        items.address() != 0
    }

    fn device_limit(&mut self, limit: &mut DeviceOption<u32>) {
        self.see(limit.tag.into());
        if limit.tag == 1 {
            self.word(&mut limit.value);
        }
        if self.flips() {
            (limit.tag, limit.value) = (1 - limit.tag, self.amount);
        }
    }

    fn device_material(&mut self, MaterialDevice { tag, data }: &mut MaterialDevice) {
        self.see((*tag).into());
        // SAFETY: the tag says which member of the union holds a value.
        unsafe {
            match tag {
                0 => (data.Matte.albedo.iter_mut()).for_each(|word| self.word(word)),
                1 => {
                    self.see(data.Glass.0.into());
                    self.see(data.Glass.1 >> 1);
                    *tag += u32::from(self.flips());
                }
                _ if self.flips() => {
                    (*tag, data.Glass.0, data.Glass.1) = (1, 7, self.amount.into())
                }
                _ => {}
            }
        }
    }

    fn device_outline(&mut self, OutlineDevice { tag, data }: &mut OutlineDevice) {
        self.see((*tag).into());
        if *tag == 1 {
            self.all(data.Path.0, Self::word);
        } else if *tag == 2 {
            self.all(data.Named.name, Self::letter);
            self.word(&mut data.Named.weight);
        }
    }

    fn device_mesh(&mut self, mesh: &mut MeshDevice) {
        self.all(mesh.name, Self::letter);
        self.word(&mut mesh.scale);
        self.all(mesh.vertices, Self::word);
        self.all(mesh.faces, |walk, face| walk.all(*face, Self::short));
        self.device_material(&mut mesh.material);
        self.device_limit(&mut mesh.parent);
        self.device_outline(&mut mesh.outline);
    }

    fn device_props(&mut self, props: &mut PropsDevice) {
        self.letter(&mut props.range.0);
        self.word(&mut props.range.1);
        self.see(props.camera.on.into());
        self.word(&mut props.camera.eye[2]);
        self.all(props.palette, Self::word);
        self.all(props.title, Self::letter);
        self.all(props.materials, Self::device_material);
        self.device_material(&mut props.finish);
        self.device_limit(&mut props.limit);
        self.device_outline(&mut props.outline);
        self.see(props.focus.tag.into());
        if props.focus.tag == 1 {
            self.device_mesh(&mut props.focus.value);
        }
        if self.is_there(props.deep) {
            self.all(props.deep, |walk, rows| {
                walk.all(*rows, |walk, row| walk.all(*row, Self::letter));
            });
        }
        self.all(props.tags, |walk, tag| {
            if walk.is_there(*tag) {
                walk.all(*tag, Self::letter);
            }
        });
    }
}

type Walking<S> = (S, u32, u32, u32, u32, DeviceSlice<u64>, u32);

fn walk((scene, list, start, end, amount, out, slot): Walking<&mut SceneDevice>) {
    let mut walk = Walk { hash: 0, amount };
    let within = |len| match list {
        ALL => 0..len,
        _ => start as usize..end as usize,
    };
    for (own, meshes) in [(MESHES, scene.meshes), (SPARE, scene.spare)] {
        if list == own || list == ALL {
            walk.some(meshes, within(meshes.len()), Walk::device_mesh);
        }
    }
    if list >= NEIGHBOURS {
        let rows = scene.neighbours;
        walk.some(rows, within(rows.len()), |walk, row| {
            walk.all(*row, Walk::word)
        });
    }
    if list == ALL {
        walk.device_props(&mut scene.props);
    }
    // SAFETY: `out` is lent for writing.
    unsafe { out.as_mut_slice()[slot as usize] = walk.hash };
}

fn walk_by_pointer(
    (scene, list, start, end, amount, out, slot): Walking<DevicePointer<SceneDevice>>,
) {
    // SAFETY: the scene is lent, for writing unless the amount is 0.
    let scene = unsafe {
        match amount {
            0 => &mut scene.as_ptr().read(),
            _ => &mut *scene.as_ptr(),
        }
    };
    walk((scene, list, start, end, amount, out, slot));
}

fn spoil((scene, how): (DevicePointer<SceneDevice>, u32)) {
    // SAFETY: it is launched with `by_pointer_mut`, and a device twin may hold any bytes.
    unsafe {
        let SceneDevice {
            meshes,
            neighbours,
            props,
            ..
        } = &mut *scene.as_ptr();
        let mesh = &mut meshes.as_mut_slice()[1];
        match how {
            0 => props.finish.tag = 9,
            1 => props.limit.tag = 9,
            2 => props.outline.tag = 9,
            3 => props.materials.as_mut_slice()[0].tag = 9,
            4 => props.title.as_mut_slice()[0] = 0xff,
            5 => mesh.material.tag = 9,
            6 => mesh.name.as_mut_slice()[0] = 0xff,
            7 => {
                mesh.vertices =
                    std::mem::transmute::<[u64; 2], DeviceSlice<u32>>([0xbad0, u64::MAX]);
                neighbours.as_mut_slice()[0] = mesh.vertices;
            }
            _ => (mesh.outline.tag, props.outline.tag) = (1, 1),
        }
    }
}

fn read_bytes((from, to): (u64, DeviceSlice<u8>)) {
    let from = std::ptr::with_exposed_provenance(from as usize);
    // SAFETY: the caller gives the address of as many bytes as `to` holds.
    unsafe { to.as_ptr().copy_from(from, to.len()) };
}

pub struct Kernels {
    pub walk: Kernel,
    pub walk_by_pointer: Kernel,
    pub spoil: Kernel,
    pub read_bytes: Kernel,
}

impl Kernels {
    pub fn load(context: &Context) -> Self {
        let [walk, walk_by_pointer, spoil, read_bytes] = if context.is_cuda() {
            let module = Module::load(context, include_str!("kernels.ptx")).unwrap();
            ["walk", "walk_by_pointer", "spoil", "read_bytes"]
                .map(|name| module.kernel(name).unwrap())
        } else {
            [
                Kernel::from_fn(
                    |_, (mut scene, list, start, end, amount, out, slot): Walking<SceneDevice>| {
                        walk((&mut scene, list, start, end, amount, out, slot));
                    },
                ),
                Kernel::from_fn(|_, arguments| walk_by_pointer(arguments)),
                Kernel::from_fn(|_, arguments| spoil(arguments)),
                Kernel::from_fn(|_, arguments| read_bytes(arguments)),
            ]
        };
        Self {
            walk,
            walk_by_pointer,
            spoil,
            read_bytes,
        }
    }

    /// Fails unless a kernel finds `scene` on the device.
    #[track_caller]
    pub fn assert_on_device(&self, rig: &Rig, twin: &Mirrored<Scene>, scene: &Scene) {
        let (stream, mut out) = (&rig.streams[1], rig.resident(&vec![0u64]));
        let arguments = (twin.by_pointer(), ALL, 0u32, 0u32, 0u32, &mut out, 0u32);
        launch(&self.walk_by_pointer, stream, arguments).unwrap();
        assert_eq!(fetch(&mut out, stream).unwrap(), [scene.weight()]);
    }
}
