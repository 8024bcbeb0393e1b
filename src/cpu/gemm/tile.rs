//! Covers a product with tiles that fill the registers, and computes each tile.

use super::job::{Cursor, Job};
use super::store::store;
use crate::cpu::Format;
use crate::cpu::product::Product;
use crate::cpu::simd::{MAX_LANES, QuadProducts, Simd, opaque, opaque_index};
use crate::parallel::prefetch::LINE_BYTES;

/// More rows than this would not leave their pointers in registers. Four-lane sets need more of
/// those for each row, because their broadcasting loads take no offset.
const fn most_tile_rows(lanes: usize) -> usize {
    if lanes > 4 { 8 } else { 6 }
}

/// Whether a tile has the inner loop that is scheduled by hand. Smaller ones wait for loads anyway.
const fn is_pipelined<S: Simd, P: Product<S>>(rows: usize, vectors: usize) -> bool {
    let has_instruction = matches!(
        (P::FORMAT, S::TRAITS.quads),
        (Format::Floats, _) | (Format::Quads, QuadProducts::Fused)
    );
    cfg!(target_arch = "aarch64") && has_instruction && rows >= 3 && vectors >= 2
}

/// The words of depth in one turn of the inner loop.
const UNROLL: usize = 4;

/// The prefetches in each turn: enough that four tiles fetch all the weights of the next strip.
/// A tile of few rows waits for its own weights, and more prefetches would only delay those.
const fn prefetches<S: Simd, P: Product<S>>(rows: usize, vectors: usize) -> usize {
    let lines = vectors * S::LANES * P::FORMAT.weight_bytes() / LINE_BYTES;
    if rows <= 4 && S::LANES == MAX_LANES {
        0
    } else if rows == 1 || lines == 0 {
        1
    } else if lines < UNROLL {
        lines
    } else {
        UNROLL
    }
}

/// The registers that a tile leaves for its sums: it also holds weights, an input and temporaries.
const fn registers_for_sums<S: Simd, P: Product<S>>(vectors: usize) -> usize {
    let others = match (P::FORMAT, S::TRAITS.quads) {
        // Each row keeps its inputs in a register.
        _ if is_pipelined::<S, P>(most_tile_rows(S::LANES), vectors) => most_tile_rows(S::LANES),
        (Format::Floats, _) | (Format::Quads, QuadProducts::Fused) => 1,
        (Format::WidePairs | Format::BytePairs, _) if S::TRAITS.has_fused_pairs => 1,
        // Weights and inputs are each split in two.
        (Format::Quads, QuadProducts::Small) => vectors + 4,
        // In-order cores need several products under way.
        (Format::Quads, QuadProducts::Widening) => 2 * vectors + 2,
        (Format::SmallQuads, _) => 4,
        _ if S::TRAITS.registers >= 32 => 5,
        _ => 3,
    };
    S::TRAITS.registers.saturating_sub(vectors + others)
}

/// The tallest tile of this many vectors that stays in registers.
const fn max_rows<S: Simd, P: Product<S>>(vectors: usize) -> usize {
    let rows = registers_for_sums::<S, P>(vectors) / vectors;
    if vectors > 4 || rows == 0 {
        1
    } else if rows < most_tile_rows(S::LANES) {
        rows
    } else {
        most_tile_rows(S::LANES)
    }
}

/// How many of the vectors that are left the next strip of tiles should take.
fn strip_width<S: Simd>(rows: usize, left: usize) -> usize {
    let has_many_registers = S::TRAITS.registers >= 32;
    match (rows, left) {
        // Few rows need many columns to keep enough sums in flight.
        (1, 8..) => 8,
        (1..=2, _) => left.min(4),
        (_, 5..=6) if has_many_registers => 3,
        _ if has_many_registers => left.min(4),
        (3, _) | (_, 3) => left.min(3),
        _ => left.min(2),
    }
}

/// Goes through the columns in strips, so that a strip's weights stay in cache for all rows.
///
/// # Safety
/// See [`Job`].
pub(super) unsafe fn cover<S: Simd, P: Product<S>>(simd: S, job: &Job) {
    let panels = job.columns.div_ceil(S::LANES);
    let mut panel = 0;
    while panel < panels {
        let width = strip_width::<S>(job.rows.count, panels - panel);
        // SAFETY: the caller's promise, and the strip ends within the job's panels.
        unsafe {
            match width {
                1 => strip::<S, P, 1>(simd, job, panel),
                2 => strip::<S, P, 2>(simd, job, panel),
                3 => strip::<S, P, 3>(simd, job, panel),
                4 => strip::<S, P, 4>(simd, job, panel),
                _ => strip::<S, P, 8>(simd, job, panel),
            }
        }
        panel += width;
    }
}

/// Two heights that differ by one, each with how many of the `tiles` have it. A last tile of just a
/// row or two would take nearly as long as a full one.
#[inline(always)]
pub(super) fn heights(rows: usize, tiles: usize) -> [(usize, usize); 2] {
    let (short, tall_tiles) = if tiles == 1 { (rows, 0) } else { (rows / tiles, rows % tiles) };
    [(short + 1, tall_tiles), (short, tiles - tall_tiles)]
}

/// # Safety
/// See [`Job`]; and the job must have `VECTORS` panels from `panel` on.
unsafe fn strip<S: Simd, P: Product<S>, const VECTORS: usize>(simd: S, job: &Job, panel: usize) {
    let rows = job.rows.count;
    let tiles = rows.div_ceil(const { max_rows::<S, P>(VECTORS) });
    let turn_words = if is_pipelined::<S, P>(rows, VECTORS) { 2 } else { UNROLL };
    let turns = tiles * job.rows.segments.len() * (job.rows.segment_words / turn_words);
    let fetches = turns * prefetches::<S, P>(rows, VECTORS);
    let cursor = &mut Cursor::new::<S>(job, panel..panel + VECTORS, fetches);
    for (height, count) in heights(rows, tiles) {
        let compute = match height {
            _ if count == 0 => continue,
            1 => tiles_of::<S, P, 1, VECTORS>,
            2 => tiles_of::<S, P, 2, VECTORS>,
            3 => tiles_of::<S, P, 3, VECTORS>,
            4 => tiles_of::<S, P, 4, VECTORS>,
            5 => tiles_of::<S, P, 5, VECTORS>,
            6 => tiles_of::<S, P, 6, VECTORS>,
            7 => tiles_of::<S, P, 7, VECTORS>,
            _ => tiles_of::<S, P, 8, VECTORS>,
        };
        // SAFETY: the caller's promise, and the tiles' heights add up to the job's rows.
        unsafe { compute(simd, job, cursor, count) };
    }
}

/// # Safety
/// See [`strip`]; and the job must have `count * ROWS` rows from the cursor on.
unsafe fn tiles_of<S: Simd, P: Product<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    job: &Job,
    cursor: &mut Cursor,
    count: usize,
) {
    if const { ROWS > max_rows::<S, P>(VECTORS) } {
        unreachable!("no such tile is chosen, so none is compiled");
    } else {
        simd.vectorize(
            #[inline(always)]
            || {
                // Copies, which the compiler knows that no store changes.
                let (rows, mut at) = (*job.rows, *cursor);
                let job = &Job { rows: &rows, ..*job };
                let start = start_values::<S, P, VECTORS>(simd, job, at.panel);
                for _ in 0..count {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let sums = accumulate::<S, P, ROWS, VECTORS>(simd, job, &mut at, start);
                        store::<S, P, ROWS, VECTORS>(simd, job, &mut at, sums);
                    }
                }
                *cursor = at;
            },
        );
    }
}

#[inline(always)]
pub(super) fn start_values<S: Simd, P: Product<S>, const VECTORS: usize>(
    simd: S,
    job: &Job,
    panel: usize,
) -> [P::Vector; VECTORS] {
    let mut start = [P::from_words(simd.splat(0.0)); VECTORS];
    if !job.start.is_empty() {
        for (index, vector) in start.iter_mut().enumerate() {
            *vector = P::from_words(simd.load(&job.start[(panel + index) * S::LANES..]));
        }
    }
    start
}

/// # Safety
/// See [`tiles_of`].
#[inline(always)]
unsafe fn accumulate<S: Simd, P: Product<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    job: &Job,
    cursor: &mut Cursor,
    start: [P::Vector; VECTORS],
) -> [[P::Vector; VECTORS]; ROWS] {
    let rows = job.rows;
    let mut tile = Tile::<S, P, ROWS, VECTORS>::new(job, cursor, start);
    // Unrolled, floats get scheduled across steps, which takes a register to spare.
    // And pairs on four lanes would take an address for each row and step.
    let is_tight = const {
        match P::FORMAT {
            Format::Floats => ROWS * VECTORS == registers_for_sums::<S, P>(VECTORS),
            format => format.group() == 2 && S::LANES == 4,
        }
    };
    let unrolled_bytes = 4 * (rows.segment_words / UNROLL * UNROLL);
    for &segment in rows.segments {
        let (mut offset, end) = (segment, segment + 4 * rows.segment_words);
        // SAFETY: the steps visit each word of each segment once, as the job allows.
        unsafe {
            #[cfg(target_arch = "aarch64")]
            if const { is_pipelined::<S, P>(ROWS, VECTORS) } {
                // The stride of the panels leaves it the room that it needs.
                let run = (offset, rows.segment_words);
                offset =
                    super::pipelined::add_turns(simd, &mut tile, cursor, run, job.loads_halves);
                if offset < end {
                    tile.steps::<1>(simd, &mut offset);
                }
                continue;
            }
            while !is_tight && offset < segment + unrolled_bytes {
                cursor.fetch(const { prefetches::<S, P>(ROWS, VECTORS) });
                tile.steps::<UNROLL>(simd, &mut offset);
            }
            while offset < end {
                tile.steps::<1>(simd, &mut offset);
            }
        }
    }
    tile.sums
}

pub(super) struct Tile<S: Simd, P: Product<S>, const ROWS: usize, const VECTORS: usize> {
    pub sums: [[P::Vector; VECTORS]; ROWS],
    pub row_starts: [*const u8; ROWS],
    pub weights: *const u8,
    pub panel_stride: usize,
}

impl<S: Simd, P: Product<S>, const ROWS: usize, const VECTORS: usize> Tile<S, P, ROWS, VECTORS> {
    /// The cursor's next tile.
    #[inline(always)]
    pub fn new(job: &Job, cursor: &mut Cursor, start: [P::Vector; VECTORS]) -> Self {
        Self {
            sums: [start; ROWS],
            row_starts: cursor.take_rows(job.rows),
            weights: job.weights.as_ptr().wrapping_add(cursor.panel * job.panel_stride),
            panel_stride: job.panel_stride,
        }
    }

    /// The same tile with rows that start `offset` bytes later.
    #[inline(always)]
    pub fn ahead_by(&self, offset: usize) -> Self {
        let mut row_starts = self.row_starts;
        for start in &mut row_starts {
            *start = opaque(start.wrapping_add(offset));
        }
        Self { row_starts, ..*self }
    }

    /// Adds the word of depth that is `word` words ahead, and stays where it is.
    ///
    /// # Safety
    /// Each row and each panel must have that word.
    #[inline(always)]
    pub unsafe fn step_at(&mut self, simd: S, word: usize) {
        let weights = self.weights;
        self.weights = opaque(weights.wrapping_add(word * S::LANES * P::FORMAT.weight_bytes()));
        // SAFETY: the caller's promise.
        unsafe { self.step(simd, &mut (4 * word)) };
        self.weights = weights;
    }

    /// # Safety
    /// See [`step`](Self::step), for `COUNT` words.
    #[inline(always)]
    unsafe fn steps<const COUNT: usize>(&mut self, simd: S, offset: &mut usize) {
        for _ in 0..COUNT {
            // SAFETY: the caller's promise.
            unsafe { self.step(simd, offset) };
        }
        // One index for all rows takes fewer registers than the pointer for each that it would become.
        *offset = opaque_index(*offset);
        self.weights = opaque(self.weights);
    }

    /// Adds one word of depth, and moves on to the next.
    ///
    /// # Safety
    /// Each row must have a word at `offset`, and each panel a vector at `weights`.
    #[inline(always)]
    unsafe fn step(&mut self, simd: S, offset: &mut usize) {
        let mut weights = self.sums[0];
        for (panel, vector) in weights.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *vector = unsafe { P::read_weights(simd, self.weights.add(panel * self.panel_stride)) };
        }
        for (sums, start) in self.sums.iter_mut().zip(&self.row_starts) {
            // SAFETY: the caller's promise.
            let inputs = unsafe {
                // A tile of one vector has its multiplications load the word themselves.
                if const { matches!(P::FORMAT, Format::Floats) && S::LANES == MAX_LANES && VECTORS > 1 }
                {
                    P::from_words(simd.read_splat::<0>(*start, *offset))
                } else {
                    P::factor(simd, start.add(*offset).cast::<f32>().read_unaligned())
                }
            };
            for (sum, &vector) in sums.iter_mut().zip(&weights) {
                *sum = P::add_products_of_factor(*sum, inputs, vector);
            }
        }
        self.weights = self.weights.wrapping_add(S::LANES * P::FORMAT.weight_bytes());
        *offset += 4;
    }
}
