//! Holds crossed products to sums in double precision, on every set that the CPU has.

use fastrand::Rng;

use super::*;
use crate::kernels::matmul::{PackedMatrices, mask_count};
use crate::kernels::{Bounds, Isa};
use crate::tensor::AlignedBytes;

#[derive(Clone)]
struct Case {
    depth: usize,
    /// `[rows, depth]`.
    inputs: Vec<f32>,
    /// `[columns, depth]`.
    weights: Vec<f32>,
    bias: Vec<f32>,
    bounds: Bounds,
}

impl Case {
    fn random(rng: &mut Rng, [rows, columns, depth]: [usize; 3]) -> Self {
        let [inputs, weights, bias] = [rows * depth, columns * depth, columns]
            .map(|len| (0..len).map(|_| rng.f32() - 0.5).collect());
        Self { depth, inputs, weights, bias, bounds: Bounds::NONE }
    }

    fn pack(&self, isa: Isa) -> (PackedMatrices, Option<Balance>) {
        let sizes = [1, self.bias.len(), self.depth];
        let mut matrix = PackedMatrices::of_floats(isa, &self.weights, sizes).unwrap();
        let balance = Balance::apply(&mut matrix).unwrap();
        (matrix, balance)
    }

    /// Computes it in pieces of at most this many rows and panels.
    fn multiply(&self, isa: Isa, method: Method, [rows, panels]: [usize; 2]) -> Vec<f32> {
        let (matrix, balance) = self.pack(isa);
        let weights = Balanced { panels: matrix.matrix(0), balance: &balance.unwrap(), method };
        let (layout, columns) = (matrix.layout, self.bias.len());
        let mut scratch = AlignedBytes::zeroed(Balanced::scratch_bytes(&layout, rows)).unwrap();
        let mut masks = vec![0; mask_count(&layout, rows, 1)];
        let mut output = vec![f32::NAN; self.inputs.len() / self.depth * columns];
        let pieces = self.inputs.chunks(rows * self.depth).zip(output.chunks_mut(rows * columns));
        for (inputs, output) in pieces {
            let rows = Rows::matrix(inputs, inputs.len() / self.depth, self.depth, self.depth);
            for first in (0..columns).step_by(panels * isa.lanes()) {
                let width = (panels * isa.lanes()).min(columns - first);
                let block =
                    Block::new(cast_slice_mut(&mut output[first..]), rows.count, width, columns);
                let ends = Ends { start: cast_slice(&self.bias), bounds: self.bounds };
                scratch.fill(0xff);
                weights.multiply(&rows, first, ends, block, (&mut scratch, &mut masks));
            }
        }
        output
    }

    /// Allows each result a millionth of the sizes of its own terms.
    fn check(&self, isa: Isa) {
        for method in [Method::Crossed, Method::Plain] {
            let output = self.multiply(isa, method, [32, 16]);
            for (row, results) in self.inputs.chunks(self.depth).zip(output.chunks(self.bias.len()))
            {
                for ((column, &bias), &got) in
                    self.weights.chunks(self.depth).zip(&self.bias).zip(results)
                {
                    let products =
                        row.iter().zip(column).map(|(&x, &w)| f64::from(x) * f64::from(w));
                    let terms = products.chain([bias.into()]);
                    let want = (terms.clone().sum::<f64>() as f32)
                        .clamp(self.bounds.low, self.bounds.high);
                    let size = terms.map(f64::abs).sum::<f64>() as f32;
                    let is_close = size.is_finite() && (got - want).abs() <= 1e-6 * size;
                    assert!(
                        got == want || is_close || (got.is_nan() && want.is_nan()),
                        "{method:?} on {isa:?} gives {got}, not {want}, for terms of size {size}"
                    );
                }
            }
        }
    }
}

#[test]
fn every_tile_shape_gives_the_product() {
    let mut rng = Rng::with_seed(1);
    for isa in Isa::available() {
        for rows in 1..16 {
            for panels in 1..=3 {
                let columns = panels * isa.lanes() - rng.usize(0..isa.lanes());
                let depth = rng.usize(LEAST_DEPTH..3 * LEAST_DEPTH);
                let bounds = Bounds { low: -0.9, high: 0.8 };
                Case { bounds, ..Case::random(&mut rng, [rows, columns, depth]) }.check(isa);
            }
        }
    }
}

#[test]
fn rows_columns_and_depths_of_very_different_sizes_keep_their_digits() {
    let (mut rng, sizes @ [rows, columns, depth]) = (Rng::with_seed(2), [9, 83, 200]);
    for isa in Isa::available() {
        let mut case = Case::random(&mut rng, sizes);
        let mut factors = |len| (0..len).map(|_| 10_f32.powi(rng.i32(-4..4))).collect::<Vec<_>>();
        let [by_row, by_column, by_depth] = [rows, columns, depth].map(&mut factors);
        for (index, input) in case.inputs.iter_mut().enumerate() {
            *input = input.abs() * by_row[index / depth] / by_depth[index % depth];
        }
        for (index, weight) in case.weights.iter_mut().enumerate() {
            *weight *= by_column[index / depth] * by_depth[index % depth];
        }
        case.bias.fill(0.0);
        case.check(isa);
    }
}

#[test]
fn zeros_give_the_bias_and_special_values_what_a_plain_sum_gives() {
    let (mut rng, depth) = (Rng::with_seed(3), 50);
    for isa in Isa::available() {
        let mut case = Case::random(&mut rng, [9, 40, depth]);
        case.inputs[..depth].fill(0.0);
        case.weights[..depth].fill(0.0);
        // No weight of this depth is other than zero.
        case.weights.iter_mut().skip(7).step_by(depth).for_each(|weight| *weight = 0.0);
        let infinity = f32::INFINITY;
        for (row, at, value) in
            [(1, 0, infinity), (2, 49, -infinity), (3, 7, infinity), (4, 5, f32::NAN)]
        {
            case.inputs[row * depth + at] = value;
        }
        case.inputs[5 * depth..6 * depth].iter_mut().for_each(|input| *input *= 1e36);
        case.inputs[6 * depth..7 * depth].iter_mut().for_each(|input| *input *= 1e-36);
        case.check(isa);

        let output = case.multiply(isa, Method::Crossed, [9, 16]);
        assert_eq!(output[..40], case.bias);
        assert_eq!(output[8 * 40], case.bias[0]);
    }
}

#[test]
fn cutting_a_product_changes_no_bit() {
    let mut rng = Rng::with_seed(4);
    for isa in Isa::available() {
        let mut case = Case::random(&mut rng, [29, 150, 77]);
        case.inputs.iter_mut().filter(|input| **input < 0.4).for_each(|input| *input = 0.0);
        for method in [Method::Crossed, Method::Plain] {
            let whole = case.multiply(isa, method, [29, 64]);
            for piece in [[1, 64], [11, 1], [16, 5]] {
                assert_eq!(case.multiply(isa, method, piece), whole);
            }
        }
    }
}

#[test]
fn weights_that_do_not_suit_are_left_as_they_are() {
    let (isa, dense) = (Isa::baseline(), Case::random(&mut Rng::with_seed(5), [1, 40, 40]));
    let changed = |change: fn(usize, f32) -> f32| {
        let weights =
            dense.weights.iter().enumerate().map(|(index, &w)| change(index, w)).collect();
        Case { weights, ..dense.clone() }
    };
    let triangular = changed(|index, weight| if index % 40 > index / 40 { 0.0 } else { weight });
    let infinite = changed(|index, weight| if index == 9 { f32::INFINITY } else { weight });
    let (huge, tiny) = (changed(|_, weight| weight * 1e9), changed(|_, weight| weight * 1e-30));
    for case in [triangular, infinite, huge, tiny] {
        let (matrix, balance) = case.pack(isa);
        let untouched = PackedMatrices::of_floats(isa, &case.weights, [1, 40, 40]).unwrap();
        assert!(balance.is_none() && matrix.matrix(0).bytes == untouched.matrix(0).bytes);
    }
}

#[test]
fn inputs_with_many_zeros_or_few_pixels_are_multiplied_plainly() {
    let mut rng = Rng::with_seed(6);
    for isa in Isa::available() {
        let layout = Layout { isa, format: Format::Floats, columns: 256, depth: 100 };
        let mut method = |pixels: usize, keeps: fn(usize, f32) -> bool| {
            let input: Vec<_> =
                (0..pixels * 100).map(|index| f32::from(keeps(index % 100, rng.f32()))).collect();
            Method::for_input(&layout, &input, 100)
        };
        assert_eq!(method(200, |_, chance| chance < 0.7), Method::Crossed);
        assert_eq!(method(200, |_, chance| chance < 0.3), Method::Plain);
        assert_eq!(method(200, |channel, _| channel % 2 == 0), Method::Plain);
        assert_eq!(method(3, |_, _| true), Method::Plain);
    }
}
