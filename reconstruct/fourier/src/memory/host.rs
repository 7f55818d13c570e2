//! The host memory that this process can still take.

use std::fs;
use std::path::Path;

use procfs_core::process::StatM;
use procfs_core::{FromRead, ProcessCGroup, ProcessCGroups};
use rustix::param::page_size;
use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use bytesize::MIB;

/// The host memory that this process holds now.
pub fn held_host_bytes() -> u64 {
    let (mut system, own) = (System::new(), sysinfo::Pid::from_u32(std::process::id()));
    let memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, memory);
    system.process(own).map_or(0, |process| process.memory())
}

/// What this process can add to the host memory that it holds.
///
/// `processes` share the machine's free memory and what is left to their control group (version 1
/// or 2) in equal parts, as the ranks of one job on one node do. The limits of `ulimit -v` and
/// `ulimit -d` are each one's own, and count what is mapped, touched or not.
///
/// 8 MiB and a 64th of the rest are set aside for what no estimate lists, such as stacks and small
/// tables: a process that cannot have those aborts.
pub fn free_host_bytes(processes: usize) -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let left_in = |groups| left_in_groups(groups, Path::new("/sys/fs/cgroup"), held_host_bytes());
    let limits = Limits {
        available: Some(system.available_memory()).filter(|&bytes| bytes > 0),
        group: ProcessCGroups::from_file("/proc/self/cgroup")
            .ok()
            .and_then(left_in),
        unmapped: left_under_ulimits(),
    };
    let free = limits.free_for_one_of(processes).saturating_sub(8 * MIB);
    free - free / 64
}

/// The bytes that count against `ulimit -v` and against `ulimit -d`.
fn mapped_bytes() -> Option<[u64; 2]> {
    let pages = StatM::from_file("/proc/self/statm").ok()?;
    Some([pages.size, pages.data].map(|pages| pages * page_size() as u64))
}

/// What the process may still map, if it has a limit.
fn left_under_ulimits() -> Option<u64> {
    let limits = [Resource::As, Resource::Data].map(|kind| getrlimit(kind).current);
    let left = |(limit, mapped): (Option<u64>, u64)| Some(limit?.saturating_sub(mapped));
    limits
        .into_iter()
        .zip(mapped_bytes()?)
        .filter_map(left)
        .min()
}

/// In bytes. `None` is no limit.
struct Limits {
    available: Option<u64>,
    /// What its control groups have left.
    group: Option<u64>,
    /// What the process's own limits still let it map.
    unmapped: Option<u64>,
}

impl Limits {
    fn free_for_one_of(&self, processes: usize) -> u64 {
        let share = |bytes: u64| bytes / processes.max(1) as u64;
        let left = [
            self.group.map(share),
            self.available.map(share),
            self.unmapped,
        ];
        left.into_iter().flatten().min().unwrap_or(u64::MAX)
    }
}

/// The least that is left under the limit of any control group that holds a process, such as a Slurm
/// job's. All members' memory counts, but not cached files, which the system gives up when pressed.
/// Where a group does not say what it uses, the process's own `held` bytes stand in.
///
/// In a container only the last part of a group's path is mounted, as the root. That is found too,
/// since it is among the path's ancestors.
fn left_in_groups(groups: ProcessCGroups, mounts: &Path, held: u64) -> Option<u64> {
    let left = |group: ProcessCGroup| {
        // Version 2 lists no controller.
        let (controllers, path) = (
            group.controllers.join(","),
            group.pathname.strip_prefix('/')?,
        );
        let (limit, usage, caches) = match &*controllers {
            "" => (
                "memory.max",
                "memory.current",
                ["active_file", "inactive_file", "slab_reclaimable"].as_slice(),
            ),
            _ if group.controllers.iter().any(|name| name == "memory") => (
                "memory.limit_in_bytes",
                "memory.usage_in_bytes",
                ["total_active_file", "total_inactive_file"].as_slice(),
            ),
            _ => return None,
        };
        let left_in = |group: &Path| {
            let read =
                |file| fs::read_to_string(mounts.join(&controllers).join(group).join(file)).ok();
            let number = |text: &str| text.trim().parse::<u64>().ok();
            let limit = number(&read(limit)?)?;
            let used = || {
                let statistics = read("memory.stat")?;
                let pairs = statistics.lines().filter_map(|line| line.split_once(' '));
                let cached = pairs
                    .filter(|(key, _)| caches.contains(key))
                    .filter_map(|(_, bytes)| number(bytes));
                Some(number(&read(usage)?)?.saturating_sub(cached.sum()))
            };
            Some(limit.saturating_sub(used().unwrap_or(held)))
        };
        Path::new(path).ancestors().filter_map(left_in).min()
    };
    groups.into_iter().filter_map(left).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NO_LIMIT_V1: &str = "9223372036854771712\n";

    fn limit_with(groups: &str, files: &[(&str, &str)]) -> Option<u64> {
        let mounts = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mounts.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let groups = ProcessCGroups::from_read(groups.as_bytes()).unwrap();
        left_in_groups(groups, mounts.path(), 0)
    }

    #[test]
    fn slurms_limit_is_found_under_either_version() {
        let groups = "5:cpu,cpuacct:/other\n4:memory:/slurm/uid_7/job_9/step_0/task_0\n0::/user\n";
        let files = [
            ("memory/memory.limit_in_bytes", NO_LIMIT_V1),
            ("memory/other/memory.limit_in_bytes", "1\n"),
            ("memory/slurm/uid_7/job_9/memory.limit_in_bytes", "4096\n"),
            (
                "memory/slurm/uid_7/job_9/step_0/task_0/memory.limit_in_bytes",
                NO_LIMIT_V1,
            ),
        ];
        assert_eq!(limit_with(groups, &files), Some(4096));
        let files = [
            ("job_9/memory.max", "8192\n"),
            ("job_9/step_0/memory.max", "max\n"),
        ];
        assert_eq!(limit_with("0::/job_9/step_0\n", &files), Some(8192));
        assert_eq!(limit_with("0::/elsewhere\n", &files), None);
    }

    #[test]
    fn a_groups_other_members_count_and_its_cached_files_do_not() {
        let files = [
            ("job/memory.max", "1000\n"),
            ("job/memory.current", "900\n"),
            (
                "job/memory.stat",
                "anon 600\nfile 300\nactive_file 100\ninactive_file 200\n",
            ),
            ("job/step/memory.max", "800\n"),
        ];
        assert_eq!(limit_with("0::/job/step\n", &files), Some(400));
        let files = [
            ("memory/memory.limit_in_bytes", "1000\n"),
            ("memory/memory.usage_in_bytes", "900\n"),
            (
                "memory/memory.stat",
                "inactive_file 1\ntotal_inactive_file 200\n",
            ),
        ];
        assert_eq!(limit_with("4:memory:/\n", &files), Some(300));
    }

    #[test]
    fn a_containers_limit_is_at_the_root() {
        let files = [("memory/memory.limit_in_bytes", "2048\n")];
        assert_eq!(limit_with("4:memory:/docker/0a1b\n", &files), Some(2048));
        assert_eq!(limit_with("0::/\n", &[("memory.max", "512\n")]), Some(512));
    }

    #[test]
    fn untouched_pages_count_as_mapped() {
        let reserved = std::hint::black_box(Vec::<u8>::with_capacity(1 << 30));
        for bytes in mapped_bytes().unwrap() {
            assert!(bytes > reserved.capacity() as u64);
        }
    }

    #[test]
    fn ranks_share_the_node_and_the_group_but_not_the_address_space() {
        let limits = |available, group, unmapped| Limits {
            available,
            group,
            unmapped,
        };
        assert_eq!(limits(Some(800), None, None).free_for_one_of(4), 200);
        assert_eq!(limits(Some(800), Some(400), None).free_for_one_of(4), 100);
        assert_eq!(limits(Some(800), None, Some(150)).free_for_one_of(4), 150);
    }
}
