//! This process's place among the ranks of an MPI job. Outside one it is the only rank.

#[cfg_attr(feature = "mpi", path = "mpi.rs")]
#[cfg_attr(not(feature = "mpi"), path = "no_mpi.rs")]
mod transport;

use std::sync::OnceLock;

use cumirror_fourier::Ranks;

/// Launchers set one of these for each rank.
const LAUNCHER_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"];

/// Only the main thread may call the methods that talk to other ranks.
pub struct Cluster {
    rank: usize,
    ranks: usize,
    /// The same, among the ranks on this machine.
    local_rank: usize,
    local_ranks: usize,
    launched: bool,
}

static CLUSTER: OnceLock<Cluster> = OnceLock::new();

impl Cluster {
    /// Joins the job on first use, if a launcher started this process.
    pub fn get() -> &'static Self {
        CLUSTER.get_or_init(|| {
            let launched = LAUNCHER_VARIABLES
                .iter()
                .any(|name| std::env::var_os(name).is_some());
            let places = launched.then(transport::join).flatten();
            let [(rank, ranks), (local_rank, local_ranks)] = places.unwrap_or([(0, 1); 2]);
            Self {
                rank,
                ranks,
                local_rank,
                local_ranks,
                launched,
            }
        })
    }

    /// Leaves the job, if this process joined one. A failure ends every rank.
    pub fn leave(succeeded: bool) {
        if CLUSTER.get().is_some_and(|cluster| cluster.launched) {
            transport::leave(succeeded);
        }
    }

    /// Whether this process reports and writes the results.
    pub fn is_first() -> bool {
        Self::get().rank == 0
    }

    /// Whether no other rank is known to have been given the same job.
    pub fn is_alone(&self) -> bool {
        self.ranks == 1
    }

    /// This rank's number on its machine, and how many ranks are there.
    pub(super) fn place_on_machine(&self) -> (usize, usize) {
        (self.local_rank, self.local_ranks)
    }

    /// Returns once every rank has called it.
    pub fn wait_for_all(&self) {
        self.gather(Vec::new());
    }

    /// How many of the `cores` that this process may use are its own. A launcher that binds ranks
    /// has divided them already.
    pub(super) fn share_of_cores(&self, cores: usize) -> usize {
        if self.local_ranks == 1 {
            return cores;
        }
        let mut system = sysinfo::System::new();
        system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
        cores.min(system.cpus().len() / self.local_ranks).max(1)
    }

    pub fn notice(&self) -> Option<String> {
        (self.launched && !cfg!(feature = "mpi")).then(|| {
            "an MPI launcher started this build, which has no MPI, so each rank does the whole \
             job; build with `--features mpi`"
                .into()
        })
    }
}

impl Ranks for Cluster {
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.ranks
    }

    fn sum(&self, values: &mut [f32]) {
        transport::sum(values);
    }

    fn gather(&self, values: Vec<u32>) -> Vec<u32> {
        match self.ranks {
            1 => values,
            _ => transport::gather(values),
        }
    }
}
