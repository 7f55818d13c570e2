//! Where NVRTC and CUDA's headers may be. They do not come with the driver.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Folders that may hold the library, those that the user has named first.
pub(super) fn library_folders() -> Vec<PathBuf> {
    let roots = [
        "CUDA_HOME",
        "CUDA_PATH",
        "CUDA_LIBRARY_PATH",
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
    ];
    let roots = (roots.into_iter().flat_map(listed_in))
        // The toolkit of `nvcc` and the environment of `python`, wherever they are.
        .chain(
            listed_in("PATH")
                .into_iter()
                .filter_map(|bin| Some(bin.parent()?.to_owned())),
        )
        .chain(
            listed_in("HOME")
                .into_iter()
                .map(|home| home.join(".local")),
        )
        .chain(["/opt/cuda".into()])
        .chain(entries(Path::new("/usr/local"), "cuda"));
    let mut folders = listed_in("LD_LIBRARY_PATH");
    folders.extend(
        listed_in("PYTHONPATH")
            .iter()
            .flat_map(|packages| of_pip(packages)),
    );
    for root in roots {
        folders.extend([root.join("lib64"), root.join("lib")]);
        for python in entries(&root.join("lib"), "python3") {
            folders.extend(of_pip(&python.join("site-packages")));
            folders.extend(of_pip(&python.join("dist-packages")));
        }
    }
    folders
}

/// `nvidia/cuda_nvrtc/lib` for CUDA 12, and `nvidia/cu13/lib` and so on after that.
fn of_pip(packages: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let packages = entries(&packages.join("nvidia"), "cu");
    packages.into_iter().map(|package| package.join("lib"))
}

/// The folders of `cuda_fp16.h` and its like that belong to the library in `folder`, if any do.
pub(super) fn include_folders(folder: &Path) -> Vec<PathBuf> {
    let targets = entries(&folder.join("../targets"), "").into_iter();
    [folder.join(".."), folder.join("../../cuda_runtime")]
        .into_iter()
        .chain(targets)
        .map(|root| root.join("include"))
        .find(|include| include.join("cuda_fp16.h").is_file())
        .map_or(Vec::new(), |include| vec![include.join("cccl"), include])
}

/// What is in `folder` with a name that starts so, in order.
pub(super) fn entries(folder: &Path, start: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = (fs::read_dir(folder).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// A variable's paths. Relative ones are left out, so that no code is loaded from wherever the
/// program happens to run.
fn listed_in(variable: &str) -> Vec<PathBuf> {
    let paths = env::var_os(variable).unwrap_or_default();
    env::split_paths(&paths)
        .filter(|path| path.is_absolute())
        .collect()
}
