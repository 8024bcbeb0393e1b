//! SPLIT, SPLIT_V and UNPACK: a tensor cut into pieces along an axis.

use super::{Layout, Movement};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::ops::{Operator, Prepare, Step};

pub(super) const SPLIT: Operator = Operator::builtin(
    "SPLIT",
    |def| def.input("axis: int32").input("value: T").output("output: num_splits * T"),
    split,
);

pub(super) const SPLIT_V: Operator = Operator::builtin(
    "SPLIT_V",
    |def| {
        def.input("value: T")
            .input("size_splits: Tlen")
            .input("axis: int32")
            .output("output: num_splits * T")
            .attr("Tlen: {int32, int64}")
    },
    split_v,
);

pub(super) const UNPACK: Operator =
    Operator::builtin("UNPACK", |def| def.input("value: T").output("output: num * T"), unpack);

/// The option that says how many outputs there are.
fn piece_count(node: &Prepare, option: &str) -> Result<usize> {
    let (count, outputs) = (node.attributes.at_least(option, 1)?, node.node.outputs.len());
    ensure!(count == outputs, "The node must have {count} outputs, but has {outputs}.");
    Ok(count)
}

fn split(node: &Prepare) -> Result<Step> {
    let (input, count) = (node.input(1)?, piece_count(node, "num_splits")?);
    let axis = input.axis(node.value(0)?.integer()?)?;
    let len = input.shape[axis];
    ensure!(
        len.is_multiple_of(count),
        "{} has {len} positions along axis {axis}, which do not split evenly into {count}.",
        input.info
    );
    cut(node, 1, axis, &vec![len / count; count])
}

fn split_v(node: &Prepare) -> Result<Step> {
    let (input, sizes) = (node.input(0)?, node.input(1)?);
    sizes.expect_count(piece_count(node, "num_splits")?)?;
    let axis = input.axis(node.value(2)?.integer()?)?;
    let (requested, len) = (node.value(1)?.integers()?, input.shape[axis]);
    let lens = resolve_sizes(&requested, len).ok_or_else(|| {
        invalid!("{} must add up to {len}, with at most one -1, but is {requested:?}.", sizes.info)
    })?;
    cut(node, 0, axis, &lens)
}

fn resolve_sizes(requested: &[i64], total: usize) -> Option<Vec<usize>> {
    let inferred = requested.iter().position(|&size| size == -1);
    let (mut lens, mut left) = (Vec::new(), total);
    for (index, &size) in requested.iter().enumerate() {
        let len = if inferred == Some(index) { 0 } else { size.try_into().ok()? };
        left = left.checked_sub(len)?;
        lens.push(len);
    }
    match inferred {
        Some(index) => lens[index] = left,
        None if left > 0 => return None,
        None => {}
    }
    Some(lens)
}

fn cut(node: &Prepare, port: usize, axis: usize, lens: &[usize]) -> Result<Step> {
    let whole = Layout::dense(node.input(port)?.shape);
    let (mut start, mut outputs) = (0, Vec::new());
    for &len in lens {
        let piece = whole.clone().narrow(axis, start, len);
        outputs.push(Movement::of_view(node, port, &piece, &piece.shape)?);
        start += len;
    }
    Movement::step_for_all(node, outputs)
}

fn unpack(node: &Prepare) -> Result<Step> {
    let (input, count) = (node.input(0)?, piece_count(node, "num")?);
    let axis = input.axis(node.attributes.int("axis")?)?;
    let mut shape = input.shape.to_vec();
    let len = shape.remove(axis);
    ensure!(len == count, "Option num must be {len}, the length of axis {axis}, but is {count}.");
    let piece = |index| Layout::dense(input.shape).narrow(axis, index, 1);
    let outputs = (0..count).map(|index| Movement::of_view(node, 0, &piece(index), &shape));
    Movement::step_for_all(node, outputs.collect::<Result<_>>()?)
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{OpTest, TestTensor, result, tensor};
    use crate::tensor::ElementType;

    fn matrix() -> TestTensor {
        tensor(&[2, 4], &[1, 2, 3, 4, 5, 6, 7, 8])
    }

    fn in_two(test: OpTest, count: &'static str) -> OpTest {
        test.output(result(ElementType::Int32)).output(result(ElementType::Int32)).option(count, 2)
    }

    fn pieces(test: &OpTest) -> Vec<Vec<i32>> {
        test.run_all().iter().map(TestTensor::values).collect()
    }

    #[test]
    fn split_cuts_evenly() {
        let split = OpTest::new("SPLIT").input(tensor(&[], &[-1])).input(matrix());
        assert_eq!(pieces(&in_two(split, "num_splits")), [[1, 2, 5, 6], [3, 4, 7, 8]]);
    }

    #[test]
    fn split_v_infers_one_size() {
        let split = |sizes: &[i32]| {
            let test = OpTest::new("SPLIT_V").input(matrix()).input(tensor(&[2], sizes));
            in_two(test.input(tensor(&[1], &[1])), "num_splits")
        };
        assert_eq!(pieces(&split(&[-1, 1])), [vec![1, 2, 3, 5, 6, 7], vec![4, 8]]);
        for sizes in [[-1, -1], [1, 2], [5, -1]] {
            assert!(split(&sizes).error().starts_with("Tensor 't1' must add up to 4"));
        }
    }

    #[test]
    fn unpack_drops_the_axis() {
        let unpack = in_two(OpTest::new("UNPACK").input(matrix()), "num");
        assert_eq!(pieces(&unpack), [[1, 2, 3, 4], [5, 6, 7, 8]]);
        assert_eq!(unpack.run().shape(), [4]);
        assert!(unpack.option("axis", 1).error().starts_with("Option num must be 4"));
    }
}
