//! Kernels, and launching them with mirrors as arguments.

mod arguments;
mod cache;
mod compile;
mod compiler;
mod existing;
mod module;
mod typed;
mod writes;

use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;

pub(crate) use arguments::sealed::Pass;
use arguments::sealed::Unpack;
pub use arguments::{Argument, Arguments, ByPointer, Parameters, Texture, Writing};
pub(crate) use arguments::{Packed, Queued};
pub use compiler::Compiler;
#[cfg(feature = "cuda")]
pub use existing::DeviceValue;
pub use module::Module;
pub use typed::{ByValue, without_raw_prefix};

use crate::backend::host::Closure;
use crate::backend::{Function, Launch, Op};
use crate::shape::LaunchShape;
use crate::{Context, Error, ErrorKind, Result, Stream};

/// A function that runs on the device: a kernel of a [`Module`], or a closure on the host back end.
#[derive(Clone)]
pub struct Kernel {
    function: Arc<dyn Function>,
    name: Arc<str>,
    /// `None` for a closure, which runs in any host context.
    context: Option<Context>,
}

impl Kernel {
    /// A kernel for the host back end. Each launch calls `body` once, on the stream's thread.
    ///
    /// `body` receives the launch's shape and a tuple of what a GPU's kernel would receive.
    /// If it panics, its context fails for good, as after a fault on a GPU.
    ///
    /// ```
    /// # use cumirror::*;
    /// let scale = Kernel::from_fn(|_, (values, factor): (DeviceSlice<f32>, f32)| {
    ///     // SAFETY: this is the kernel that was given the buffer, as `&mut`.
    ///     unsafe { values.as_mut_slice() }.iter_mut().for_each(|value| *value *= factor);
    /// });
    /// let context = Context::host();
    /// let stream = context.stream()?;
    /// let mut values = Mirrored::new(&context, &vec![1.0f32, 2.0])?;
    /// // SAFETY: the kernel writes only the buffer that it gets as `&mut`.
    /// unsafe { scale.launch(LaunchShape::cover(2, 256), &stream, (&mut values, 3.0f32)) }?;
    /// assert_eq!(values.host()?, [3.0, 6.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_fn<P: Parameters>(body: impl Fn(&LaunchShape, P) + Send + Sync + 'static) -> Self {
        let body = Box::new(move |shape: &LaunchShape, bytes: &[u8]| {
            // SAFETY: a launch is admitted only if its arguments are of type `P`.
            body(shape, unsafe { P::unpack(bytes) })
        });
        let closure = Closure {
            types: (TypeId::of::<P>(), type_name::<P>()),
            body,
        };
        Self {
            function: Arc::new(closure),
            name: "closure".into(),
            context: None,
        }
    }

    /// Queues the kernel on `stream`, after the work on other streams that its mirrors depend on.
    ///
    /// `arguments` is a tuple of [`Argument`]s. What the host has changed in them is sent first, on `stream`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for an impossible shape, and for the wrong
    /// number or sizes of arguments where the driver (CUDA 12.4 and later) reports them.
    ///
    /// # Safety
    ///
    /// - The arguments have the types that the kernel declares.
    /// - The kernel stays within the buffers that it is given, and keeps no pointer for later.
    /// - It writes only what the table of [`Argument`] allows.
    pub unsafe fn launch<A: Arguments>(
        &self,
        shape: LaunchShape,
        stream: &Stream,
        mut arguments: A,
    ) -> Result<()> {
        let _range = crate::trace::range(|| format!("launch {}", self.name));
        let in_context = |error: Error| error.during(format_args!("cannot launch `{}`", self.name));
        match &self.context {
            Some(context) => context.check_stream(stream, "kernel"),
            None if stream.context().is_cuda() => Err(Error::new(
                ErrorKind::WrongContext,
                "a closure runs only on the host back end",
            )),
            None => stream.context().failure().check(),
        }
        .and_then(|()| shape.check())
        .map_err(in_context)?;

        let mut packed = Packed::new();
        arguments.begin(stream, &mut packed).map_err(in_context)?;
        let types = (TypeId::of::<A::Device>(), type_name::<A::Device>());
        self.function
            .admit(&shape, &packed.sizes[..packed.count], types)
            .map_err(in_context)?;
        if shape.grid.contains(&0) {
            return Ok(());
        }
        let launch = Launch {
            function: self.function.clone(),
            shape,
            sizes: packed.sizes,
        };
        // SAFETY: the mirrors are ordered, and recorded below; the caller vouches for the kernel.
        unsafe { stream.timeline().submit(Op::Launch(launch), &packed.bytes) }
            .map_err(in_context)?;
        let tick = stream.timeline().mark();
        arguments.end(Queued {
            stream,
            tick,
            suspects: &packed.suspects,
        });
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name).finish()
    }
}

impl Stream {
    /// Gives device twins to another library, such as cuFFT or cust's `launch!`, in stream order.
    ///
    /// `arguments` is the tuple that a [launch](Kernel::launch) would take, and `work` gets what
    /// the kernel would get. It runs at once, with the context current. What it queues on this
    /// stream's [`raw`](Self::raw) handle is ordered like a kernel, and must obey a kernel's rules.
    /// The pointers are good for that work only.
    ///
    /// ```
    /// # use cumirror::*;
    /// # let context = Context::host();
    /// # let stream = context.stream()?;
    /// let image = Mirrored::new(&context, &vec![0.0f32; 64])?;
    /// let mut spectrum = Mirrored::new(&context, &DeviceOnly::<[f32; 2]>::new(33))?;
    /// stream.with_device((&image, &mut spectrum), |(image, spectrum)| {
    ///     // cufftSetStream(plan, stream.raw()); cufftExecR2C(plan, image.as_ptr(), spectrum.as_ptr());
    ///     assert_eq!((image.len(), spectrum.len()), (64, 33));
    /// })?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn with_device<A: Arguments, R>(
        &self,
        mut arguments: A,
        work: impl FnOnce(A::Device) -> R,
    ) -> Result<R> {
        self.context().failure().check()?;
        let mut packed = Packed::new();
        arguments.begin(self, &mut packed)?;
        // SAFETY: `begin` packed one valid value for each element.
        let twins = unsafe { A::Device::unpack(&packed.bytes) };
        self.timeline().expect_foreign_work();
        let _record = scopeguard::guard((), |()| {
            let tick = self.timeline().mark_foreign_work();
            arguments.end(Queued {
                stream: self,
                tick,
                suspects: &packed.suspects,
            });
        });
        let (mut work, mut result) = (Some(work), None);
        self.context()
            .backend()
            .with_current(&mut || result = work.take().map(|work| work(twins)))?;
        Ok(result.expect("a back end that succeeds has run the work"))
    }
}
