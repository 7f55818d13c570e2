//! Shift and CTF for whole rows of a spectrum, in loops that become vector code.

use cumirror_kernels::maths::angles::unit;
use cumirror_kernels::maths::ctf::{self, Aberration};
use cumirror_kernels::{Cell, Complex, Span, Tables, Treatment};
use glam::Vec2;
use rustfft::num_complex::Complex32;

use super::simd::{LANES, aligned};

const ONE: Complex = Complex::new(1.0, 0.0);

/// Works out the cells of whole spectra, a row at a time.
#[derive(Clone)]
pub struct Sampler<'a> {
    tables: &'a Tables,
    /// 0, 1, 2 and so on.
    columns: Vec<f32>,
    zeros: Vec<f32>,
    ones: Vec<f32>,
    /// What centres the row `ky = 0`. Without aberrations, the other rows differ by a factor.
    first_row: Vec<Complex>,
    phases: Vec<f32>,
    sines: Vec<f32>,
    ctfs: Vec<f32>,
    values: Vec<Complex>,
}

impl<'a> Sampler<'a> {
    pub fn new(tables: &'a Tables) -> Self {
        let width = tables.plane.side as usize / 2 + 1;
        Self {
            tables,
            columns: (0..width).map(|kx| kx as f32).collect(),
            zeros: vec![0.0; width],
            ones: vec![1.0; width],
            first_row: vec![Complex::default(); width],
            phases: vec![0.0; width],
            sines: vec![0.0; width],
            ctfs: vec![1.0; width],
            values: vec![Complex::default(); width],
        }
    }

    /// Fills the stored pixels of `spans` in `cells`, a plane. If the plane has a margin, it also
    /// gets their mates there, and zeros everywhere else.
    #[inline(always)]
    pub fn sample(
        &mut self,
        spectrum: &[Complex32],
        treatment: &Treatment,
        spans: &[Span],
        cells: &mut [Cell],
    ) {
        let plane = self.tables.plane;
        if plane.margin > 0 {
            cells.fill(Cell::default());
        }
        self.start(treatment);
        let rows = || (-plane.side / 2..).zip(spans);
        for (ky, span) in rows() {
            let first = span.first.max(i32::from(ky < 0));
            if first <= span.last {
                // Whole vectors are quicker than a remainder taken a pixel at a time.
                let (first, end) = (first as usize, span.last as usize + 1);
                let whole = end.next_multiple_of(LANES).min(self.columns.len());
                let row = &mut cells[plane.index(0, ky)..][..whole];
                self.sample_row(spectrum, treatment, ky, row);
                if plane.margin > 0 {
                    row[..first].fill(Cell::default());
                    row[end..].fill(Cell::default());
                }
            }
        }
        let origin = &mut cells[plane.index(0, 0)];
        *origin = ctf::at_origin(*origin, &self.tables.correction);
        for (ky, span) in rows().filter(|_| plane.margin > 0) {
            for kx in span.first.max(-plane.margin)..=span.last.min(-i32::from(ky >= 0)) {
                cells[plane.index(kx, ky)] = cells[plane.index(-kx, -ky)].conjugate_if(true);
            }
        }
    }

    /// Turns to another image.
    #[inline(always)]
    pub fn start(&mut self, treatment: &Treatment) {
        for (factor, &kx) in self.first_row.iter_mut().zip(&self.columns) {
            *factor = ctf::centred(ONE, treatment, Vec2::new(kx, 0.0), Aberration::NONE);
        }
    }

    /// The first `len` pixels of a row, with their CTFs worked out.
    #[inline(always)]
    fn row(&mut self, treatment: Treatment, ky: i32, len: usize) -> Row<'_> {
        let correction = self.tables.correction;
        let index = self.tables.plane.spectrum_row(ky);
        let (columns, ky) = (&self.columns[..len], ky as f32);
        let [even, odd, gain] = match Aberration::starts(&treatment, self.tables.plane) {
            Some(starts) => starts.map(|start| &self.tables.aberrations[start + index..]),
            None => [&self.zeros[..], &self.zeros, &self.ones],
        };
        let aberrations = RowAberrations([&even[..len], &odd[..len], &gain[..len]]);
        // Several short loops keep the processor busier than one long one.
        let ctfs = &mut self.ctfs[..len];
        ctfs.fill(1.0);
        if correction.enabled != 0 {
            for at in (0..len).filter(|_| ctf::has_envelope(&treatment)) {
                ctfs[at] = ctf::envelope(&treatment, Vec2::new(columns[at], ky));
            }
            let (phases, sines) = (&mut self.phases[..len], &mut self.sines[..len]);
            for at in 0..len {
                phases[at] = ctf::phase(
                    &treatment,
                    Vec2::new(columns[at], ky),
                    1.0,
                    aberrations.at(at),
                );
            }
            for at in 0..len {
                sines[at] = unit(phases[at]).im;
            }
            for at in 0..len {
                ctfs[at] =
                    ctf::from_parts(&correction, &treatment, phases[at], sines[at], ctfs[at]);
            }
        }
        Row {
            columns,
            aberrations,
            ctfs,
            first_row: &self.first_row[..len],
            values: &mut self.values[..len],
        }
    }

    #[inline(always)]
    fn sample_row(
        &mut self,
        spectrum: &[Complex32],
        treatment: &Treatment,
        ky: i32,
        cells: &mut [Cell],
    ) {
        let (treatment, correction) = (*treatment, self.tables.correction);
        let (index, len) = (self.tables.plane.spectrum_row(ky), cells.len());
        let Row {
            columns,
            aberrations,
            ctfs,
            first_row,
            values,
        } = self.row(treatment, ky, len);
        let (raw, ky) = (&spectrum[index..][..len], ky as f32);
        if treatment.aberrations == 0 {
            let along_y = unit(treatment.shift[1] * ky);
            for ((value, &raw), &along_x) in values.iter_mut().zip(raw).zip(first_row) {
                *value = aligned(raw) * along_x * along_y;
            }
        } else {
            for at in 0..len {
                values[at] = ctf::centred(
                    aligned(raw[at]),
                    &treatment,
                    Vec2::new(columns[at], ky),
                    aberrations.at(at),
                );
            }
        }
        for at in 0..len {
            cells[at] = ctf::corrected(values[at], ctfs[at], &correction, &treatment);
        }
    }

    /// What the microscope multiplies at least the first `len` pixels of a slice's row by. The treatment
    /// is the one [started](Self::start), with a `data_scale` of 1.
    #[inline(always)]
    pub fn factors(&mut self, treatment: &Treatment, ky: i32, len: usize) -> &[Complex] {
        let (treatment, len) = (
            *treatment,
            len.next_multiple_of(LANES).min(self.columns.len()),
        );
        let Row {
            columns,
            aberrations,
            ctfs,
            first_row,
            values,
        } = self.row(treatment, ky, len);
        if treatment.aberrations == 0 {
            let along_y = unit(treatment.shift[1] * ky as f32);
            for at in 0..len {
                values[at] =
                    (first_row[at] * along_y).conjugate() * ctf::transfer(ctfs[at], &treatment);
            }
        } else {
            for at in 0..len {
                let k = Vec2::new(columns[at], ky as f32);
                values[at] = ctf::microscope_factor(ctfs[at], &treatment, k, aberrations.at(at));
            }
        }
        values
    }
}

/// The even phases, odd phases and gains along a row.
#[derive(Clone, Copy)]
struct RowAberrations<'a>([&'a [f32]; 3]);

impl RowAberrations<'_> {
    #[inline(always)]
    fn at(self, at: usize) -> Aberration {
        let [even, odd, gain] = self.0;
        Aberration {
            even: even[at],
            odd: odd[at],
            gain: gain[at],
        }
    }
}

/// A sampler's buffers, cut to one row's length.
struct Row<'a> {
    columns: &'a [f32],
    aberrations: RowAberrations<'a>,
    ctfs: &'a [f32],
    first_row: &'a [Complex],
    values: &'a mut [Complex],
}
