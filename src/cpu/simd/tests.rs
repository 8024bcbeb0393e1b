//! Holds each instruction set's primitives to their scalar definitions.

use bytemuck::{cast, cast_slice_mut};

use super::*;
use crate::cpu::{Isa, dispatch_integers, with_simd};

fn ints_of<S: Simd>(simd: S, vector: S::I32) -> Vec<i32> {
    let mut values = vec![0; S::LANES];
    simd.store(cast_slice_mut(&mut values), vector.as_float_bits());
    values
}

fn check_arithmetic<S: Simd>(simd: S, rng: &mut fastrand::Rng) {
    let [a, b, c] = [(); 3].map(|()| (0..S::LANES).map(|_| rng.i32(..)).collect::<Vec<_>>());
    let [va, vb, vc] = [&a, &b, &c].map(|values| simd.load_ints(values));
    let check = |vector, lane: &dyn Fn(usize) -> i32| {
        assert_eq!(ints_of(simd, vector), (0..S::LANES).map(lane).collect::<Vec<_>>());
    };
    check(va.mul(vb).sub(vc), &|i| a[i].wrapping_mul(b[i]).wrapping_sub(c[i]));
    check(va.min(vb), &|i| a[i].min(b[i]));
    check(va.shl(3).xor(vb.shr(5)).and(vc).or(va), &|i| (a[i] << 3 ^ b[i] >> 5) & c[i] | a[i]);
    check(vc.add_pair_products(va, vb), &|i| {
        let (a, b): ([i16; 2], [i16; 2]) = (cast(a[i]), cast(b[i]));
        (0..2).fold(c[i], |sum, k| sum.wrapping_add(i32::from(a[k]) * i32::from(b[k])))
    });
    let input =
        |byte: u8| if S::TRAITS.has_signed_quads { i32::from(byte as i8) } else { byte.into() };
    let quads = |inputs: i32, i: usize| {
        let (a, b): ([u8; 4], [i8; 4]) = (cast(inputs), cast(b[i]));
        (0..4).fold(c[i], |sum, k| sum.wrapping_add(input(a[k]) * i32::from(b[k])))
    };
    let (factor, small) = (simd.splat_int(a[0]), a[0] & 0x7f7f_7f7f);
    let pairs = ints_of(simd, vc.add_pair_products(factor, vb));
    check(vc.add_pair_products_of_factor(factor, vb), &|i| pairs[i]);
    check(vc.add_quad_products(va, vb), &|i| quads(a[i], i));
    check(vc.add_quad_products_of_factor(factor, vb), &|i| quads(a[0], i));
    check(vc.add_small_quad_products(simd.splat_int(small), vb), &|i| quads(small, i));
    let halves = simd.small_pair_products(simd.splat_int(small), vb);
    check(vc.add_pair_products(halves, simd.splat_int(0x1_0001)), &|i| quads(small, i));
    let (bytes, flip, base) =
        (std::array::from_fn(|_| rng.u8(..)), 128 * rng.u8(..2), rng.u8(..100));
    let (limited, changed) = simd.limit_pairs(bytes, flip, base);
    for (index, byte) in bytes.map(|byte| byte ^ flip).into_iter().enumerate() {
        let room = if index % 2 == 0 { 255 } else { 255 - limited[index - 1] };
        assert_eq!(limited[index], byte.saturating_sub(base).min(room));
        assert_eq!(changed >> index & 1 == 1, limited[index] + base != byte);
    }
    let halves = va.shr(26).to_float().mul(simd.splat(0.5));
    let half = |i: usize| (a[i] >> 26) as f32 * 0.5;
    check(halves.round(), &|i| half(i).round_ties_even() as i32);
    assert_eq!(halves.sum(), (0..S::LANES).map(half).sum::<f32>());
    assert_eq!(
        halves.non_zero_lanes(),
        (0..S::LANES).map(|i| u32::from(half(i) != 0.0) << i).sum()
    );
    check(simd.splat(-3e9).round(), &|_| i32::MIN);
    assert!(simd.splat(f32::NAN).clamp(halves, halves).sum().is_nan());
}

fn check_partial_access<S: Simd>(simd: S, rng: &mut fastrand::Rng) {
    let values: Vec<i32> = (0..4 * S::LANES).map(|_| rng.i32(..) >> rng.u32(14..26)).collect();
    for count in 0..=S::LANES {
        let (mut words, mut shorts) = (vec![7; S::LANES + 1], vec![0; S::LANES]);
        simd.store(cast_slice_mut(&mut words[..count]), simd.load_ints(&values).as_float_bits());
        assert_eq!(words[..count], values[..count]);
        assert!(words[count..].iter().all(|&word| word == 7));
        let loaded = ints_of(simd, simd.load(bytemuck::cast_slice(&values[..count])).to_bits());
        assert!(loaded[..count] == values[..count] && loaded[count..].iter().all(|&x| x == 0));
        // SAFETY: there is a slot for each lane.
        unsafe { simd.write_i16(shorts.as_mut_ptr(), simd.load_ints(&values)) };
        let saturated: Vec<_> = values[..count].iter().map(|&x| x.clamp(-32768, 32767)).collect();
        assert_eq!(ints_of(simd, simd.load_ints(&shorts[..count]))[..count], saturated);
    }
    let vectors = [0, 1, 2, 3].map(|index| simd.load_ints(&values[index * S::LANES..]));
    let mut bytes = vec![0; rng.usize(0..=4 * S::LANES)];
    simd.store_narrowed(
        &mut bytes,
        vectors,
        Narrowing { zero_point: -5, lowest: -100, flip: 0x80 },
    );
    for (byte, value) in bytes.iter().zip(&values) {
        assert_eq!(i32::from(*byte), (value - 5).clamp(-100, 127) + 128);
    }
}

fn check_rounding_to_bytes<S: Simd>(simd: S, rng: &mut fastrand::Rng) {
    let extremes = [-1e30, -3e9, -12_582_912.0, -12_582_913.0, -5e6, 5e6, 2e9, f32::NEG_INFINITY];
    let mut real = || match rng.usize(..32) {
        index if index < extremes.len() => extremes[index],
        _ => rng.i32(-600..600) as f32 / 2.0,
    };
    let reals: Vec<f32> = (0..4 * S::LANES).map(|_| real()).collect();
    let narrowing = Narrowing { zero_point: rng.i8(..), lowest: rng.i8(..0), flip: 0x80 };
    let mut bytes = vec![0; reals.len()];
    simd.store_bytes(&mut bytes, simd.undeal(simd.round_dealt(load_four(simd, &reals), narrowing)));
    for (byte, real) in bytes.into_iter().zip(reals) {
        let step = real.round_ties_even() + f32::from(narrowing.zero_point);
        assert_eq!(f32::from(byte), step.clamp(narrowing.lowest.into(), 127.0) + 128.0, "{real}");
    }
}

fn check_stacking<S: Simd>(simd: S, rng: &mut fastrand::Rng) {
    let len = rng.usize(0..=4 * S::LANES);
    let rows = [(); 4].map(|()| (0..len).map(|_| rng.u8(..)).collect::<Vec<_>>());
    let vectors = [0, 1, 2, 3].map(|row| simd.load_bytes(&rows[row]));
    let expected = |index: usize| rows.each_ref().map(|row| row.get(index).copied().unwrap_or(0));
    let plain = simd.stack_dealt(vectors.map(|bytes| simd.deal(bytes)));
    for (vector, (dealt, plain)) in simd.stack_dealt(vectors).into_iter().zip(plain).enumerate() {
        let (dealt, plain) = (ints_of(simd, dealt), ints_of(simd, plain));
        for lane in 0..S::LANES {
            assert_eq!(dealt[lane].to_le_bytes(), expected(dealt_position(vector, lane)));
            assert_eq!(plain[lane].to_le_bytes(), expected(vector * S::LANES + lane));
        }
    }
    for (vector, pairs) in simd.pair_dealt(vectors[0], vectors[1]).into_iter().enumerate() {
        for (lane, pair) in ints_of(simd, pairs)[..S::LANES].iter().enumerate() {
            let [first, second, ..] = expected(dealt_position(vector, lane));
            assert_eq!(pair.to_le_bytes(), [first, 0, second, 0]);
        }
    }
}

#[test]
fn primitives_match_their_definitions() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for isa in Isa::available() {
        for _ in 0..50 {
            dispatch_integers!(isa, simd => check_arithmetic(simd, rng));
            with_simd!(isa, simd => check_partial_access(simd, rng));
            with_simd!(isa, simd => check_rounding_to_bytes(simd, rng));
            with_simd!(isa, simd => check_stacking(simd, rng));
        }
    }
}
