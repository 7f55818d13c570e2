//! Seeded random operations on a scene, checked against ordinary values. A failure is simulated at
//! each allocation, copy and launch in turn, after which the run goes on with other values.
//! `CUMIRROR_SEEDS=N` runs more seeds.

use std::collections::BTreeSet;
use std::ops::Range;

use cumirror::{ErrorKind, Graph, Mirrored, Part, Result, Stream};

use super::kernels::Kernels;
use super::model::{ALL, MESHES, NEIGHBOURS, SPARE};
use super::types::{Dice, Props, PropsViewMut, Scene, SceneParts};
use crate::rig::{Rig, fetch, launch, value};

/// An element of a list; or with `ALL`, the props.
type Place = (u32, usize);

/// What the two twins should hold.
struct Model {
    host: Scene,
    device: Scene,
    /// The next use of the device twin sends the host's value.
    incomplete: bool,
    edited: BTreeSet<Place>,
    /// Lists whose shapes the host has changed.
    reshaped: BTreeSet<u32>,
    /// What kernels may have changed.
    lent: BTreeSet<Place>,
}

impl Scene {
    fn len(&self, list: u32) -> usize {
        [
            self.meshes.len(),
            self.spare.len(),
            self.neighbours.len(),
            1,
        ][list as usize]
    }

    fn take(&mut self, from: &Self, places: &BTreeSet<Place>) {
        for &(list, index) in places {
            match list {
                MESHES => self.meshes[index].clone_from(&from.meshes[index]),
                SPARE => self.spare[index].clone_from(&from.spare[index]),
                NEIGHBOURS => self.neighbours[index].clone_from(&from.neighbours[index]),
                _ => self.props.clone_from(&from.props),
            }
        }
    }

    fn places(&self) -> BTreeSet<Place> {
        let of = |list| (0..self.len(list)).map(move |index| (list, index));
        (MESHES..=ALL).flat_map(of).collect()
    }
}

impl Model {
    fn new(scene: Scene) -> Self {
        Self {
            device: scene.clone(),
            host: scene,
            incomplete: true,
            edited: BTreeSet::new(),
            reshaped: BTreeSet::new(),
            lent: BTreeSet::new(),
        }
    }

    fn upload(&mut self) {
        let old = std::mem::replace(&mut self.device, self.host.clone());
        self.device.take(&old, &self.lent);
        self.incomplete = false;
        self.edited.clear();
        self.reshaped.clear();
    }

    fn complete(&mut self) {
        if self.incomplete {
            self.upload();
        }
    }

    fn download(&mut self) {
        self.host
            .take(&self.device, &std::mem::take(&mut self.lent));
    }

    fn is_lent(&self, list: u32, range: Range<usize>) -> bool {
        self.lent
            .range((list, range.start)..(list, range.end))
            .count()
            > 0
    }
}

struct Subject {
    twin: Mirrored<Scene>,
    model: Model,
}

fn part(scene: SceneParts, list: u32) -> Part {
    [scene.meshes, scene.spare, scene.neighbours][list as usize]
}

/// Changes one of the props, on both the view and the value.
fn edit_props(dice: &mut Dice, mut view: PropsViewMut, own: &mut Props) -> Result<()> {
    let new = dice.props();
    macro_rules! edit {
        ($field:ident, $edit:expr) => {{
            $edit;
            own.$field = new.$field;
        }};
    }
    match dice.0.u8(..11) {
        0 => edit!(range, (*view.range.0, *view.range.1) = new.range),
        1 => edit!(
            camera,
            (*view.camera.on, *view.camera.eye) = (new.camera.on, new.camera.eye)
        ),
        2 => edit!(palette, view.palette.assign(&new.palette)?),
        3 => edit!(title, view.title.assign(&new.title)?),
        4 => edit!(materials, view.materials.assign(&new.materials)?),
        5 => edit!(finish, view.finish.set(&new.finish)),
        6 => edit!(limit, view.limit.set(&new.limit)),
        7 => edit!(outline, view.outline.set(&new.outline)?),
        8 => match (view.focus.as_mut(), &mut own.focus) {
            (Some(mut mesh), Some(own)) if dice.0.bool() => {
                mesh.faces.push(&vec![7, 8])?;
                own.faces.push(vec![7, 8]);
            }
            _ => edit!(focus, view.focus.set(&new.focus)?),
        },
        9 => match &new.deep {
            Some(deep) => {
                let rows = view.deep.get_or_insert();
                own.deep.get_or_insert_default();
                edit!(deep, rows.assign(deep)?);
            }
            None => edit!(deep, view.deep.set_none()),
        },
        _ => edit!(tags, view.tags.assign(&new.tags)?),
    }
    Ok(())
}

struct Run<'a> {
    rig: &'a Rig,
    kernels: &'a Kernels,
    dice: Dice,
    /// For each stream, where kernels put their hashes and what those should be. They are compared
    /// only at the end, so that checking orders nothing.
    hashes: [(Mirrored<Vec<u64>>, Vec<u64>); 3],
}

impl Run<'_> {
    /// Edits a place that no kernel has written.
    fn edit(&mut self, Subject { twin, model }: &mut Subject) -> Result<()> {
        let (list, dice) = (self.dice.0.u32(..=ALL), &mut self.dice);
        let len = model.host.len(list);
        let (mut view, index) = (twin.host_mut()?, dice.0.usize(..=len));
        if list == ALL {
            if !model.is_lent(ALL, 0..1) {
                model.edited.insert((ALL, 0));
                edit_props(dice, view.props, &mut model.host.props)?;
            }
            return Ok(());
        }
        let in_place = index < len && dice.0.bool();
        if in_place && model.is_lent(list, index..index + 1) {
            return Ok(());
        }
        let may_move = !model.is_lent(list, index..len);
        macro_rules! reshape {
            ($rows:expr, $own:expr, $make:expr) => {{
                match dice.0.u8(..8) {
                    0 => {
                        $rows.truncate(index);
                        $own.truncate(index);
                        model
                            .lent
                            .retain(|place| place.0 != list || place.1 < index);
                    }
                    1 => {
                        let new = dice.some($make);
                        $rows.assign(&new)?;
                        *$own = new;
                        model.lent.retain(|place| place.0 != list);
                    }
                    2..6 if index < len && may_move => {
                        let new = $make(dice);
                        $rows.set(index, &new)?;
                        $own[index] = new;
                    }
                    _ => {
                        let new = $make(dice);
                        $rows.push(&new)?;
                        $own.push(new);
                    }
                }
                model.reshaped.insert(list);
            }};
        }
        let (mut meshes, own) = match list {
            MESHES => (view.meshes, &mut model.host.meshes),
            _ => (view.spare, &mut model.host.spare),
        };
        match (list, in_place) {
            (NEIGHBOURS, false) => {
                reshape!(view.neighbours, &mut model.host.neighbours, Dice::words)
            }
            (_, false) => reshape!(meshes, own, Dice::mesh),
            (NEIGHBOURS, true) => {
                let word = dice.word();
                view.neighbours.get_mut(index).unwrap().fill(word);
                model.host.neighbours[index].fill(word);
            }
            (_, true) => {
                let (mut mesh, own) = (meshes.get_mut(index).unwrap(), &mut own[index]);
                (own.scale, own.material, own.parent) =
                    (dice.word(), dice.material(), dice.maybe(Dice::word));
                *mesh.scale = own.scale;
                mesh.material.set(&own.material);
                mesh.parent.set(&own.parent);
                mesh.vertices.fill(own.scale);
                own.vertices.fill(own.scale);
                if let Some(face) = own.faces.last_mut() {
                    face.fill(own.scale as u16);
                    mesh.faces
                        .get_mut(mesh.faces.len() - 1)
                        .unwrap()
                        .copy_from_slice(face);
                }
            }
        }
        model.edited.insert((list, index));
        Ok(())
    }

    /// Launches a walk, which changes some places that the host has not edited, or none.
    fn walk(&mut self, Subject { twin, model }: &mut Subject, lane: usize) -> Result<()> {
        let (stream, (hashes, expected)) = (&self.rig.streams[lane], &mut self.hashes[lane]);
        let (dice, slot) = (&mut self.dice.0, expected.len() as u32);
        let (list, amount) = (dice.u32(..=ALL), dice.u32(1..));
        let end = dice.usize(..=model.host.len(list));
        let range = dice.usize(..=end)..end;
        let is_clean = model.incomplete
            || match list {
                ALL => model.edited.is_empty(),
                _ => {
                    let mut edited = model.edited.range((list, range.start)..(list, range.end));
                    !model.reshaped.contains(&list) && edited.next().is_none()
                }
            };
        let (list, amount) = if is_clean && dice.bool() {
            (list, amount)
        } else {
            (ALL, 0)
        };
        let by_value = !model.is_lent(ALL, 0..1) && dice.bool();
        let pick = |scene| [part(scene, list).range(range.clone())];
        macro_rules! walk {
            ($kernel:ident, $scene:expr) => {{
                let (start, end) = (range.start as u32, range.end as u32);
                launch(
                    &self.kernels.$kernel,
                    stream,
                    ($scene, list, start, end, amount, hashes, slot),
                )?
            }};
        }
        match (amount, list, by_value) {
            (0, _, true) => walk!(walk, &*twin),
            (0, _, false) => walk!(walk_by_pointer, twin.by_pointer()),
            (_, ALL, _) => walk!(walk_by_pointer, twin.by_pointer_mut()),
            (_, _, true) => walk!(walk, twin.writing(pick)),
            (_, _, false) => walk!(walk_by_pointer, twin.by_pointer_mut().writing(pick)),
        }
        model.complete();
        expected.push(model.device.walk(list, range.clone(), amount));
        match (amount, list) {
            (0, _) => {}
            (_, ALL) => model.lent = model.device.places(),
            _ => model.lent.extend(range.map(|index| (list, index))),
        }
        Ok(())
    }

    /// Changes both sides at will. Whichever wins, the two must end up with one valid value.
    fn quarrel(&mut self, subject: &mut Subject, stream: &Stream) -> Result<()> {
        let mut out = Mirrored::new(&self.rig.context, &vec![0u64])?;
        for _ in 0..3 {
            let arguments = (
                subject.twin.by_pointer_mut(),
                ALL,
                0u32,
                0u32,
                self.dice.word() | 1,
                &mut out,
                0u32,
            );
            let outcome = launch(&self.kernels.walk_by_pointer, stream, arguments).and_then(|()| {
                subject.model = Model::new(value(&subject.twin)?);
                self.edit(subject)
            });
            outcome.or_else(|error| {
                if error.kind() == ErrorKind::Conflict {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
        }
        subject.twin.force_to_device(stream)?;
        subject.model = Model::new(fetch(&mut subject.twin, stream)?);
        subject.model.upload();
        Ok(())
    }

    fn replace(&mut self, Subject { twin, model }: &mut Subject, stream: &Stream) -> Result<()> {
        let scene = self.dice.scene();
        let outcome = twin.copy_from(&scene, stream);
        if outcome.is_ok() || value(twin)? != model.host {
            *model = Model::new(scene);
        }
        outcome
    }

    fn step(&mut self, choice: u8, [subject, other]: [&mut Subject; 2], lane: usize) -> Result<()> {
        let (stream, Subject { twin, model }) = (&self.rig.streams[lane], &mut *subject);
        match choice {
            0..5 => self.replace(subject, stream)?,
            5..35 => self.edit(subject)?,
            35..60 => self.walk(subject, lane)?,
            60..72 => twin.copy_to_device(stream).map(|()| model.upload())?,
            72..75 => {
                twin.shrink_to_fit()?;
                twin.copy_to_device(stream).map(|()| model.upload())?;
            }
            75..80 => {
                twin.swap(|scene| [scene.meshes, scene.spare])?;
                for scene in [&mut model.host, &mut model.device] {
                    std::mem::swap(&mut scene.meshes, &mut scene.spare);
                }
                let swapped = |list: u32| if list < NEIGHBOURS { 1 - list } else { list };
                for places in [&mut model.edited, &mut model.lent] {
                    *places = places
                        .iter()
                        .map(|&(list, index)| (swapped(list), index))
                        .collect();
                }
                model.reshaped = model.reshaped.iter().copied().map(swapped).collect();
            }
            80..84 => assert_eq!(value(twin)?, model.host),
            84..86 => launch(
                &self.rig.kernels.stall,
                stream,
                (0u64, self.dice.0.u64(..500_000)),
            )?,
            86..94 => {
                twin.copy_to_host(stream).map(|()| model.download())?;
                assert_eq!(value(twin)?, model.host);
            }
            94..97 => {
                other
                    .twin
                    .copy_to_device(stream)
                    .map(|()| other.model.upload())?;
                twin.copy_from_mirror(&other.twin, stream)?;
                self.kernels_see(subject, &other.model.device, lane)?;
            }
            _ => self.quarrel(subject, stream)?,
        }
        Ok(())
    }

    /// Expects a new value on the device, and fetches it.
    fn kernels_see(&mut self, subject: &mut Subject, scene: &Scene, lane: usize) -> Result<()> {
        subject.model = Model::new(scene.clone());
        subject.model.upload();
        subject.model.lent = scene.places();
        self.walk(subject, lane)?;
        subject.twin.copy_to_host(&self.rig.streams[lane])?;
        subject.model.download();
        Ok(())
    }

    /// Goes on after a step that failed, with values that the step has not seen.
    fn recover(
        &mut self,
        choice: u8,
        [subject, other]: [&mut Subject; 2],
        lane: usize,
    ) -> Result<()> {
        let stream = &self.rig.streams[lane];
        match choice {
            86..94 if self.dice.0.bool() => self.step(choice, [subject, other], lane)?,
            86.. => self.replace(subject, stream)?,
            _ if self.dice.0.u8(..4) == 0 => self.replace(subject, stream)?,
            _ => assert_eq!(value(&subject.twin)?, subject.model.host),
        }
        for subject in [subject, other] {
            self.edit(subject)?;
            subject.twin.copy_to_device(stream)?;
            subject.model.upload();
            self.walk(subject, lane)?;
        }
        Ok(())
    }

    /// Runs the steps, with a failure at the operation that `failing` counts to, and says whether it came.
    fn run(rig: &Rig, kernels: &Kernels, seed: u64, steps: usize, failing: usize) -> Result<bool> {
        let hashes = [(); 3].map(|()| (rig.resident(&vec![0u64; steps + 2]), Vec::new()));
        let mut run = Run {
            rig,
            kernels,
            dice: Dice::new(seed),
            hashes,
        };
        let [mut a, mut b] = [(); 2].map(|()| run.dice.scene()).map(|scene| Subject {
            twin: Mirrored::new(&rig.context, &scene).unwrap(),
            model: Model::new(scene),
        });
        let (mut graph, mut failed) = (Graph::new(), false);
        rig.context.simulate_failure(failing);
        for _ in 0..steps {
            let (choice, lane) = (run.dice.0.u8(..100), run.dice.0.usize(..3));
            if run.dice.0.u8(..4) == 0 {
                std::mem::swap(&mut a, &mut b);
            }
            let outcome = if failing == 0 && run.dice.0.u8(..8) == 0 {
                graph.run(&rig.streams[lane], || {
                    run.step(choice, [&mut a, &mut b], lane)
                })
            } else {
                run.step(choice, [&mut a, &mut b], lane)
            };
            if let Err(error) = outcome {
                assert!(error.to_string().contains("simulated"), "{error:?}");
                failed = true;
                run.recover(choice, [&mut a, &mut b], lane)?;
            }
        }
        let came = rig.context.simulate_failure(0) == 0;
        for Subject { twin, model } in [&mut a, &mut b] {
            twin.copy_to_device(&rig.streams[0])
                .map(|()| model.upload())?;
            kernels.assert_on_device(rig, twin, &model.device);
            assert_eq!(fetch(twin, &rig.streams[0])?, model.device);
        }
        for (hashes, expected) in &mut run.hashes {
            assert_eq!(fetch(hashes, &rig.streams[0])?[..expected.len()], *expected);
        }
        assert_eq!(failed, came && failing > 0, "a failure was not reported");
        Ok(failed)
    }
}

fn seeds(usual: u64) -> Range<u64> {
    0..std::env::var("CUMIRROR_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

on_both! {
    fn random_operations_on_a_scene_agree_with_the_model(rig) {
        let kernels = Kernels::load(&rig.context);
        for seed in seeds(6) {
            println!("seed {seed}");
            Run::run(rig, &kernels, seed, 250, 0)?;
        }
    }

    fn a_scene_survives_a_failure_at_each_operation(rig) {
        let kernels = Kernels::load(&rig.context);
        for seed in seeds(2) {
            let mut failing = 1;
            while {
                println!("seed {seed}, failing at {failing}");
                Run::run(rig, &kernels, seed, 16, failing)?
            } {
                failing += 1;
            }
            assert!(failing > 5, "only {failing} operations");
        }
    }
}
