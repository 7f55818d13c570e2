//! This process's place among the ranks of an MPI job. Outside one it is the only rank.

mod launcher;
#[cfg_attr(feature = "mpi", path = "mpi.rs")]
#[cfg_attr(not(feature = "mpi"), path = "no_mpi.rs")]
mod transport;

use std::sync::OnceLock;

use anyhow::{Result, ensure};
use cumirror_fourier::Ranks;

/// Only the main thread may call the methods that talk to other ranks.
pub struct Cluster {
    rank: usize,
    ranks: usize,
    /// The rank and the number of ranks on this machine alone.
    local_rank: usize,
    local_ranks: usize,
    /// The cores that each rank on this machine may run on, in their order.
    local_cores: Vec<Vec<u32>>,
}

static CLUSTER: OnceLock<Cluster> = OnceLock::new();

impl Cluster {
    /// Joins the job on first use, if a launcher started this process.
    pub fn get() -> &'static Self {
        CLUSTER.get_or_init(|| {
            let joined = launcher::offers_mpi().then(|| transport::join(&own_cores()));
            let ([(rank, ranks), (local_rank, local_ranks)], local_cores) =
                joined.flatten().unwrap_or(([(0, 1); 2], Vec::new()));
            Self {
                rank,
                ranks,
                local_rank,
                local_ranks,
                local_cores,
            }
        })
    }

    /// Leaves the job, if this process joined one. A failure ends every rank.
    pub fn leave(succeeded: bool) {
        transport::leave(succeeded);
    }

    /// Whether this process reports and writes the results.
    pub fn is_first() -> bool {
        Self::get().rank == 0
    }

    /// Fails if several processes were given this command, and MPI does not join them. Each would do
    /// the whole job, and write the same files.
    pub fn check_launch(&self) -> Result<()> {
        let remedy = match cfg!(feature = "mpi") {
            true => "give srun --mpi=pmix",
            false => "build with `--features mpi`",
        };
        let started = launcher::tasks();
        ensure!(
            started <= 1 || self.ranks > 1,
            "{started} tasks were started with this command, and MPI does not join them, so each \
             would write the same files; start one task, or {remedy}"
        );
        Ok(())
    }

    /// This rank's number on its machine, and how many ranks are there.
    pub fn place_on_machine(&self) -> (usize, usize) {
        (self.local_rank, self.local_ranks)
    }

    /// How many of the `cores` that this process may use are its own.
    pub fn share_of_cores(&self, cores: usize) -> usize {
        match self.local_cores.get(self.local_rank) {
            Some(own) if !own.is_empty() => share(cores, own, &self.local_cores),
            _ => (cores / self.local_ranks).max(1),
        }
    }
}

/// The numbers of the cores that this process may run on: its job's, or those that it is bound to.
fn own_cores() -> Vec<u32> {
    let Ok(set) = rustix::thread::sched_getaffinity(None) else {
        return Vec::new();
    };
    let all = 0..rustix::thread::CpuSet::MAX_CPU;
    all.filter(|&core| set.is_set(core))
        .map(|core| core as u32)
        .collect()
}

/// Divides `cores` among those of `all` ranks that may run on any of this rank's `own`.
fn share(cores: usize, own: &[u32], all: &[Vec<u32>]) -> usize {
    let sharing = all
        .iter()
        .filter(|other| other.iter().any(|core| own.contains(core)));
    (cores / sharing.count().max(1)).max(1)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_divide_the_cores_that_they_share() {
        let (job, other_socket) = (Vec::from_iter(8..16), Vec::from_iter(16..24));
        assert_eq!(share(8, &job, &vec![job.clone(); 4]), 2);
        assert_eq!(share(8, &job, &[job.clone(), other_socket.clone()]), 8);
        assert_eq!(share(8, &job, &[job.clone(), other_socket, job.clone()]), 4);
        assert_eq!(share(8, &job, &vec![job.clone(); 9]), 1);
    }
}
