//! Measures mirrors beside hand-written cust and cudarc, and checks all that it times.
//! `docs/library-performance.md` explains each figure.

mod allocations;
mod append;
mod bus;
mod columns;
mod device;
mod edits;
mod growth;
mod lane;
mod lifetimes;
mod operations;
mod ordinary;
mod overlap;
mod pipeline;
mod race;
mod rows;
mod shapes;
mod small;
mod waiting;
mod with_cudarc;
mod with_cust;
mod with_mirrors;

use std::process::ExitCode;

use cumirror::Context;
use lane::Library;
use with_mirrors::Mirrors;

/// The contenders, which share the GPU's primary context.
struct Bench {
    mirrors: Mirrors,
    /// Hand-written code. cust comes first: its calls are the driver's, with nothing added.
    peers: Vec<Box<dyn Library>>,
}

impl Bench {
    /// The mirrors, and then the peers.
    fn libraries(&self) -> impl Iterator<Item = &dyn Library> {
        let peers = self.peers.iter().map(|peer| &**peer);
        [&self.mirrors as &dyn Library].into_iter().chain(peers)
    }
}

type Section = (&'static str, fn(&Bench));

const SECTIONS: &[Section] = &[
    ("small", bus::small),
    ("pinned", bus::pinned),
    ("parameters", small::parameters),
    ("fields", small::fields),
    ("graph", small::graph),
    ("pageable", bus::pageable),
    ("ring", pipeline::through_the_ring),
    ("allocations", allocations::steady_cycle),
    ("churn", lifetimes::churn),
    ("beside", lifetimes::beside_a_kernel),
    ("overlap", overlap::two_fields),
    ("pitched", bus::pitched),
    ("contexts", device::between_contexts),
    ("rows", rows::upload),
    ("columns", columns::upload),
    ("append", append::fetch),
    ("first", ordinary::first_upload),
    ("back", ordinary::read_back),
    ("shapes", shapes::both_ways),
    ("edits", edits::scattered),
    ("grow", edits::growing_row),
    ("tiny", lifetimes::tiny),
    ("future", waiting::long_kernel),
    ("growth", growth::at_two_sizes),
    ("operations", operations::small_and_large),
];

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let named: Vec<_> = words.iter().filter(|word| *word != "--bench").collect();
    let names: Vec<_> = SECTIONS.iter().map(|(name, _)| *name).collect();
    // `cargo test --all-targets` runs benchmarks too, without `--bench`.
    if named.len() == words.len() {
        println!(
            "pass --bench, and any of these sections: {}",
            names.join(" ")
        );
        return ExitCode::SUCCESS;
    }
    if let Some(word) = named.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("`{word}` is none of the sections: {}", names.join(" "));
        return ExitCode::FAILURE;
    }
    let context = match Context::cuda(0) {
        Ok(context) => context,
        Err(error) => {
            eprintln!("the benchmarks need a GPU: {error}");
            return ExitCode::FAILURE;
        }
    };
    let bench = Bench {
        mirrors: Mirrors::new(&context),
        peers: vec![
            Box::new(with_cust::Cust::new()),
            Box::new(with_cudarc::Cudarc::new()),
        ],
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    println!("{}, {cores} cores\n", context.device().name);
    race::print_head(bench.libraries().map(Library::name));
    for &(name, section) in SECTIONS {
        if named.is_empty() || named.iter().any(|word| *word == name) {
            section(&bench);
        }
    }
    ExitCode::SUCCESS
}
