//! The arguments and the output nodes of an External job in RELION's pipeline.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Command};
use cumirror_formats::StarWriter;
use cumirror_job::{Destination, Files, Naming, Notice, Run};

use super::{normalise, pipeline, relion};

pub const NAME: &str = "external";
const NODES: &str = "RELION_OUTPUT_NODES.star";

#[derive(Args)]
#[command(
    override_usage = "cumirror-reconstruct external --o <DIR> --in_parts <TABLE> [--in_mask <MAP>] [FLAGS]..."
)]
pub struct Flags {
    /// The job's directory, for map.mrc and the files of --postprocess
    #[arg(long = "o", value_name = "DIR")]
    directory: PathBuf,
    /// The particles
    #[arg(long = "in_parts", value_name = "TABLE")]
    particles: PathBuf,
    /// The mask [default: one that is made]
    #[arg(long = "in_mask", value_name = "MAP")]
    mask: Option<PathBuf>,
    #[arg(long = "in_3dref", hide = true)]
    reference: Option<PathBuf>,
    #[arg(long = "in_movies", hide = true)]
    movies: Option<PathBuf>,
    #[arg(long = "in_mics", hide = true)]
    micrographs: Option<PathBuf>,
    #[arg(long = "in_coords", hide = true)]
    coordinates: Option<PathBuf>,
    /// Any flags of the reconstruction, in any place. One whose value is left out keeps its default
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<OsString>,
}

/// The arguments with the job's own first, and those for the reconstruction after `--`. A flag that
/// lacks its value is dropped: the pipeline writes it so for a parameter that was left empty.
pub fn reordered(arguments: &[OsString], program: &Command) -> Vec<OsString> {
    let Some(external) = program.find_subcommand(NAME).filter(|_| is_job(arguments)) else {
        return arguments.to_vec();
    };
    let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"--");
    let (mut own, mut others) = (arguments[..2].to_vec(), vec!["--".into()]);
    let words = Vec::from_iter(
        arguments[2..]
            .iter()
            .filter(|word| !word.is_empty() && *word != "--")
            .cloned(),
    );
    for words in words.chunk_by(|_, next| !is_flag(next)) {
        let word = words[0].to_string_lossy();
        let (flag, joined) = word
            .split_once('=')
            .map_or((&*word, false), |(flag, _)| (flag, true));
        let own_option = normalise::find(external, flag);
        let takes_value = own_option
            .or(normalise::find(program, flag))
            .is_some_and(|option| option.get_action().takes_values());
        if takes_value && !joined && words.len() == 1 {
            continue;
        }
        let is_own = own_option.is_some() || matches!(flag, "--help" | "-h");
        if is_own { &mut own } else { &mut others }.extend_from_slice(words);
    }
    [own, others].concat()
}

fn is_job(arguments: &[OsString]) -> bool {
    arguments.get(1).is_some_and(|command| command == NAME)
}

/// The prefix of the pipeline's marker files, if these are the arguments of an External job.
pub fn marker_prefix(arguments: &[OsString]) -> Option<OsString> {
    let directory = pipeline::value_of("--o", arguments).filter(|_| is_job(arguments))?;
    Some(PathBuf::from(directory).join("").into())
}

impl Flags {
    /// The arguments that run the same job in the main form of the command.
    pub fn main_form(&self, program: &OsStr) -> Vec<OsString> {
        let map = self.directory.join("map.mrc");
        let files = [("--i", &self.particles), ("--o", &map)]
            .into_iter()
            .chain(self.mask.iter().map(|mask| ("--mask", mask)));
        let files = files.flat_map(|(flag, path)| [flag.into(), path.into()]);
        [program.into(), "--postprocess".into()]
            .into_iter()
            .chain(files)
            .chain(self.flags.clone())
            .collect()
    }

    /// Runs the `reconstruction` that [`Self::main_form`] parses to, and lists its outputs.
    pub fn run(self, reconstruction: relion::Flags) -> Result<()> {
        let nodes = self.directory.join(NODES);
        let program = reconstruction.start()?;
        let run = Run::new(&program);
        let outputs = Destination::prepare((NAME, None), [&nodes], [&self.particles], &run)?;
        for unused in [
            &self.reference,
            &self.movies,
            &self.micrographs,
            &self.coordinates,
        ]
        .into_iter()
        .flatten()
        {
            run.notice(Notice::plain(format_args!(
                "{} is not used: the job needs only particles and a mask",
                unused.display()
            )));
        }
        let written = reconstruction.reconstruct(Naming::Pipeline, &program, &run)?;
        if written.is_empty() {
            return Ok(());
        }
        outputs.write(&nodes, |out| {
            let mut star = StarWriter::new(out);
            star.table(
                "output_nodes",
                &[
                    "rlnPipeLineNodeName",
                    "rlnPipeLineNodeType",
                    "rlnPipeLineNodeTypeLabel",
                ],
            )?;
            let mut nodes = written.iter().flat_map(nodes_of);
            nodes
                .try_for_each(|(path, number, label)| star.row(&[&path.display(), &number, &label]))
        })?;
        outputs.finish(&run)
    }
}

/// Each file with its type: the number that RELION 3.1 reads, and the label of later versions.
fn nodes_of(files: &Files) -> impl Iterator<Item = (&PathBuf, u8, &'static str)> {
    let (deposit, local) = (files.deposit.as_ref(), files.local.as_ref());
    let nodes = [
        (Some(&files.map), 6, "DensityMap.mrc"),
        (
            files.halves.as_ref().map(|[first, _]| first),
            10,
            "DensityMap.mrc.halfmap",
        ),
        (deposit.map(|deposit| &deposit.map), 11, "DensityMap.mrc"),
        (
            deposit.map(|deposit| &deposit.table),
            14,
            "ProcessData.star.relion.postprocess",
        ),
        (files.mask.as_ref(), 7, "Mask3D.mrc"),
        (
            local.map(|local| &local.resolution),
            12,
            "Image3D.mrc.localresmap",
        ),
        (local.map(|local| &local.filtered), 11, "DensityMap.mrc"),
    ];
    nodes
        .into_iter()
        .filter_map(|(path, number, label)| Some((path?, number, label)))
}
