//! Small batches that wait to be inserted together, since each insertion sweeps the whole grid.

use cumirror_fourier::{
    Encoding, Error, ImageReader, ImageSource, Optics, Particles, SourceError, StackShape, View,
};
use half::f16;
use rayon::prelude::*;

/// The most pixels that wait, in bytes.
const MAX_BYTES: usize = 128 << 20;
/// The most views that wait.
const MAX_VIEWS: usize = 16_384;
/// Fewer bytes than this are not worth another thread.
const BYTES_PER_TASK: usize = 256 << 10;

/// Views with copies of their images, which all have one size and encoding.
#[derive(Default)]
pub struct Queue {
    views: Vec<View>,
    optics: Vec<Optics>,
    /// The side and the encoding, unless the queue has never had an image.
    kind: Option<(usize, Encoding)>,
    /// The images, as words so that they are aligned for any encoding. There may be spare words at the end.
    pixels: Vec<u32>,
}

impl Queue {
    pub fn particles(&self) -> Particles<'_> {
        Particles::new(&self.views, &self.optics)
    }

    /// The side and the encoding of a batch that is small enough to wait, and on the host.
    pub fn kind_of(particles: Particles, images: &dyn ImageSource) -> Option<(usize, Encoding)> {
        if images.on_device().is_some() || images.windows().is_some() {
            return None;
        }
        let stacks = images.stacks();
        let kind_of = |view: &View| {
            stacks
                .get(view.stack as usize)
                .map(|stack| (stack.side, stack.encoding))
        };
        let kind = kind_of(particles.views.first()?)?;
        let is_small = 2 * particles.views.len() <= capacity(kind);
        (is_small
            && particles
                .views
                .iter()
                .all(|view| kind_of(view) == Some(kind)))
        .then_some(kind)
    }

    /// Whether so many more images of this kind can join those that wait.
    pub fn has_room(&self, count: usize, kind: (usize, Encoding)) -> bool {
        self.views.is_empty()
            || self.kind == Some(kind) && self.views.len() + count <= capacity(kind)
    }

    /// The most memory that it takes.
    pub fn bytes() -> u64 {
        MAX_BYTES as u64
    }

    /// Reads a batch that [has room](Self::has_room), and adds its good images. It returns the
    /// others, unless `skip_bad` is off: then the first is an error, and nothing is added.
    pub fn push(
        &mut self,
        particles: Particles,
        images: &dyn ImageSource,
        (kind, skip_bad): ((usize, Encoding), bool),
        engine: &cumirror_fourier::Engine,
    ) -> Result<Vec<usize>, Error> {
        self.kind = Some(kind);
        let (words, first) = (self.words_per_image(), self.views.len());
        let end = (first + particles.views.len()) * words;
        if self.pixels.len() < end {
            self.pixels.resize(end, 0);
        }
        let room = &mut self.pixels[first * words..end];
        let each = (BYTES_PER_TASK / (4 * words)).max(1);
        let read = |(views, room): (&[View], &mut [u32])| read_checked(images, views, kind, room);
        let are_finite = match particles.views.len() <= each {
            true => read((particles.views, room)),
            false => engine.install(|| {
                let tasks = particles
                    .views
                    .par_chunks(each)
                    .zip(room.par_chunks_mut(each * words));
                Ok(tasks.map(read).collect::<Result<Vec<_>, _>>()?.concat())
            }),
        };
        let are_finite = are_finite.map_err(Error::Source)?;
        let bad = Vec::from_iter((0..are_finite.len()).filter(|&view| !are_finite[view]));
        if let Some(&view) = bad.first().filter(|_| !skip_bad) {
            return Err(Error::BadImage { view });
        }

        let groups = Vec::from_iter(particles.optics.iter().map(|optics| self.group_of(optics)));
        for (index, view) in particles
            .views
            .iter()
            .enumerate()
            .filter(|(index, _)| are_finite[*index])
        {
            let mut view = *view;
            view.optics = groups[view.optics as usize];
            self.place(view, first + index);
        }
        Ok(bad)
    }

    /// Drops all views but these, whose indices are in ascending order.
    pub fn keep(&mut self, kept: &[usize]) {
        let views = std::mem::take(&mut self.views);
        kept.iter()
            .for_each(|&index| self.place(views[index], index));
        if self.views.is_empty() {
            self.optics.clear();
        }
    }

    /// Appends a view whose image is at `from`, which is not before its new place.
    fn place(&mut self, mut view: View, from: usize) {
        let (words, to) = (self.words_per_image(), self.views.len());
        if from != to {
            self.pixels
                .copy_within(from * words..(from + 1) * words, to * words);
        }
        (view.stack, view.image) = (0, to as u32);
        self.views.push(view);
    }

    fn group_of(&mut self, optics: &Optics) -> u32 {
        let known = self.optics.iter().position(|known| known == optics);
        known.unwrap_or_else(|| {
            self.optics.push(optics.clone());
            self.optics.len() - 1
        }) as u32
    }

    fn words_per_image(&self) -> usize {
        self.kind.map_or(0, |kind| image_bytes(kind).div_ceil(4))
    }
}

fn image_bytes((side, encoding): (usize, Encoding)) -> usize {
    side * side * encoding.bytes_per_pixel()
}

fn capacity(kind: (usize, Encoding)) -> usize {
    (MAX_BYTES / image_bytes(kind)).min(MAX_VIEWS)
}

/// Reads the views' images into equal shares of `room`, and says of each whether it is finite.
fn read_checked(
    images: &dyn ImageSource,
    views: &[View],
    kind: (usize, Encoding),
    room: &mut [u32],
) -> Result<Vec<bool>, SourceError> {
    let (mut reader, bytes) = (images.reader(), image_bytes(kind));
    let read = |(view, words): (&View, &mut [u32])| {
        let image = &mut bytemuck::cast_slice_mut(words)[..bytes];
        reader.read(view.stack, view.image, image)?;
        Ok(match kind.1 {
            Encoding::F32 => all(bytemuck::cast_slice(image), f32::is_finite),
            Encoding::F16 => all(bytemuck::cast_slice(image), f16::is_finite),
        })
    };
    views
        .iter()
        .zip(room.chunks_mut(bytes.div_ceil(4)))
        .map(read)
        .collect()
}

/// With no early exit, so that it compiles to vector instructions.
fn all<T: Copy>(pixels: &[T], holds: impl Fn(T) -> bool) -> bool {
    pixels.iter().fold(true, |all, &pixel| all & holds(pixel))
}

impl ImageSource for Queue {
    fn stacks(&self) -> Vec<StackShape> {
        let images = self.views.len() as u32;
        Vec::from_iter(self.kind.map(|(side, encoding)| StackShape {
            side,
            images,
            encoding,
        }))
    }

    fn reader(&self) -> Box<dyn ImageReader + '_> {
        Box::new(self)
    }
}

impl ImageReader for &Queue {
    fn read(&mut self, _stack: u32, first: u32, out: &mut [u8]) -> Result<(), SourceError> {
        let (words, bytes) = (self.words_per_image(), self.kind.map_or(1, image_bytes));
        let images = self.pixels[first as usize * words..].chunks(words);
        for (out, image) in out.chunks_mut(bytes).zip(images) {
            out.copy_from_slice(&bytemuck::cast_slice(image)[..bytes]);
        }
        Ok(())
    }
}
