//! Makes a set of the rows that have been collected.

use cumirror_fourier::Optics;

use super::collect::{Collector, ONLY_IMAGE, Remark, ValueCounts};
use super::locate::Locator;
use super::ranges::check_pixel_size;
use super::set::{Details, ParticleSet, Replaced, Source};
use super::stacks::StackNames;
use super::{dialects, halves, spread, units};
use crate::error::{Error, Fault, Result, ensure};
use crate::images::Stack;
use crate::notice::Notice;
use crate::star::Table;
use crate::suspicion::Suspicion;

/// `outline` is that of a STAR file. The set's suspicions are not settled yet.
pub fn assemble(
    mut table: Collector,
    has_ctf: bool,
    outline: &[Table],
    locator: Locator,
) -> Result<ParticleSet> {
    check_something_is_left(&table)?;
    let options = table.options;
    let mut names = vec![Box::default(); table.stack_names.len()];
    for (name, index) in std::mem::take(&mut table.stack_names) {
        names[index as usize] = name;
    }
    let (stacks, sides) = open_stacks(&mut table, &names, &locator)?;
    let optics_rows = table.groups.iter().map(|group| group.listed).collect();
    let (optics, has_pixel_size) = finish_optics(&mut table, &sides, stacks.first())?;
    gather_remarks(&mut table, &optics, &stacks);
    let labels = (options.label.as_ref()).map(|_| table.labels.finish(&mut table.particles));
    let (mut split, mut families) = (None, Vec::new());
    if options.halves && (!options.only_own_halves || table.halves.0.len() > 1) {
        let halves = halves::assign(&mut table, &optics, &names, &stacks)?;
        (split, families) = (Some(halves.0), halves.1);
    }
    let tags = table.tags.iter().enumerate().filter(|_| options.for_copy);
    let details = tags.map(|(index, &tags)| Details {
        tags,
        families: families.get(index).copied().unwrap_or_default(),
        views: 1,
    });
    let is_corrected = |group: u32| optics[group as usize].ctf_corrected;
    table.particles.shrink_to_fit();
    let mut set = ParticleSet {
        has_ctf: has_ctf && !table.particles.iter().all(|view| is_corrected(view.optics)),
        has_pixel_size,
        dihedral_axis_on_y: table.dihedral_axis_on_y,
        has_one_reference: table.has_one_reference,
        particles: table.particles,
        optics,
        stacks,
        table: table.table.to_owned(),
        program: table.program,
        side_files: table.side_files,
        left_out: table.left_out,
        rows: table.rows,
        table_rows: table.table_rows,
        split,
        labels,
        tilts: None,
        notices: table.notices,
        source: Source {
            stamp: table.stamp,
            locator,
            passthrough: options.passthrough.clone(),
            line: table.line,
            stack_names: names,
            tilt_images: None,
            outline: outline.to_vec(),
            optics_rows,
            details: details.collect(),
            ctf_is_read: options.ctf,
            suspicions: table.suspicions,
            replaced: Replaced::default(),
            opening: None,
        },
    };
    if let Some(tomography) = table.tomography {
        spread::spread(&mut set, tomography, &table.picks, options)?;
    }
    Ok(set)
}

/// The stacks, if they are wanted, and the side of each optics group that they tell.
fn open_stacks(
    table: &mut Collector,
    names: &[Box<[u8]>],
    locator: &Locator,
) -> Result<(Vec<Stack>, Vec<Option<usize>>)> {
    let (options, none) = (table.options, (Vec::new(), vec![None; table.groups.len()]));
    if options.without_images.is_some() || options.whole_series.is_some() {
        let unnumbered = table
            .particles
            .iter_mut()
            .filter(|particle| particle.image == ONLY_IMAGE);
        unnumbered.for_each(|particle| particle.image = 0);
        return Ok(none);
    }
    let claimed_sides = Vec::from_iter(table.groups.iter().map(|group| group.side));
    let names = StackNames {
        table: table.table,
        program: table.program,
        names,
        locator,
    };
    let open = match names.open(&mut table.particles, &claimed_sides) {
        // They are tried again, and the fault is reported, when images are needed.
        Err(_) if options.is_opening => return Ok(none),
        open => open?,
    };
    // `1@FILE` is how some programs name a volume.
    if table.claims_volumes
        && (open.stacks.iter()).all(|stack| stack.images as usize == stack.side)
        && table.particles.iter().all(|particle| particle.image == 0)
    {
        return Err(dialects::subtomograms(table.table));
    }
    table.notices.extend(open.notices);
    Ok((open.stacks, open.sides))
}

/// Completes the notices and the suspicions, now that all rows are known.
fn gather_remarks(table: &mut Collector, optics: &[Optics], stacks: &[Stack]) {
    for (bit, remark) in std::mem::take(&mut table.remarks).into_iter().enumerate() {
        match remark {
            _ if table.true_remarks >> bit & 1 == 0 => {}
            Remark::Notice(notice) => table.notices.push(notice),
            Remark::Suspicion(suspicion) => table.suspicions.push(suspicion),
        }
    }
    if table.negative_weights > 0 {
        table
            .notices
            .push(Notice::NegativeWeights(table.negative_weights));
    }
    let (particles, program) = (&table.particles, table.program);
    if table.has_micrographs_pixel_size && !stacks.is_empty() {
        let sizes = particles.iter().map(|view| {
            let of_micrographs = optics[view.optics as usize].pixel_size_angstrom;
            (
                of_micrographs,
                stacks[view.stack as usize].pixel_size_angstrom(),
            )
        });
        let mut unconfirmed = sizes.filter(|(taken, stated)| {
            stated.is_none_or(|stated| (taken / stated - 1.0).abs() > 1e-2)
        });
        table
            .suspicions
            .extend(
                unconfirmed
                    .next()
                    .map(|(taken, stated)| Suspicion::PixelSizeOfMicrographs {
                        of_micrographs: taken as f32,
                        of_stack: stated.map(|size| size as f32),
                    }),
            );
    }
    table
        .suspicions
        .extend(units::of_geometry(particles, optics, program));
    match &table.tomography {
        _ if !table.options.ctf => {}
        Some(tomography) => {
            let tilts = tomography.tilts_in_use(&table.picks, table.options);
            table
                .suspicions
                .extend(units::of_ctfs(tilts.iter().map(|tilt| &tilt.ctf), program));
        }
        None => {
            let with_ctf = particles
                .iter()
                .filter(|view| !optics[view.optics as usize].ctf_corrected);
            table
                .suspicions
                .extend(units::of_ctfs(with_ctf.map(|view| &view.ctf), program));
        }
    }
}

fn check_something_is_left(table: &Collector) -> Result<()> {
    let (shown, left_out) = (table.table.display(), table.left_out);
    if table.particles.is_empty() {
        let listed = |tally: &ValueCounts, is_wanted: bool| {
            Vec::from_iter(
                tally
                    .0
                    .iter()
                    .filter(|_| is_wanted)
                    .map(|(&value, &rows)| (value, rows)),
            )
        };
        return Err(Error::from(Fault::NothingLeft {
            rows: [left_out.unselected, left_out.disabled, left_out.bad],
            classes: listed(&table.classes, table.options.class.is_some()),
            subsets: listed(&table.halves, table.options.subset.is_some()),
        })
        .at(table.table));
    }
    ensure!(
        table.particles.iter().any(|particle| particle.weight > 0.0),
        "{shown}: no particle has a positive weight"
    );
    ensure!(
        !table.options.ctf
            || table
                .particles
                .iter()
                .any(|particle| particle.ctf.scale != 0.0),
        "{shown}: the CTF's scale is 0 for every particle"
    );
    Ok(())
}

/// Completes the optics groups, and says whether anything gave their pixel size.
fn finish_optics(
    table: &mut Collector,
    sides: &[Option<usize>],
    first_stack: Option<&Stack>,
) -> Result<(Vec<Optics>, bool)> {
    let options = table.options;
    let usual_side = first_stack
        .map(|stack| stack.side)
        .or(options.without_images)
        .or(options.whole_series.as_ref().map(|series| series.side))
        .unwrap_or(0);
    let groups = std::mem::take(&mut table.groups);
    let first_used = groups[table.particles[0].optics as usize].pixel_size_angstrom;
    let (mut notice, mut has_pixel_size) = (None, true);
    let mut finished = Vec::with_capacity(groups.len());
    for (group, side) in groups.into_iter().zip(sides) {
        // A group that no particle uses must not stop the run.
        let given = group
            .pixel_size_angstrom
            .or(first_used.filter(|_| side.is_none()));
        let forced = options.override_pixel_size_angstrom;
        let pixel_size_angstrom = match (forced, given, options.fallback_pixel_size_angstrom) {
            (Some(forced), Some(given), _) if (forced / given - 1.0).abs() > 1e-4 => {
                let given = given as f32;
                notice.get_or_insert(Notice::PixelSizeOverruled {
                    taken: forced,
                    given,
                });
                forced
            }
            (Some(size), _, _) | (None, Some(size), _) => size,
            (None, None, Some(size)) => {
                notice.get_or_insert(Notice::PixelSizeAssumed {
                    taken: size as f32,
                    from_stack: false,
                });
                size
            }
            (None, None, None) if options.ctf => {
                return Err(Error::from(Fault::NoPixelSize { for_ctf: true }).at(table.table));
            }
            (None, None, None) => {
                let stated = first_stack.and_then(Stack::pixel_size_angstrom);
                let size = stated
                    .filter(|&size| check_pixel_size(size).is_ok())
                    .unwrap_or(1.0);
                // Programs that know no pixel size write 1.
                has_pixel_size &= size != 1.0;
                notice.get_or_insert(Notice::PixelSizeAssumed {
                    taken: size as f32,
                    from_stack: size != 1.0,
                });
                size
            }
        };
        check_pixel_size(pixel_size_angstrom)?;
        let mut optics = group.optics;
        optics.side = side.or(group.side).unwrap_or(usual_side);
        optics.pixel_size_angstrom = pixel_size_angstrom;
        optics.phase_flipped |= options.phase_flipped;
        finished.push(optics);
    }
    table.notices.extend(notice);
    Ok((finished, has_pixel_size))
}
