//! Loading kernel images.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use super::{Kernel, cache};
use crate::backend::{Image, Program};
use crate::{Context, Error, Result};

/// Kernels that have been loaded into a CUDA context.
///
/// It stays loaded while any of its kernels is held. Unloading waits for the context's work.
#[derive(Clone)]
pub struct Module {
    program: Arc<dyn Program>,
    context: Context,
    from_cache: bool,
    pub(super) warnings: Arc<str>,
}

impl Module {
    /// Loads PTX, a cubin, a fatbin, or a binary saved by [`load_cached`](Self::load_cached).
    /// The content tells which it is.
    ///
    /// # Errors
    ///
    /// [`Module`](crate::ErrorKind::Module), with the remedy and the JIT compiler's log, if the
    /// image is damaged or does not suit the GPU or its driver.
    /// [`Unsupported`](crate::ErrorKind::Unsupported) on the host back end.
    pub fn load(context: &Context, image: impl AsRef<[u8]>) -> Result<Self> {
        let program = context
            .backend()
            .clone()
            .load(&Image::recognise(cache::unwrap(image.as_ref())?)?)?;
        Ok(Self {
            program,
            context: context.clone(),
            from_cache: false,
            warnings: Arc::default(),
        })
    }

    /// Like [`load`](Self::load), from a file of any name.
    pub fn load_file(context: &Context, path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display();
        let image = fs::read(&path)
            .map_err(|cause| Error::io(format_args!("cannot read {name}"), cause))?;
        Self::load(context, image).map_err(|error| error.during(name))
    }

    /// Loads PTX by way of a binary for this GPU, which is kept in the file `cache`.
    ///
    /// The file is used if it is whole, and was made from this PTX for this architecture and CUDA
    /// version. Otherwise the PTX is compiled, and whatever is at that path is replaced, atomically.
    ///
    /// # Errors
    ///
    /// Those of [`load`](Self::load), and [`Io`](crate::ErrorKind::Io) if the file cannot be written.
    pub fn load_cached(
        context: &Context,
        ptx: impl AsRef<[u8]>,
        cache: impl AsRef<Path>,
    ) -> Result<Self> {
        let image = Image::recognise(cache::unwrap(ptx.as_ref())?)?;
        if !image.is_ptx() {
            return Err(Error::invalid_argument(
                "only PTX can be cached; load a cubin or fatbin with `Module::load`",
            ));
        }
        let key = cache::key(context, ptx.as_ref());
        Self::load_or_build(context, cache.as_ref(), &key, || {
            context.backend().compile(image.bytes())
        })
    }

    /// Loads the file if it starts with `key`, and otherwise saves there the cubin that `build` makes.
    pub(super) fn load_or_build(
        context: &Context,
        file: &Path,
        key: &[u8],
        build: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let saved = fs::read(file).ok().filter(|saved| saved.starts_with(key));
        if let Some(module) = saved.and_then(|saved| Self::load(context, saved).ok()) {
            return Ok(Self {
                from_cache: true,
                ..module
            });
        }
        let cubin = build()?;
        let module = Self::load(context, &cubin)?;
        cache::save(file, &cache::wrap(key, &cubin))?;
        Ok(module)
    }

    /// Whether [`load_cached`](Self::load_cached) or [`compile_cached`](Self::compile_cached) found a
    /// binary that it could use.
    pub fn was_cached(&self) -> bool {
        self.from_cache
    }

    /// What the compiler warned of, if [`compile`](Self::compile) made this module. It is empty for
    /// one that was loaded, also from a cache.
    pub fn warnings(&self) -> &str {
        &self.warnings
    }

    /// The kernel with this name, which is declared `extern "C" __global__`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let function = self.program.clone().function(name, false)?;
        Ok(Kernel {
            function,
            name: name.into(),
            context: Some(self.context.clone()),
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}
