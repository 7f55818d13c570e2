//! Fits a table that was opened once to each of its uses, without reading it again.

use foldhash::HashSet;

use super::collect::wanted_rows;
use super::halves::SplitOrigin;
use super::labels::Labels;
use super::options::{Label, ReadOptions, TiltSign, Weights};
use super::program::Program;
use super::set::ParticleSet;
use super::stacks::StackNames;
use crate::error::{At, Error, Fault, Need, Result, ensure, fault};
use crate::files::{changed, excerpt};
use crate::notice::Notice;
use crate::setting::Setting;
use crate::threads::in_pool;

impl ParticleSet {
    /// What [`read_particles`](super::read_particles) would give with these options, of the views of
    /// a set that was [opened](super::open_particles). Also returns the indices of those it kept.
    ///
    /// The result may be empty, or lie in one half set, as a batch may: see [`Self::check_whole`].
    /// With `without_images`, its stacks need not exist.
    pub fn narrow(&self, options: &ReadOptions) -> Result<(Self, Vec<u32>)> {
        ensure!(
            self.source.opening.is_some() && !options.halves_by_order,
            Unsupported,
            "only a table that was opened can be narrowed, and not into halves by order"
        );
        let options = &*options.for_table(self.has_ctf, self.table_rows)?;
        if options.class_need().is_some() && self.notices.iter().any(has_other_classes) {
            return self.with_poses_of_classes()?.narrow(options);
        }
        self.check_has(options)?;
        let kept = self.kept_by(options)?;
        let mut set = self.select(&kept)?;
        set.left_out.unselected += self.particle_count() - set.particle_count();
        if options.without_images.is_none() {
            set.find_images()?;
        }
        for optics in &mut set.optics {
            optics.phase_flipped |= options.phase_flipped;
            if optics.side == 0 {
                optics.side = options.without_images.unwrap_or(0);
            }
            // The table was opened with RELION's sign of the beam tilt.
            match (options.cs_tilt, &mut optics.beam_tilt) {
                _ if set.program != Program::CryoSparc => {}
                (Some(TiltSign::Minus), Some(tilt)) => {
                    tilt.milliradians = tilt.milliradians.map(|angle| -angle)
                }
                (None, tilt) => *tilt = None,
                _ => {}
            }
        }
        set.resolve_suspicions(options, options.ctf)?;
        set.weigh(options.weights)?;
        if let Some(label) = &options.label {
            set.label(label)?;
        }
        let is_made = set
            .split
            .is_some_and(|split| split.origin == SplitOrigin::Made);
        if !options.halves || options.only_own_halves && is_made {
            set.split = None;
            set.notices.retain(|notice| !notice.is_about_halves());
        }
        Ok((set, kept))
    }

    /// Fails if a narrowed set is too little for a job of its own: it is empty, or a half set is.
    pub fn check_whole(&self, options: &ReadOptions) -> Result<()> {
        let left_out = self.left_out;
        let empty_half =
            (self.split).and_then(|split| split.sizes.iter().position(|&size| size == 0));
        let fault = match empty_half {
            _ if self.particles.is_empty() => Fault::NothingLeft {
                rows: [left_out.unselected, left_out.disabled, left_out.bad],
                classes: Vec::new(),
                subsets: Vec::new(),
            },
            Some(half) => Fault::EmptyHalf {
                half: half as u8 + 1,
                selection: options.selection(),
            },
            None if self.particles.iter().any(|view| view.weight > 0.0) => return Ok(()),
            None => Fault::Invalid("no particle has a positive weight".into()),
        };
        Err(Error::from(fault).at(&self.table))
    }

    /// The same rows of a cryoSPARC table, with the pose of each one's class in place of the
    /// consensus. This alone reads the table again.
    fn with_poses_of_classes(&self) -> Result<Self> {
        let opening = self.source.opening.as_ref().expect("the set was opened");
        let mut all = opening.read(|read| {
            (read.ctf, read.halves) = (self.source.ctf_is_read, self.split.is_some());
            read.label = Some(Label::Class);
        })?;
        let views = self
            .rows
            .iter()
            .map(|row| all.rows.binary_search(row).ok().map(|view| view as u32));
        let views: Option<Vec<_>> = views.collect();
        let views = views.filter(|_| all.source.stamp.is_like(self.source.stamp));
        all.labels = None;
        all.particles.iter_mut().for_each(|view| view.group = 0);
        all.source.opening = Some(opening.clone());
        let mut set = all.select(
            &views.ok_or_else(|| changed(&self.table, "has changed since it was opened"))?,
        )?;
        set.replace(self.replacement())?;
        Ok(set)
    }

    /// Fails if the options need something that could not be read.
    fn check_has(&self, options: &ReadOptions) -> Result<()> {
        let details = &self.source.details;
        let wants_class = options.class_need().is_some();
        if options.ctf && !self.source.ctf_is_read {
            Err(self.fault_with(|read| read.ctf = true))
        } else if options.halves && !options.only_own_halves && self.split.is_none() {
            Err(self.fault_with(|read| read.halves = true))
        } else if options.subset.is_some() && details.iter().any(|row| row.tags.half.is_none()) {
            Err(self.fault_with(|read| read.subset = options.subset))
        } else if wants_class && details.iter().any(|row| row.tags.class.is_none()) {
            Err(self.fault_with(|read| read.class = Some(options.class.unwrap_or(1))))
        } else {
            Ok(())
        }
    }

    /// Reads the table again, to say why it cannot give what `ask` asks for.
    fn fault_with(&self, ask: impl FnOnce(&mut ReadOptions)) -> Error {
        let again = self
            .source
            .opening
            .as_ref()
            .map(|opening| opening.read(ask));
        let fault = again.and_then(Result::err);
        fault.unwrap_or_else(|| changed(&self.table, "has changed since it was opened"))
    }

    fn kept_by(&self, options: &ReadOptions) -> Result<Vec<u32>> {
        let wanted = wanted_rows(options, self.table_rows).at(|| &self.table)?;
        let is = |tag: Option<i32>, wanted: Option<i64>| {
            wanted.is_none() || tag.map(i64::from) == wanted
        };
        let mut particles = HashSet::default();
        let is_kept = |&view: &u32| {
            let (tags, row) = (
                self.source.details[view as usize].tags,
                self.rows[view as usize],
            );
            is(tags.half, options.subset.map(i64::from))
                && is(tags.class, options.class)
                && (wanted.as_ref()).is_none_or(|rows| rows.binary_search(&row).is_ok())
                && options.first.is_none_or(|first| {
                    let particle = self.particle_of(view as usize);
                    particles.len() < first && particles.insert(particle)
                        || particles.contains(&particle)
                })
        };
        Ok((0..self.particles.len() as u32).filter(is_kept).collect())
    }

    /// Opens the stacks, if the table was opened without them.
    fn find_images(&mut self) -> Result<()> {
        if self.stacks.len() == self.source.stack_names.len() {
            return Ok(());
        }
        let names = StackNames {
            table: &self.table,
            program: self.program,
            names: &self.source.stack_names,
            locator: &self.source.locator,
        };
        let claimed = Vec::from_iter(
            self.optics
                .iter()
                .map(|optics| Some(optics.side).filter(|&side| side > 0)),
        );
        let open = in_pool(|| names.open(&mut self.particles, &claimed))?;
        // A stack of tilts may hold the hidden ones too, and then each is under its own number.
        for (view, &(site, tilt)) in self
            .particles
            .iter_mut()
            .zip(self.tilts.iter().flat_map(|all| &all.views))
        {
            let all = self.tilts.as_ref().expect("these are its views");
            let tilts = all.tomograms[all.sites[site as usize].tomogram as usize]
                .tilts
                .len();
            if open.stacks[view.stack as usize].claimed_images() as usize == tilts {
                view.image = tilt;
            }
        }
        let usual = open.stacks.first().map_or(0, |stack| stack.side);
        for ((optics, side), claimed) in self.optics.iter_mut().zip(open.sides).zip(claimed) {
            optics.side = side.or(claimed).unwrap_or(usual);
        }
        self.stacks = open.stacks;
        self.notices.extend(open.notices);
        Ok(())
    }

    /// A column that `setting` needs, with one text for each view.
    fn needed(&self, label: &str, setting: Setting) -> Result<Vec<Vec<u8>>> {
        let label = label.trim_start_matches('_');
        if !self
            .column_names()?
            .iter()
            .any(|name| name.eq_ignore_ascii_case(label))
        {
            let (column, need) = (excerpt(label.as_bytes()), Need::Setting(setting));
            return Err(Error::from(Fault::MissingColumn { column, need }).at(&self.table));
        }
        let spelt = match self.program {
            Program::CryoSparc => None,
            _ => self.texts(label)?.filter(|_| !self.is_replaced(label)),
        };
        let texts = match spelt {
            Some(texts) => texts,
            None => self.column(label)?.into_texts(),
        };
        ensure!(
            texts.len() == self.particles.len(),
            "the field {label} does not hold text or one number"
        );
        Ok(texts)
    }

    fn weigh(&mut self, weights: Weights) -> Result<()> {
        let (label, setting) = match weights {
            _ if self.source.replaced.weights => return Ok(()),
            Weights::None => return Ok(()),
            Weights::FigureOfMerit => ("rlnParticleFigureOfMerit", Setting::FigureOfMerit),
            Weights::Weight => ("weight", Setting::Weight),
        };
        let (texts, mut negative) = (self.needed(label, setting)?, 0);
        for (view, text) in self.particles.iter_mut().zip(texts) {
            let weight = fast_float2::parse::<f64, _>(&text)
                .ok()
                .filter(|weight| weight.abs() <= 1e12);
            let faulty = || fault!("{label} is \"{}\", which is no weight", excerpt(&text));
            let weight = weight
                .ok_or_else(faulty)
                .at(|| self.program.place(&self.table, view.line))?;
            negative += usize::from(weight < 0.0);
            view.weight = (weight as f32).max(0.0);
        }
        self.notices
            .extend((negative > 0).then_some(Notice::NegativeWeights(negative)));
        Ok(())
    }

    fn label(&mut self, label: &Label) -> Result<()> {
        let texts = match label {
            Label::Column(name) => self.needed(name, Setting::Label)?,
            Label::File(_) => unreachable!("`for_table` has read it"),
            Label::Class => {
                let classes = self.source.details.iter().filter_map(|row| row.tags.class);
                Vec::from_iter(classes.map(|class| class.to_string().into_bytes()))
            }
            Label::Rows(labels) => Vec::from_iter(
                self.rows
                    .iter()
                    .map(|&row| labels[row as usize].clone().into_bytes()),
            ),
        };
        let mut labels = Labels::default();
        for (view, text) in self.particles.iter_mut().zip(texts) {
            view.group = labels.index_of(&text).at(|| &self.table)?;
        }
        self.labels = Some(labels.finish(&mut self.particles));
        self.recount_halves();
        Ok(())
    }
}

/// Whether a notice says that asking for a class would have given other poses.
fn has_other_classes(notice: &Notice) -> bool {
    matches!(
        notice,
        Notice::PosesOfConsensus {
            has_classes: false,
            ..
        }
    )
}
