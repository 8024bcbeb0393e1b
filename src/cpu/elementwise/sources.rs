//! The ways in which an operand can line up with an output, and the one loop that serves them all.

use std::slice;

use bytemuck::{Pod, cast_slice_mut};

use crate::cpu::simd::INTERLEAVES;
use crate::ops::elementwise::repeat;

/// The bytes of the most elements that a kernel takes at once.
const BLOCK_BYTES: usize = 64;

/// The bytes of the buffer in which a short row is repeated.
const TILE_BYTES: usize = 4096;

/// An operand of a binary function. The output is a matrix, whose row length a `Row` or a `Column`
/// decides.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a, T> {
    /// What the output holds before it is overwritten.
    InPlace,
    /// One value for each element.
    Elements(&'a [T]),
    Scalar(T),
    /// The same values for each row, such as one for each channel.
    Row(&'a [T]),
    /// One value for each row.
    Column(&'a [T]),
}

impl<T> Source<'_, T> {
    fn row_len(&self, total: usize) -> Option<usize> {
        match self {
            Self::Row(row) => Some(row.len()),
            Self::Column(column) => Some(total / column.len()),
            _ => None,
        }
    }
}

/// Where an operand's rows start, and whether it advances along them.
#[derive(Clone, Copy)]
struct Cursor<T> {
    start: *const T,
    row_stride: usize,
    step: usize,
}

/// Two operands and an output, whose lengths have been checked against each other.
pub(super) struct Zip<T> {
    cursors: [Cursor<T>; 2],
    output: *mut T,
    len: usize,
    row_len: usize,
}

#[repr(align(64))]
struct Buffer<const BYTES: usize>([u8; BYTES]);

impl<const BYTES: usize> Buffer<BYTES> {
    #[inline(always)]
    fn new() -> Self {
        Self([0; BYTES])
    }

    #[inline(always)]
    fn slots<T: Pod>(&mut self) -> &mut [T] {
        cast_slice_mut(&mut self.0)
    }
}

impl<T: Pod> Zip<T> {
    /// Lines the operands up with the output for `work`. Panics if their lengths do not fit.
    #[inline]
    pub fn with(sources: [Source<T>; 2], output: &mut [T], work: impl FnOnce(&Self)) {
        let len = output.len();
        if len == 0 {
            return;
        }
        let mut row_len = sources.iter().find_map(|source| source.row_len(len)).unwrap_or(len);
        let mut tile: Buffer<TILE_BYTES>;
        let mut sources = sources;
        if let [Source::Row(row), Source::InPlace | Source::Elements(_) | Source::Scalar(_)]
        | [Source::InPlace | Source::Elements(_) | Source::Scalar(_), Source::Row(row)] =
            &mut sources
            && let repeats @ 2.. = repeats(row, len)
        {
            tile = Buffer::new();
            let repeated = &mut tile.slots()[..repeats * row.len()];
            repeat(row, repeated);
            *row = repeated;
            row_len = row.len();
        }
        assert!(row_len > 0);
        let output = output.as_mut_ptr();
        let cursor = |source: &Source<T>| match source {
            Source::InPlace => Cursor { start: output, row_stride: row_len, step: 1 },
            Source::Elements(elements) => {
                assert_eq!(elements.len(), len);
                Cursor { start: elements.as_ptr(), row_stride: row_len, step: 1 }
            }
            Source::Scalar(value) => Cursor { start: value, row_stride: 0, step: 0 },
            Source::Row(row) => {
                assert_eq!(row.len(), row_len);
                Cursor { start: row.as_ptr(), row_stride: 0, step: 1 }
            }
            Source::Column(column) => {
                assert_eq!(column.len().checked_mul(row_len), Some(len));
                Cursor { start: column.as_ptr(), row_stride: 1, step: 0 }
            }
        };
        work(&Self { cursors: [cursor(&sources[0]), cursor(&sources[1])], output, len, row_len });
    }

    /// Calls `store(slots, compute(left, right))` on blocks of `width` elements, and on a shorter
    /// one at the end of a row.
    #[inline(always)]
    pub fn for_blocks<R>(
        &self,
        width: usize,
        compute: impl Fn(&[T], &[T]) -> R,
        store: impl Fn(&mut [T], R),
    ) {
        assert!(width * size_of::<T>() <= BLOCK_BYTES);
        let Self { cursors: [left, right], output, len, row_len } = *self;
        let mut splats = [Buffer::<BLOCK_BYTES>::new(), Buffer::new()];
        let (mut row, mut start) = (0, 0);
        while start < len {
            let end = len.min(start + row_len);
            // SAFETY: `with` checked that each operand covers every row of the output. An operand
            // that is the output is no longer borrowed when its block is stored.
            unsafe {
                let mut a = left.row(row, &mut splats[0].slots()[..width]);
                let mut b = right.row(row, &mut splats[1].slots()[..width]);
                while goes_by_fours(width) && start + 4 * width <= end {
                    let (a_step, b_step) = (left.step * width, right.step * width);
                    store_four(
                        (output.add(start), width),
                        #[inline(always)]
                        |index| {
                            let a = slice::from_raw_parts(a.add(index * a_step), width);
                            compute(a, slice::from_raw_parts(b.add(index * b_step), width))
                        },
                        &store,
                    );
                    (a, b, start) = (a.add(4 * a_step), b.add(4 * b_step), start + 4 * width);
                }
                while start + width <= end {
                    let block =
                        compute(slice::from_raw_parts(a, width), slice::from_raw_parts(b, width));
                    store(slice::from_raw_parts_mut(output.add(start), width), block);
                    (a, b) = (a.add(left.step * width), b.add(right.step * width));
                    start += width;
                }
                if start < end {
                    let rest = (end - start) % width;
                    let block =
                        compute(slice::from_raw_parts(a, rest), slice::from_raw_parts(b, rest));
                    store(slice::from_raw_parts_mut(output.add(start), rest), block);
                }
            }
            (row, start) = (row + 1, end);
        }
    }
}

impl<T: Copy> Cursor<T> {
    /// The first block of a row. A value that stays the same along it is spread over `splat`.
    ///
    /// # Safety
    /// The operand must have this row.
    #[inline(always)]
    unsafe fn row(self, row: usize, splat: &mut [T]) -> *const T {
        // SAFETY: the caller's promise.
        let first = unsafe { self.start.add(row * self.row_stride) };
        if self.step == 1 {
            return first;
        }
        // SAFETY: the caller's promise.
        splat.fill(unsafe { *first });
        splat.as_ptr()
    }
}

/// How often to repeat a row that would waste much of each vector, as far as the output repays it.
fn repeats<T>(row: &[T], total: usize) -> usize {
    // Half a block of floats is as cheap as a whole one, but a part of any other block is not.
    let cheap_bytes = if size_of::<T>() == 4 { BLOCK_BYTES / 2 } else { BLOCK_BYTES };
    let bytes = size_of_val(row);
    if bytes >= 2 * BLOCK_BYTES && bytes.is_multiple_of(cheap_bytes) {
        return 1;
    }
    let most = (TILE_BYTES / size_of::<T>()).min(total / 8) / row.len();
    // Sixteen rows of floats are whole blocks.
    if most < 16 { most } else { most - most % 16 }
}

/// Like [`Zip::for_blocks`], for one operand of the output's length, or the output itself.
#[inline(always)]
pub(super) fn map_blocks<T, R>(
    input: Option<&[T]>,
    output: &mut [T],
    width: usize,
    compute: impl Fn(&[T]) -> R,
    store: impl Fn(&mut [T], R),
) {
    let len = output.len();
    assert!(input.is_none_or(|input| input.len() == len));
    let to = output.as_mut_ptr();
    let from = input.map_or(to.cast_const(), <[T]>::as_ptr);
    let (mut start, rest) = (0, len % width);
    // SAFETY: both slices have `len` elements, and a block of the input is no longer borrowed when
    // its result is stored.
    unsafe {
        while goes_by_fours(width) && start + 4 * width <= len {
            store_four(
                (to.add(start), width),
                #[inline(always)]
                |index| compute(slice::from_raw_parts(from.add(start + index * width), width)),
                &store,
            );
            start += 4 * width;
        }
        while start < len - rest {
            let block = compute(slice::from_raw_parts(from.add(start), width));
            store(slice::from_raw_parts_mut(to.add(start), width), block);
            start += width;
        }
        if rest > 0 {
            let block = compute(slice::from_raw_parts(from.add(start), rest));
            store(slice::from_raw_parts_mut(to.add(start), rest), block);
        }
    }
}

/// Wider blocks are several vectors already.
#[inline(always)]
fn goes_by_fours(width: usize) -> bool {
    INTERLEAVES && width <= 4
}

/// Computes four blocks before it stores any, which lets the compiler interleave them.
///
/// # Safety
/// `to` must be valid for four blocks of `width` elements, which nothing else has borrowed by then.
#[inline(always)]
unsafe fn store_four<T, R>(
    (to, width): (*mut T, usize),
    compute: impl Fn(usize) -> R,
    store: &impl Fn(&mut [T], R),
) {
    let blocks = [compute(0), compute(1), compute(2), compute(3)];
    for (index, block) in blocks.into_iter().enumerate() {
        // SAFETY: the caller's promise.
        store(unsafe { slice::from_raw_parts_mut(to.add(index * width), width) }, block);
    }
}
