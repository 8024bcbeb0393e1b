//! Random values that lean towards the edges where faults hide.

use fastrand::Rng;

use crate::tensor::ElementType;

const DIMENSIONS: [usize; 22] =
    [0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 130, 300];
const HUGE_DIMENSIONS: [usize; 5] = [4097, 70_000, 200_000, 1 << 30, i32::MAX as usize];
const EXTREME_INTEGERS: [i64; 16] = [
    127,
    -128,
    255,
    1000,
    32_767,
    -32_768,
    200_000,
    1 << 30,
    -(1 << 30),
    i32::MAX as i64,
    i32::MIN as i64,
    1 << 32,
    1 << 62,
    i64::MAX,
    i64::MIN + 1,
    i64::MIN,
];
const EXTREME_FLOATS: [f32; 14] = [
    0.0,
    -1.0,
    1.0,
    1.0 / 256.0,
    1.0 / 32768.0,
    1e-9,
    1e-30,
    1e-45,
    1e5,
    1e12,
    f32::MAX,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
];

pub(super) fn one_of<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub(super) fn dimension(rng: &mut Rng) -> usize {
    let choices: &[usize] = if rng.u8(..8) == 0 { &HUGE_DIMENSIONS } else { &DIMENSIONS };
    one_of(rng, choices)
}

pub(super) fn integer(rng: &mut Rng) -> i64 {
    if rng.u8(..3) == 0 { one_of(rng, &EXTREME_INTEGERS) } else { rng.i64(-2..=6) }
}

pub(super) fn float(rng: &mut Rng) -> f32 {
    if rng.bool() { one_of(rng, &EXTREME_FLOATS) } else { rng.f32() * 2_f32.powi(rng.i32(-20..9)) }
}

pub(super) fn element_type(rng: &mut Rng) -> ElementType {
    use ElementType::{Float32, Int8, Int16, Int32, Int64, UInt8};
    let common = one_of(rng, &[Float32, Int8, UInt8, Int16, Int32, Int64]);
    ElementType::from_file_code(rng.i64(0..64)).unwrap_or(common)
}

/// Overwrites the bytes of one element.
pub(super) fn write_element(rng: &mut Rng, element_type: ElementType, element: &mut [u8]) {
    match element_type {
        ElementType::Float32 => element.copy_from_slice(&float(rng).to_le_bytes()),
        ElementType::Int32 | ElementType::Int64 | ElementType::Resource => {
            element.copy_from_slice(&integer(rng).to_le_bytes()[..element.len()]);
        }
        _ => rng.fill(element),
    }
}
