//! The vector primitives that kernels are written in. One file implements them for each
//! instruction set.
//!
//! A [`Simd`] value can only be made on a CPU that has its instructions, and a vector only through
//! such a value, so arithmetic is safe. Only access through pointers is not.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_feature = "neon")]
mod neon;
#[cfg(not(target_feature = "neon"))]
mod portable;

#[cfg(target_arch = "aarch64")]
pub(crate) use neon::I8mm;
#[cfg(target_feature = "neon")]
pub(crate) use neon::Neon;
#[cfg(not(target_feature = "neon"))]
pub(crate) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use {avx2::Avx2, avx512::Avx512};

/// The most lanes that any instruction set has.
pub(crate) const MAX_LANES: usize = 16;

/// The instruction set that every CPU of this architecture has.
#[cfg(target_feature = "neon")]
pub(crate) const BASELINE: Neon = Neon::PLAIN;
#[cfg(not(target_feature = "neon"))]
pub(crate) const BASELINE: Portable = Portable;

/// Whether loops should work on four vectors at once. An in-order core overlaps only what is written
/// side by side, and on AArch64 there are registers for that.
pub(crate) const INTERLEAVES: bool = cfg!(target_arch = "aarch64");

/// The bytes of a vector among which shuffles are quick.
pub(crate) type Part = [u8; 16];

/// The bytes that [`Simd::limit_pairs`] takes at once.
pub(crate) const LIMITED_BYTES: usize = 32;

pub(crate) const GROUPED_QUADS: usize = 16;

/// Loads as a vector in which each lane holds its own index.
pub(crate) const LANE_INDICES: [i32; MAX_LANES] =
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// What planning code needs to know about an instruction set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    pub name: &'static str,
    /// The 32-bit lanes of one vector.
    pub lanes: usize,
    /// The vector registers.
    pub registers: usize,
    /// Whether [`Ints::add_pair_products`] is one instruction.
    pub has_fused_pairs: bool,
    pub quads: QuadProducts,
    /// Whether the inputs of quad products are `i8`s instead of `u8`s.
    pub has_signed_quads: bool,
}

/// How an instruction set multiplies bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "each architecture has only some of them")]
pub(crate) enum QuadProducts {
    /// More slowly than pairs.
    Slow,
    /// Quickly only in [`Ints::add_small_quad_products`].
    Small,
    /// As quickly as pairs, and without widening. It is wrong if both weights of a pair are -128.
    Widening,
    /// In one instruction.
    Fused,
}

impl Traits {
    /// Whether quad products are the fastest way to multiply any bytes.
    pub const fn prefers_quads(&self) -> bool {
        matches!(self.quads, QuadProducts::Widening | QuadProducts::Fused)
    }

    /// Whether its extension helps only with quads. Pairs are then left to the plain set.
    pub const fn is_only_for_quads(&self) -> bool {
        !self.has_fused_pairs && matches!(self.quads, QuadProducts::Fused)
    }
}

/// How 32-bit results become bytes: add the zero point, saturate to `i8`, raise to `lowest`, and
/// xor with `flip`, which is 0x80 to store `u8`s that were computed 128 too low.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Narrowing {
    pub zero_point: i8,
    pub lowest: i8,
    pub flip: u8,
}

/// Which of a vector's bytes a lane stands for, among four vectors of words in *dealt order*.
///
/// Widening and narrowing work within each 16 bytes of a vector. Work between the two that can do
/// with this order needs no slow shuffle across them.
pub(crate) const fn dealt_position(vector: usize, lane: usize) -> usize {
    lane / 4 * 16 + vector * 4 + lane % 4
}

/// An instruction set. The `read` and `write` methods need no alignment.
///
/// # Safety of the unsafe methods
/// The pointer must be valid for as many elements as the method says: `LANES` unless stated.
pub(crate) trait Simd: Copy + Send + Sync + 'static {
    const TRAITS: Traits;
    const LANES: usize = Self::TRAITS.lanes;

    type F32: Floats<Self>;
    type I32: Ints<Self>;

    /// Calls `work`, compiling whatever is inlined into it for this instruction set.
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::F32;

    /// Like [`splat`](Self::splat), for a word that only multiplies other vectors.
    #[inline(always)]
    fn splat_factor(self, value: f32) -> Self::F32 {
        self.splat(value)
    }

    /// Splats a constant that is stored four times over, to which a multiple of `x` is added at once.
    #[inline(always)]
    fn splat_addend(self, copies: &[f32; 4], _x: Self::F32) -> Self::F32 {
        self.splat(copies[0])
    }

    fn splat_int(self, value: i32) -> Self::I32;

    unsafe fn read(self, from: *const f32) -> Self::F32;

    /// Reads one element into all lanes: the one at `from + bytes`, or `AHEAD` elements later.
    #[inline(always)]
    unsafe fn read_splat<const AHEAD: usize>(self, from: *const u8, bytes: usize) -> Self::F32 {
        // SAFETY: the caller's promise.
        self.splat(unsafe { from.add(bytes).cast::<f32>().add(AHEAD).read_unaligned() })
    }

    /// Reads the two elements at `from + bytes` into each pair of lanes.
    #[inline(always)]
    unsafe fn read_pair_splat(self, from: *const u8, bytes: usize) -> Self::F32 {
        // SAFETY: the caller's promise.
        let pair = unsafe { from.add(bytes).cast::<[f32; 2]>().read_unaligned() };
        self.load([pair; MAX_LANES / 2].as_flattened())
    }

    /// Reads `2 * LANES` bytes into the low half of a vector. The other half holds anything.
    #[inline(always)]
    unsafe fn read_half(self, from: *const u8) -> Self::I32 {
        // SAFETY: the caller's promise.
        self.load_bytes(unsafe { std::slice::from_raw_parts(from, 2 * Self::LANES) })
    }

    /// Reads `count < LANES` elements; the other lanes are zero.
    unsafe fn read_first(self, from: *const f32, count: usize) -> Self::F32;

    unsafe fn read_i8(self, from: *const i8) -> Self::I32;

    unsafe fn read_u8(self, from: *const u8) -> Self::I32;

    unsafe fn read_i16(self, from: *const i16) -> Self::I32;

    /// Reads `2 * LANES` bytes, widened to a pair of `i16`s in each lane.
    unsafe fn read_i8_pairs(self, from: *const i8) -> Self::I32;

    unsafe fn write(self, to: *mut f32, values: Self::F32);

    /// Writes the first `count < LANES` lanes.
    unsafe fn write_first(self, to: *mut f32, values: Self::F32, count: usize);

    /// Writes each lane saturated to `i16`.
    unsafe fn write_i16(self, to: *mut i16, values: Self::I32);

    /// A byte for each of the `4 * LANES` values, which are in [dealt order](dealt_position).
    fn narrow_dealt(self, values: [Self::I32; 4], narrowing: Narrowing) -> Self::I32;

    /// The same for floats, which it first [rounds](Floats::round).
    #[inline(always)]
    fn round_dealt(self, [a, b, c, d]: [Self::F32; 4], narrowing: Narrowing) -> Self::I32 {
        self.narrow_dealt([a.round(), b.round(), c.round(), d.round()], narrowing)
    }

    /// Moves the bytes that were narrowed from values in plain order to where they belong.
    #[inline(always)]
    fn undeal(self, bytes: Self::I32) -> Self::I32 {
        bytes
    }

    /// The inverse of [`undeal`](Self::undeal): stacking then gives words in plain order.
    #[inline(always)]
    fn deal(self, bytes: Self::I32) -> Self::I32 {
        bytes
    }

    /// Writes [`GROUPED_QUADS`] words. Each has a byte of each of four runs, which start `step` apart.
    #[inline(always)]
    unsafe fn group_quads(self, from: *const u8, step: usize, to: *mut i32) {
        for at in (0..GROUPED_QUADS).step_by(Self::LANES) {
            // SAFETY: the caller's promise, and the words are a whole number of vectors.
            unsafe {
                let mut word = self.read_u8(from.add(at));
                for run in 1..4 {
                    word = word.or(self.read_u8(from.add(run * step + at)).shl(8 * run as u32));
                }
                self.write(to.add(at).cast(), word.as_float_bits());
            }
        }
    }

    /// Loads the start of `bytes` as it is, with zeros past its end.
    #[inline(always)]
    fn load_bytes(self, bytes: &[u8]) -> Self::I32 {
        if bytes.len() >= 4 * Self::LANES {
            // SAFETY: the slice has a vector's bytes.
            return unsafe { self.read(bytes.as_ptr().cast()).to_bits() };
        }
        let mut words = [0_i32; MAX_LANES];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        self.load_ints(&words)
    }

    /// A word for each of the `4 * LANES` bytes of a vector, in [dealt order](dealt_position). It
    /// has that byte of each of the four vectors.
    #[inline(always)]
    fn stack_dealt(self, vectors: [Self::I32; 4]) -> [Self::I32; 4] {
        let rows = vectors.map(|vector| self.to_array(vector.as_float_bits()));
        let byte = |row: usize, index: usize| bytemuck::bytes_of(&rows[row])[index];
        let word = |index| i32::from_le_bytes([0, 1, 2, 3].map(|row| byte(row, index)));
        let words = |vector| std::array::from_fn(|lane| word(dealt_position(vector, lane)));
        std::array::from_fn(|vector| self.load_ints(&words(vector) as &[i32; MAX_LANES]))
    }

    /// Like [`stack_dealt`](Self::stack_dealt), but each word has two unsigned bytes as `i16`s.
    #[inline(always)]
    fn pair_dealt(self, first: Self::I32, second: Self::I32) -> [Self::I32; 4] {
        self.stack_dealt([first, self.splat_int(0), second, self.splat_int(0)])
    }

    /// The same vector, which the compiler must then treat as it stands.
    #[inline(always)]
    fn settle(self, values: Self::F32) -> Self::F32 {
        values
    }

    /// `2^x` for any `x`, given `2^f` for `f` in `0..1`, if the set has instructions for that.
    #[inline(always)]
    fn power_of_two(
        self,
        _x: Self::F32,
        _of_fraction: impl Fn(Self::F32) -> Self::F32,
    ) -> Option<Self::F32> {
        None
    }

    /// The sum of each even lane and the next: first those of `low`, then those of `high`.
    #[inline(always)]
    fn add_neighbours(self, low: Self::F32, high: Self::F32) -> Self::F32 {
        let vectors = [self.to_array(low), self.to_array(high)];
        let lane = |index: usize| vectors[index / Self::LANES % 2][index % Self::LANES];
        self.load(&std::array::from_fn::<_, MAX_LANES, _>(|sum| lane(2 * sum) + lane(2 * sum + 1)))
    }

    /// A vector of `LANES / 4` parts.
    fn join(self, part: impl Fn(usize) -> Part) -> Self::I32;

    /// Within each [`Part`], alternates the `N` elements of `a` with those of `b`.
    fn interleave<const N: usize>(self, a: Self::I32, b: Self::I32) -> [Self::I32; 2];

    /// Replaces each byte by its entry in `table`.
    #[inline(always)]
    fn look_up(self, table: &[u8; 256], bytes: [u8; 64]) -> [u8; 64] {
        bytes.map(|byte| table[usize::from(byte)])
    }

    /// In each half of each lane, the sum of the two products of the `u8`s in `unsigned` and the
    /// `i8`s in `signed`. It must fit 16 bits, as it does if the `u8`s sum to at most 255.
    #[inline(always)]
    fn small_pair_products(self, unsigned: Self::I32, signed: Self::I32) -> Self::I32 {
        let (zero, low) = (self.splat_int(0), self.splat_int(0xffff));
        let first = zero.add_quad_products(unsigned.and(low), signed);
        first.and(low).or(zero.add_quad_products(unsigned, signed).sub(first).shl(16))
    }

    /// Xors each byte with `flip`, takes `base` off, stopping at zero, and lowers the second of each
    /// pair until the two sum to at most 255.
    ///
    /// Also returns a bit for each byte that did not lose exactly `base`.
    #[inline(always)]
    fn limit_pairs(
        self,
        bytes: [u8; LIMITED_BYTES],
        flip: u8,
        base: u8,
    ) -> ([u8; LIMITED_BYTES], u32) {
        let bytes = bytes.map(|byte| byte ^ flip);
        let mut limited = bytes.map(|byte| byte.saturating_sub(base));
        for [first, second] in limited.as_chunks_mut().0 {
            *second = (*second).min(u8::MAX - *first);
        }
        let bit = |index: usize| u32::from(limited[index] + base != bytes[index]) << index;
        (limited, (0..LIMITED_BYTES).map(bit).sum())
    }

    /// Loads the start of `values`, with zeros in the lanes past its end.
    #[inline(always)]
    fn load(self, values: &[f32]) -> Self::F32 {
        // SAFETY: each branch reads at most `values.len()` elements.
        unsafe {
            if values.len() >= Self::LANES {
                self.read(values.as_ptr())
            } else {
                self.read_first(values.as_ptr(), values.len())
            }
        }
    }

    /// Stores as many lanes as fit at the start of `slots`.
    #[inline(always)]
    fn store(self, slots: &mut [f32], values: Self::F32) {
        // SAFETY: each branch writes at most `slots.len()` elements.
        unsafe {
            if slots.len() >= Self::LANES {
                self.write(slots.as_mut_ptr(), values);
            } else {
                self.write_first(slots.as_mut_ptr(), values, slots.len());
            }
        }
    }

    /// Like [`load`](Self::load), for any integer of up to 32 bits.
    #[inline(always)]
    fn load_ints<T: Widen>(self, values: &[T]) -> Self::I32 {
        if values.len() >= Self::LANES {
            // SAFETY: the slice has `LANES` elements.
            return unsafe { T::read(self, values.as_ptr()) };
        }
        let mut padded = [T::default(); MAX_LANES];
        padded[..values.len()].copy_from_slice(values);
        // SAFETY: no instruction set has more than `MAX_LANES` lanes.
        unsafe { T::read(self, padded.as_ptr()) }
    }

    /// Stores as many of the `4 * LANES` bytes as fit at the start of `slots`.
    #[inline(always)]
    fn store_narrowed(self, slots: &mut [u8], values: [Self::I32; 4], narrowing: Narrowing) {
        self.store_bytes(slots, self.undeal(self.narrow_dealt(values, narrowing)));
    }

    /// Stores as many of a vector's bytes as fit at the start of `slots`.
    #[inline(always)]
    fn store_bytes(self, slots: &mut [u8], bytes: Self::I32) {
        if slots.len() >= 4 * Self::LANES {
            // SAFETY: the slice has a vector's bytes.
            return unsafe { self.write(slots.as_mut_ptr().cast(), bytes.as_float_bits()) };
        }
        let words = self.to_array(bytes.as_float_bits());
        slots.copy_from_slice(&bytemuck::bytes_of(&words)[..slots.len()]);
    }

    /// The first `count` lanes of `values`, followed by the other lanes of `otherwise`.
    #[inline(always)]
    fn first_lanes(self, count: usize, values: Self::F32, otherwise: Self::F32) -> Self::F32 {
        let count = self.splat(count.min(MAX_LANES) as f32);
        self.load_ints(&LANE_INDICES).to_float().if_less(count, values, otherwise)
    }

    /// The lanes as an array, whose elements from `LANES` on are zero.
    #[inline(always)]
    fn to_array(self, values: Self::F32) -> [f32; MAX_LANES] {
        let mut array = [0.0; MAX_LANES];
        self.store(&mut array, values);
        array
    }
}

/// A vector of `f32`s.
pub(crate) trait Floats<S: Simd>: Copy {
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    /// `self * factor + addend`, rounded once where the CPU can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// `if self < other { self } else { other }`: a NaN on either side gives `other`.
    fn min(self, other: Self) -> Self;
    /// `if self > other { self } else { other }`: a NaN on either side gives `other`.
    fn max(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    /// `if self < other { then } else { otherwise }`.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// The nearest integer, ties to even. Values below `i32` give `i32::MIN`; NaN and those above
    /// it give any value.
    fn round(self) -> S::I32;
    fn to_bits(self) -> S::I32;
    /// The sum of the lanes, in an order that depends on the instruction set.
    fn sum(self) -> f32;
    /// The largest lane. With a NaN among them, it is any one.
    fn largest(self) -> f32;
    /// One bit for each lane that is not zero, the first lane lowest. NaN is not zero.
    fn non_zero_lanes(self) -> u32;

    /// `self + a * b`, for a sum that must stay in its register however few others are free.
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        a.mul_add(b, self)
    }

    /// Like [`max`](Self::max), for a `number` that is not NaN and a `self` that arithmetic gave,
    /// which is never a signalling NaN.
    #[inline(always)]
    fn max_with_number(self, number: Self) -> Self {
        self.max(number)
    }

    /// Raises each lane to `low`, keeping NaN.
    #[inline(always)]
    fn at_least(self, low: Self) -> Self {
        low.max(self)
    }

    /// Lowers each lane to `high`, keeping NaN.
    #[inline(always)]
    fn at_most(self, high: Self) -> Self {
        high.min(self)
    }

    /// Limits each lane to `low..=high`, keeping NaN.
    #[inline(always)]
    fn clamp(self, low: Self, high: Self) -> Self {
        self.at_least(low).at_most(high)
    }
}

/// A vector of `i32`s. Arithmetic wraps.
pub(crate) trait Ints<S: Simd>: Copy {
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// Shifts left by `bits < 32`.
    fn shl(self, bits: u32) -> Self;
    /// Shifts right by `bits < 32`, keeping the sign.
    fn shr(self, bits: u32) -> Self;
    fn to_float(self) -> S::F32;
    fn as_float_bits(self) -> S::F32;
    /// Adds to each lane the two products of the `i16`s in that lane of `a` and `b`.
    fn add_pair_products(self, a: Self, b: Self) -> Self;

    /// The same, for a `factor` whose lanes are all equal.
    #[inline(always)]
    fn add_pair_products_of_factor(self, factor: Self, weights: Self) -> Self {
        self.add_pair_products(factor, weights)
    }

    /// Adds to each lane the four products of the bytes in that lane of `inputs`, which are
    /// [signed or not](Traits::has_signed_quads), and the `i8`s in that of `weights`.
    fn add_quad_products(self, inputs: Self, weights: Self) -> Self;

    /// The same, for a `factor` whose lanes are all equal.
    #[inline(always)]
    fn add_quad_products_of_factor(self, factor: Self, weights: Self) -> Self {
        self.add_quad_products(factor, weights)
    }

    /// The same again, if no pair of products sums to more than 16 bits hold. That is so if the
    /// weights are small, or if each pair of unsigned inputs sums to at most 255.
    #[inline(always)]
    fn add_small_quad_products(self, factor: Self, weights: Self) -> Self {
        self.add_quad_products_of_factor(factor, weights)
    }
}

/// The first four vectors, with zeros past the end.
#[inline(always)]
pub(crate) fn load_four<S: Simd>(simd: S, values: &[f32]) -> [S::F32; 4] {
    let mut vectors = [simd.splat(0.0); 4];
    let is_whole = values.len() >= 4 * S::LANES;
    for (index, vector) in vectors.iter_mut().enumerate() {
        if is_whole {
            *vector = simd.load(&values[index * S::LANES..]);
        } else if let Some(rest) = values.get(index * S::LANES..) {
            *vector = simd.load(rest);
        }
    }
    vectors
}

/// Calls `step` for each index below `N <= 4`. A loop with a long body would not be unrolled.
#[inline(always)]
pub(crate) fn unrolled<const N: usize>(mut step: impl FnMut(usize)) {
    const { assert!(N >= 1 && N <= 4) };
    step(0);
    if N > 1 {
        step(1);
    }
    if N > 2 {
        step(2);
    }
    if N > 3 {
        step(3);
    }
}

/// The same pointer, about which the optimizer knows nothing. It then keeps the pointer in a
/// register as written, instead of deriving many more than there are registers for.
#[inline(always)]
#[allow(unused_mut, reason = "only some CPUs get the assembly")]
pub(crate) fn opaque<T>(mut pointer: *const T) -> *const T {
    #[cfg(any(target_arch = "x86_64", target_feature = "neon"))]
    #[allow(clippy::pointers_in_nomem_asm_block, reason = "nothing is accessed through it")]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}

/// Like [`opaque`], for an offset that several pointers share.
#[inline(always)]
pub(crate) fn opaque_index(index: usize) -> usize {
    opaque(std::ptr::without_provenance::<u8>(index)).addr()
}

/// An integer that [`Simd::load_ints`] can widen to a lane.
pub(crate) trait Widen: bytemuck::Pod + Default + Into<i32> + Send + Sync {
    /// # Safety
    /// `from` must be valid for `S::LANES` elements.
    unsafe fn read<S: Simd>(simd: S, from: *const Self) -> S::I32;
}

impl Widen for i8 {
    #[inline(always)]
    unsafe fn read<S: Simd>(simd: S, from: *const Self) -> S::I32 {
        // SAFETY: the caller's promise.
        unsafe { simd.read_i8(from) }
    }
}

impl Widen for u8 {
    #[inline(always)]
    unsafe fn read<S: Simd>(simd: S, from: *const Self) -> S::I32 {
        // SAFETY: the caller's promise.
        unsafe { simd.read_u8(from) }
    }
}

impl Widen for i16 {
    #[inline(always)]
    unsafe fn read<S: Simd>(simd: S, from: *const Self) -> S::I32 {
        // SAFETY: the caller's promise.
        unsafe { simd.read_i16(from) }
    }
}

impl Widen for i32 {
    #[inline(always)]
    unsafe fn read<S: Simd>(simd: S, from: *const Self) -> S::I32 {
        // SAFETY: the caller's promise, and both types have four bytes.
        unsafe { simd.read(from.cast()).to_bits() }
    }
}

/// Implements methods of a vector type that are one intrinsic on two vectors.
#[cfg(any(target_arch = "x86_64", target_feature = "neon"))]
macro_rules! binary_intrinsics {
    ($($method:ident => $intrinsic:ident,)+) => {
        $(#[inline(always)]
        fn $method(self, other: Self) -> Self {
            // SAFETY: a vector exists only on a CPU that has its instructions.
            Self(unsafe { $intrinsic(self.0, other.0) })
        })+
    };
}

#[cfg(any(target_arch = "x86_64", target_feature = "neon"))]
use binary_intrinsics;

#[cfg(test)]
mod tests;
