//! UNIQUE: the distinct elements in the order in which they first occur.

use std::collections::HashMap;

use crate::Result;
use crate::ops::{Operator, Prepare, Step};
use crate::tensor::fallible::{collect_vec, with_room};
use crate::tensor::reserve;
use crate::tensor::{Element, ElementType, Tensor, TensorView, with_element_type, zeroed_vec};

pub(super) const UNIQUE: Operator = Operator::builtin(
    "UNIQUE",
    |def| {
        def.input("x: T")
            .output("y: T")
            .output("idx: Tidx")
            .attr("T: {float, int8, int16, int32, int64, uint8}")
            .attr("Tidx: {int32, int64}")
    },
    prepare,
);

/// An entry takes 17 bytes, and a map may have over two places for each.
const MAP_BYTES_PER_KEY: usize = 40;

fn prepare(node: &Prepare) -> Result<Step> {
    let ([len], index_info) = (node.input(0)?.dims()?, node.output(1)?.clone());
    Ok(Step::creating(None, move |run| {
        let input = run.input_view(0)?;
        let (firsts, numbers) = number_distinct(&keys(input)?)?;
        let distinct = with_element_type!(input.info, T in [f32, i8, i16, i32, i64, u8] =>
            pick::<T>(input, &firsts))?;
        let numbers = with_element_type!(&index_info, T in [i32, i64] => {
            let numbers = collect_vec(numbers.iter().map(|&number| number as T))?;
            Tensor::from_slice(&[len], &numbers)
        })?;
        Ok(vec![distinct, numbers])
    }))
}

/// Integers that are equal where the elements are.
fn keys(input: TensorView) -> Result<Vec<i64>> {
    if input.info.element_type != ElementType::Float32 {
        return input.integers();
    }
    // Adding zero turns -0 into +0.
    collect_vec(input.data::<f32>()?.iter().map(|value| (value + 0.0).to_bits().into()))
}

/// Where each distinct key first occurs, and for each key its number among those.
fn number_distinct(keys: &[i64]) -> Result<(Vec<usize>, Vec<usize>)> {
    let (mut firsts, mut numbers) = (Vec::new(), zeroed_vec(keys.len())?);
    reserve(&mut firsts, keys.len())?;
    let map_bytes = keys.len().saturating_mul(MAP_BYTES_PER_KEY);
    let (mut seen, _charge) = with_room(map_bytes, || HashMap::with_capacity(keys.len()))?;
    for (position, (key, number)) in keys.iter().zip(&mut numbers).enumerate() {
        *number = *seen.entry(key).or_insert_with(|| {
            firsts.push(position);
            firsts.len() - 1
        });
    }
    Ok((firsts, numbers))
}

fn pick<T: Element>(input: TensorView, positions: &[usize]) -> Result<Tensor> {
    let values = input.data::<T>()?;
    let picked = collect_vec(positions.iter().map(|&position| values[position]))?;
    Tensor::from_slice(&[picked.len()], &picked)
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{OpTest, result, tensor};
    use crate::tensor::ElementType;

    #[test]
    fn elements_keep_the_order_of_their_first_occurrence() {
        let outputs = OpTest::new("UNIQUE")
            .input(tensor(&[5], &[3_f32, 0., 3., -0., 1.]))
            .output(result(ElementType::Float32))
            .output(result(ElementType::Int64))
            .run_all();
        assert_eq!(outputs[0].reals(), [3., 0., 1.]);
        assert_eq!(outputs[1].values::<i64>(), [0, 1, 0, 1, 2]);
    }
}
