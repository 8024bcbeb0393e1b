//! The inner loop of a tile on AArch64, with each load well ahead of its use.
//!
//! An in-order core waits for whatever is not ready, so the order is written out here. Every
//! instruction is assembly with side effects, which the compiler gives registers but does not move.
//!
//! A *turn* is two words of depth. It has a *group* for each word and panel, which multiplies one
//! vector of weights by a lane of each row's inputs. Each multiplication leaves a slot for one other
//! instruction, and those load the weights two groups ahead, and the next turn's inputs.
//!
//! The Cortex-A55 issues nothing beside a 128-bit load, which takes two cycles. There a vector is
//! loaded in `HALVES`, one of them through a general register, and none of that takes a cycle.

use std::arch::aarch64::{float32x4_t, vdupq_n_f32};
use std::arch::asm;

use super::job::Cursor;
use super::tile::Tile;
use crate::cpu::Format;
use crate::cpu::product::Product;
use crate::cpu::simd::Simd;
use crate::parallel::prefetch;

type Vector = float32x4_t;

const TURN_BYTES: usize = 8;

/// Adds the whole turns among `words` words from `offset` on, and returns where those end.
///
/// # Safety
/// The tile's rows and panels must have those words, and each panel room for one more. The product
/// must be of floats, or of quads on a set with `sdot`.
#[inline(always)]
pub(super) unsafe fn add_turns<S: Simd, P: Product<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    tile: &mut Tile<S, P, ROWS, VECTORS>,
    cursor: &mut Cursor,
    (offset, words): (usize, usize),
    loads_halves: bool,
) -> usize {
    let (turns, bytes) = (words / 2, words / 2 * TURN_BYTES);
    if turns == 0 {
        return offset;
    }
    // SAFETY: the caller's promise.
    unsafe {
        let mut pipeline = Pipeline::<ROWS, VECTORS>::start(simd, tile, cursor, offset, turns);
        if loads_halves {
            while pipeline.turn::<S, P, true>() {}
        } else {
            while pipeline.turn::<S, P, false>() {}
        }
        cursor.prefetch = pipeline.prefetch;
        for (sum, vector) in
            tile.sums.as_flattened_mut().iter_mut().zip(pipeline.sums.as_flattened())
        {
            *sum = P::from_words(simd.read(std::ptr::from_ref(vector).cast()));
        }
    }
    tile.weights = tile.weights.wrapping_add(bytes * S::LANES);
    offset + bytes
}

struct Pipeline<const ROWS: usize, const VECTORS: usize> {
    sums: [[Vector; VECTORS]; ROWS],
    rows: [*const u8; ROWS],
    /// The turn whose inputs are loaded next. It stays at the last, since the rows may end there.
    next_turn: usize,
    /// Minus the turns that have not begun.
    countdown: isize,
    prefetch: *const u8,
    prefetch_step: usize,
    /// A word in each of the two low lanes.
    inputs: [Vector; ROWS],
    /// The first vector of each panel that is not loaded yet.
    panels: [*const u8; VECTORS],
    /// For each group of this turn, and the first two of the next.
    weights: [Vector; 10],
}

impl<const ROWS: usize, const VECTORS: usize> Pipeline<ROWS, VECTORS> {
    /// # Safety
    /// See [`add_turns`]; and there must be a turn.
    #[inline(always)]
    unsafe fn start<S: Simd, P: Product<S>>(
        simd: S,
        tile: &Tile<S, P, ROWS, VECTORS>,
        cursor: &Cursor,
        offset: usize,
        turns: usize,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let zero = vdupq_n_f32(0.0);
            let mut pipeline = Self {
                sums: [[zero; VECTORS]; ROWS],
                rows: tile.row_starts.map(|row| row.wrapping_add(offset)),
                next_turn: 0,
                countdown: -(turns as isize),
                prefetch: cursor.prefetch,
                prefetch_step: cursor.prefetch_step,
                inputs: [zero; ROWS],
                panels: [tile.weights; VECTORS],
                weights: [zero; 10],
            };
            for (vector, &sum) in
                pipeline.sums.as_flattened_mut().iter_mut().zip(tile.sums.as_flattened())
            {
                simd.write(std::ptr::from_mut(vector).cast(), P::to_words(sum));
            }
            for (index, panel) in pipeline.panels.iter_mut().enumerate() {
                *panel = panel.wrapping_add(index * tile.panel_stride);
            }
            for (inputs, &row) in pipeline.inputs.iter_mut().zip(&pipeline.rows) {
                *inputs = load_inputs(row, 0);
            }
            for group in 0..2 {
                pipeline.weights[group] = load_whole(&mut pipeline.panels[group % VECTORS]);
            }
            pipeline
        }
    }

    /// Returns whether there is another.
    ///
    /// # Safety
    /// See [`start`](Self::start).
    #[inline(always)]
    unsafe fn turn<S: Simd, P: Product<S>, const HALVES: bool>(&mut self) -> bool {
        // SAFETY: the caller's promise. A loop would not be sure to be unrolled.
        unsafe {
            self.group::<S, P, HALVES, 0>();
            self.group::<S, P, HALVES, 1>();
            self.group::<S, P, HALVES, 2>();
            self.group::<S, P, HALVES, 3>();
            self.group::<S, P, HALVES, 4>();
            self.group::<S, P, HALVES, 5>();
            self.last_groups::<S, P, HALVES>();
        }
        self.countdown < 0
    }

    /// Does nothing unless this is a group before the last two.
    ///
    /// # Safety
    /// See [`start`](Self::start).
    #[inline(always)]
    unsafe fn group<S: Simd, P: Product<S>, const HALVES: bool, const GROUP: usize>(&mut self) {
        if const { GROUP + 2 >= 2 * VECTORS } {
            return;
        }
        let mut high = 0;
        for row in 0..ROWS {
            // SAFETY: the caller's promise.
            unsafe {
                self.multiply::<S, P>(GROUP, row);
                match row {
                    0 => high = self.load_high::<HALVES>(GROUP + 2),
                    1 => self.load_low::<HALVES>(GROUP + 2),
                    2 => self.keep_books(GROUP),
                    3 if VECTORS == 2 => self.keep_books(GROUP + 2),
                    _ => {}
                }
            }
        }
        self.join::<HALVES>(GROUP + 2, high);
    }

    /// The last group needs its slots for the inputs, so the one before it loads two vectors.
    ///
    /// # Safety
    /// See [`start`](Self::start).
    #[inline(always)]
    unsafe fn last_groups<S: Simd, P: Product<S>, const HALVES: bool>(&mut self) {
        let (first, second, mut highs) = (2 * VECTORS, 2 * VECTORS + 1, [0; 2]);
        // SAFETY: the caller's promise. The weights are at most one word past the last turn.
        unsafe {
            for row in 0..ROWS.max(5) {
                if row < ROWS {
                    self.multiply::<S, P>(first - 2, row);
                }
                match row {
                    0 => highs[0] = self.load_high::<HALVES>(first),
                    1 => self.load_low::<HALVES>(first),
                    2 => highs[1] = self.load_high::<HALVES>(second),
                    3 => self.load_low::<HALVES>(second),
                    4 => self.join::<HALVES>(first, highs[0]),
                    _ => {}
                }
            }
            for row in 0..ROWS {
                self.multiply::<S, P>(first - 1, row);
                self.inputs[row] = load_inputs(self.rows[row], self.next_turn);
            }
            self.join::<HALVES>(second, highs[1]);
        }
        (self.weights[0], self.weights[1]) = (self.weights[first], self.weights[second]);
    }

    /// Does one of the four instructions that a turn needs besides its branch.
    #[inline(always)]
    fn keep_books(&mut self, chore: usize) {
        match chore {
            0 => self.countdown = add(self.countdown as usize, 1) as isize,
            // SAFETY: every AArch64 CPU has the instruction, and it touches only its operands.
            1 => unsafe {
                asm!(
                    "add {0}, {0}, {1}, lsr #63",
                    inout(reg) self.next_turn, in(reg) self.countdown,
                    options(nomem, nostack, preserves_flags),
                );
            },
            2 => prefetch::line_for_reading(self.prefetch),
            3 => self.prefetch = self.prefetch.map_addr(|at| add(at, self.prefetch_step)),
            _ => {}
        }
    }

    /// # Safety
    /// See [`add_turns`].
    #[inline(always)]
    unsafe fn multiply<S: Simd, P: Product<S>>(&mut self, group: usize, row: usize) {
        let (weights, inputs) = (self.weights[group], self.inputs[row]);
        let sum = &mut self.sums[row][group % VECTORS];
        // SAFETY: the caller's promise.
        *sum = unsafe {
            match (P::FORMAT, group / VECTORS) {
                (Format::Floats, 0) => fmla::<0>(*sum, weights, inputs),
                (Format::Floats, _) => fmla::<1>(*sum, weights, inputs),
                (_, 0) => sdot::<0>(*sum, weights, inputs),
                (_, _) => sdot::<1>(*sum, weights, inputs),
            }
        };
    }

    /// The first of three steps that load a group's weights.
    ///
    /// # Safety
    /// The group's panel must have another vector.
    #[inline(always)]
    unsafe fn load_high<const HALVES: bool>(&self, group: usize) -> u64 {
        let mut high = 0;
        if HALVES {
            // SAFETY: the caller's promise.
            unsafe {
                asm!(
                    "ldr {}, [{}, #8]",
                    lateout(reg) high, in(reg) self.panels[group % VECTORS],
                    options(readonly, nostack, preserves_flags),
                );
            }
        }
        high
    }

    /// # Safety
    /// See [`load_high`](Self::load_high).
    #[inline(always)]
    unsafe fn load_low<const HALVES: bool>(&mut self, group: usize) {
        let (weights, panel) = (&mut self.weights[group], &mut self.panels[group % VECTORS]);
        // SAFETY: the caller's promise.
        unsafe {
            if HALVES {
                asm!(
                    "ldr {:d}, [{}], #16",
                    out(vreg) * weights,
                    inout(reg) * panel,
                    options(readonly, nostack, preserves_flags),
                );
            } else {
                *weights = load_whole(panel);
            }
        }
    }

    #[inline(always)]
    fn join<const HALVES: bool>(&mut self, group: usize, high: u64) {
        if HALVES {
            // SAFETY: every AArch64 CPU has the instruction, and it touches only its operands.
            unsafe {
                asm!(
                    "ins {:v}.d[1], {}",
                    inout(vreg) self.weights[group], in(reg) high,
                    options(nomem, nostack, preserves_flags),
                );
            }
        }
    }
}

/// # Safety
/// The panel must have another vector.
#[inline(always)]
unsafe fn load_whole(panel: &mut *const u8) -> Vector {
    let weights;
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "ldr {:q}, [{}], #16",
            out(vreg) weights, inout(reg) *panel,
            options(readonly, nostack, preserves_flags),
        );
    }
    weights
}

/// # Safety
/// The row must have the two words of this turn.
#[inline(always)]
unsafe fn load_inputs(row: *const u8, turn: usize) -> Vector {
    let inputs;
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "ldr {:d}, [{}, {}, lsl #3]",
            out(vreg) inputs, in(reg) row, in(reg) turn,
            options(readonly, nostack, preserves_flags),
        );
    }
    inputs
}

#[inline(always)]
fn add(mut sum: usize, addend: usize) -> usize {
    // SAFETY: every AArch64 CPU has the instruction, and it touches only its operands.
    unsafe {
        asm!(
            "add {0}, {0}, {1}",
            inout(reg) sum, in(reg) addend,
            options(nomem, nostack, preserves_flags),
        );
    }
    sum
}

#[inline(always)]
fn fmla<const LANE: usize>(mut sum: Vector, weights: Vector, inputs: Vector) -> Vector {
    // SAFETY: every AArch64 CPU has the instruction, and it touches only its operands.
    unsafe {
        asm!(
            "fmla {:v}.4s, {:v}.4s, {:v}.s[{}]",
            inout(vreg) sum, in(vreg) weights, in(vreg) inputs, const LANE,
            options(nomem, nostack, preserves_flags),
        );
    }
    sum
}

#[inline]
#[target_feature(enable = "dotprod")]
fn sdot<const LANE: usize>(mut sum: Vector, weights: Vector, inputs: Vector) -> Vector {
    // SAFETY: it touches only its operands.
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.4b[{}]",
            inout(vreg) sum, in(vreg) weights, in(vreg) inputs, const LANE,
            options(nomem, nostack, preserves_flags),
        );
    }
    sum
}
