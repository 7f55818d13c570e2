//! A lane as a mirror.

use cumirror::{Context, Kernel, LaunchShape, Mirror, Mirrored, Module, Stream, Writable};

use crate::lane::{BLOCKS, Lane, Library, PTX, STREAMS, THREADS};

pub struct Mirrors {
    pub context: Context,
    pub streams: [Stream; STREAMS],
    kernel: Kernel,
}

impl Mirrors {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            streams: [(); STREAMS].map(|()| context.stream().unwrap()),
            kernel: Module::load(context, PTX).unwrap().kernel("work").unwrap(),
        }
    }

    pub fn launch(&self, stream: &Stream, mut words: impl Writable<[u32]>, nanoseconds: u64) {
        let (shape, words) = (
            LaunchShape::new(BLOCKS, THREADS),
            words.operand_mut().unwrap(),
        );
        // SAFETY: these are the kernel's arguments, and it stays within the buffer.
        unsafe { self.kernel.launch(shape, stream, (words, nanoseconds)) }.unwrap();
    }

    /// A new mirror, whose upload is over.
    pub fn on_device<T: Mirror>(&self, value: &T) -> Mirrored<T> {
        let mut twin = Mirrored::new(&self.context, value).unwrap();
        twin.copy_to_device(&self.streams[0]).unwrap();
        twin.wait().unwrap();
        twin
    }

    /// Leaves a mirror as a finished kernel would that could write all of it.
    pub fn mark_written<T: Mirror>(&self, twin: &mut Mirrored<T>) {
        self.streams[0].with_device((&mut *twin,), |_| ()).unwrap();
        twin.wait().unwrap();
    }

    /// Checks what a device twin holds, by way of a second mirror.
    #[track_caller]
    pub fn assert_on_device<T: Mirror + Default + PartialEq>(
        &self,
        twin: &Mirrored<T>,
        expected: &T,
    ) {
        let (stream, mut value) = (&self.streams[0], T::default());
        let mut copy = Mirrored::new(&self.context, &value).unwrap();
        copy.copy_from_mirror(twin, stream).unwrap();
        copy.copy_to_host(stream).unwrap();
        copy.copy_into(&mut value).unwrap();
        assert!(value == *expected, "a timed run gave a wrong result");
    }
}

impl Library for Mirrors {
    fn name(&self) -> &'static str {
        "cumirror"
    }

    fn lane(&self, stream: usize, len: usize) -> Box<dyn Lane + '_> {
        let mut twin = Mirrored::new(&self.context, &Vec::new()).unwrap();
        twin.host_mut().unwrap().set_len(len).unwrap();
        Box::new(MirrorLane {
            library: self,
            stream: &self.streams[stream],
            twin,
        })
    }
}

struct MirrorLane<'a> {
    library: &'a Mirrors,
    stream: &'a Stream,
    twin: Mirrored<Vec<u32>>,
}

impl Lane for MirrorLane<'_> {
    fn read(&self, reader: &dyn Fn(&[u32])) {
        reader(self.twin.host().unwrap());
    }

    fn write(&mut self, writer: &dyn Fn(&mut [u32])) {
        writer(&mut self.twin.host_mut().unwrap());
    }

    fn upload(&mut self) {
        self.twin.copy_to_device(self.stream).unwrap();
    }

    fn upload_again(&mut self) {
        self.twin
            .copy_part_to_device(|all| all, self.stream)
            .unwrap();
    }

    fn upload_from(&mut self, words: &Vec<u32>) {
        self.twin.copy_from(words, self.stream).unwrap();
        self.upload();
    }

    fn download(&mut self) {
        self.twin.copy_part_to_host(|all| all, self.stream).unwrap();
    }

    fn launch(&mut self, nanoseconds: u64) {
        self.library
            .launch(self.stream, &mut self.twin, nanoseconds);
    }

    fn wait(&mut self) {
        self.twin.wait().unwrap();
    }
}
