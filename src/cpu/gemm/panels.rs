//! The right-hand side of a product, rearranged so that the inner loop reads it front to back.
//!
//! A *panel* is one vector of columns: all its lanes for the first word of depth, then for the
//! second, and so on. Tiles of any width read neighbouring panels, so one layout suits them all.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;

use crate::Result;
use crate::cpu::copy::transpose::transpose_tile;
use crate::cpu::simd::BASELINE;
use crate::cpu::{Format, Isa, with_simd};
use crate::parallel::pack_rows;
use crate::tensor::AlignedBytes;

/// The sizes of a packed matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub isa: Isa,
    pub format: Format,
    pub columns: usize,
    /// In words.
    pub depth: usize,
}

impl Layout {
    #[inline]
    pub fn panels(&self) -> usize {
        self.isa.vectors_for(self.columns)
    }

    /// The bytes from one panel to the next: an odd number of cache lines and a vector, so that the
    /// panels of a tile fall into different cache sets and banks. With four lanes that leaves a
    /// vector to spare, which a tile that loads ahead reads.
    #[inline]
    pub fn panel_stride(&self) -> usize {
        let bytes = self.depth.saturating_mul(self.isa.lanes() * self.format.weight_bytes());
        (bytes.div_ceil(64) | 1).saturating_mul(64).saturating_add(4 * self.isa.lanes() % 64)
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.panels().saturating_mul(self.panel_stride())
    }

    /// Packs floats whose element `(depth d, column c)` is at `d * depth_step + c * column_step`.
    /// One of the two steps must be 1.
    pub fn pack_floats(
        &self,
        values: &[f32],
        depth_step: usize,
        column_step: usize,
        to: &mut [u8],
    ) {
        assert!(self.format == Format::Floats && (depth_step == 1 || column_step == 1));
        let lanes = self.isa.lanes();
        for (index, panel) in to[..self.bytes()].chunks_exact_mut(self.panel_stride()).enumerate() {
            let panel = &mut bytemuck::cast_slice_mut::<u8, f32>(panel)[..self.depth * lanes];
            let width = lanes.min(self.columns - index * lanes);
            let values = values.get(index * lanes * column_step..).unwrap_or_default();
            if width < lanes {
                panel.fill(0.0);
            }
            if depth_step == 1 {
                interleave::<f32, 4>(values, column_step, width, lanes, panel);
                continue;
            }
            for (slots, row) in panel.chunks_exact_mut(lanes).zip(values.chunks(depth_step)) {
                let (quads, rest) = slots[..width].as_chunks_mut::<4>();
                quads.iter_mut().zip(row.as_chunks().0).for_each(|(slot, quad)| *slot = *quad);
                rest.iter_mut().zip(&row[width & !3..]).for_each(|(slot, value)| *slot = *value);
            }
        }
    }
}

/// Writes `count` sequences that lie `step` apart into the first lanes of `panel`.
/// `N` elements make 16 bytes.
fn interleave<T: Pod, const N: usize>(
    values: &[T],
    step: usize,
    count: usize,
    lanes: usize,
    panel: &mut [T],
) {
    const { assert!(N * size_of::<T>() == 16) };
    let (depth, size) = (panel.len() / lanes, size_of::<T>());
    let sequence = |lane: usize| &values[lane * step..][..depth];
    let (whole_lanes, whole_depth) = (count / N * N, depth / N * N);
    assert!(count <= lanes && (count - 1) * step + depth <= values.len());
    for word in (0..whole_depth).step_by(N) {
        for lane in (0..whole_lanes).step_by(N) {
            // SAFETY: the tile's sequences end within `values`, and its words within the panel.
            unsafe {
                let from = values.as_ptr().add(lane * step + word);
                let to = panel.as_mut_ptr().add(word * lanes + lane);
                transpose_tile::<_, N>(
                    BASELINE,
                    from.cast(),
                    (step * size) as isize,
                    to.cast(),
                    lanes * size,
                );
            }
        }
    }
    for lane in 0..count {
        let start = if lane < whole_lanes { whole_depth } else { 0 };
        for (index, &value) in sequence(lane).iter().enumerate().skip(start) {
            panel[index * lanes + lane] = value;
        }
    }
}

/// A packed matrix in borrowed memory.
#[derive(Clone, Copy)]
pub(crate) struct Panels<'a> {
    pub layout: Layout,
    pub bytes: &'a [u8],
    /// Whether it is known to hold only finite floats, so that zero times any of them is zero.
    pub is_finite: bool,
}

/// Several packed matrices of one layout, such as the groups of a convolution.
pub(crate) struct PackedMatrices {
    pub layout: Layout,
    /// Whether they are known to hold only finite floats.
    pub is_finite: bool,
    bytes: AlignedBytes,
}

impl PackedMatrices {
    /// Matrices of zeros, for the caller to fill through [`all_bytes_mut`](Self::all_bytes_mut).
    pub fn zeroed(layout: Layout, count: usize) -> Result<Self> {
        let bytes = AlignedBytes::lasting(layout.bytes().saturating_mul(count))?;
        Ok(Self { layout, is_finite: false, bytes })
    }

    /// Packs `count` float matrices that are stored one after another, each as `[columns, depth]`.
    pub fn of_floats(
        isa: Isa,
        values: &[f32],
        [count, columns, depth]: [usize; 3],
    ) -> Result<Self> {
        let layout = Layout { isa, format: Format::Floats, columns, depth };
        let mut packed = Self::zeroed(layout, count)?;
        let is_finite = AtomicBool::new(true);
        packed.fill_panels(0, |own, panel, _| {
            let values = &values[own.start * depth..own.end * depth];
            // Going through the weights in order first also fetches them faster than packing would.
            if !with_simd!(isa, _simd => values.iter().fold(true, |all, x| all & x.is_finite())) {
                is_finite.store(false, Ordering::Relaxed);
            }
            Layout { columns: own.len(), ..layout }.pack_floats(values, 1, depth, panel);
        })?;
        packed.is_finite = is_finite.into_inner();
        Ok(packed)
    }

    /// Packs `count` matrices whose columns, counted across all of them, come from `fill`. It gets a
    /// column's weights as the format holds them, and must write the same elements each time.
    pub fn from_columns<T: Pod>(
        layout: Layout,
        count: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Self> {
        let (lanes, column_bytes) =
            (layout.isa.lanes(), layout.depth * layout.format.weight_bytes());
        let mut packed = Self::zeroed(layout, count)?;
        packed.fill_panels(size_of::<u32>() * lanes * layout.depth, |own, panel, staged| {
            let width = own.len();
            for (lane, column) in own.enumerate() {
                fill(
                    column,
                    bytemuck::cast_slice_mut(&mut staged[lane * column_bytes..][..column_bytes]),
                );
            }
            let panel = &mut panel[..lanes * column_bytes];
            match layout.format.weight_bytes() {
                _ if layout.format == Format::I8mm => {
                    interleave_as::<[u32; 2], 2>(staged, layout.depth / 2, width, lanes, panel);
                }
                2 => interleave_as::<u16, 8>(staged, layout.depth, width, lanes, panel),
                _ => interleave_as::<u32, 4>(staged, layout.depth, width, lanes, panel),
            }
        })?;
        Ok(packed)
    }

    /// `fill` gets each panel's columns, counted across all matrices, the panel, and scratch memory
    /// that is zero until it writes there.
    fn fill_panels(
        &mut self,
        scratch_bytes: usize,
        fill: impl Fn(Range<usize>, &mut [u8], &mut [u8]) + Sync,
    ) -> Result<()> {
        let (layout, stride) = (self.layout, self.layout.panel_stride());
        pack_rows(&mut self.bytes, stride, scratch_bytes, |panels, bytes, scratch| {
            scratch[..scratch_bytes].fill(0);
            for (index, panel) in panels.zip(bytes.chunks_exact_mut(stride)) {
                let (matrix, first) =
                    (index / layout.panels(), index % layout.panels() * layout.isa.lanes());
                let start = matrix * layout.columns + first;
                fill(start..start + layout.isa.lanes().min(layout.columns - first), panel, scratch);
            }
        })
    }

    #[inline]
    pub fn matrix(&self, index: usize) -> Panels<'_> {
        let len = self.layout.bytes();
        Panels {
            layout: self.layout,
            bytes: &self.bytes[index * len..][..len],
            is_finite: self.is_finite,
        }
    }

    /// Like [`matrix`](Self::matrix) for the only one, without the arithmetic.
    #[inline]
    pub fn only_matrix(&self) -> Panels<'_> {
        Panels { layout: self.layout, bytes: &self.bytes, is_finite: self.is_finite }
    }

    pub fn all_bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    pub fn total_bytes(&self) -> usize {
        self.bytes.len()
    }
}

fn interleave_as<T: Pod, const N: usize>(
    values: &[u8],
    step: usize,
    count: usize,
    lanes: usize,
    panel: &mut [u8],
) {
    interleave::<T, N>(
        bytemuck::cast_slice(values),
        step,
        count,
        lanes,
        bytemuck::cast_slice_mut(panel),
    );
}
