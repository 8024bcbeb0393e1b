//! SLICE and STRIDED_SLICE: a box of a tensor's elements.

use super::operands::per_axis;
use super::{Layout, Movement};
use crate::Result;
use crate::error::ensure;
use crate::ops::{Operator, Prepare, Step};
use crate::tensor::Shape;

pub(super) const SLICE: Operator = Operator::builtin(
    "SLICE",
    |def| {
        def.input("input: T")
            .input("begin: Index")
            .input("size: Tsize")
            .output("output: T")
            .attr("Index: {int32, int64}")
            .attr("Tsize: {int32, int64}")
    },
    slice,
);

pub(super) const STRIDED_SLICE: Operator = Operator::builtin(
    "STRIDED_SLICE",
    |def| {
        def.input("input: T")
            .input("begin: Index")
            .input("end: Index")
            .input("strides: Index")
            .output("output: T")
            .attr("Index: {int32, int64}")
    },
    strided_slice,
);

fn slice(node: &Prepare) -> Result<Step> {
    let input = node.input(0)?;
    let mut view = Layout::dense(input.shape);
    for (axis, (begin, size)) in per_axis(node, 1)?.into_iter().zip(per_axis(node, 2)?).enumerate()
    {
        let len = input.shape[axis] as i64;
        let end = if size == -1 { len } else { begin.saturating_add(size) };
        ensure!(
            0 <= begin && begin <= end && end <= len,
            "{} has {len} positions along axis {axis}, but the slice takes {size} from {begin}.",
            input.info
        );
        view = view.narrow(axis, begin as usize, (end - begin) as usize);
    }
    Movement::of_view(node, 0, &view, &view.shape)?.step(node)
}

/// One entry of a subscript, as in Python.
enum Subscript {
    Ellipsis,
    NewAxis,
    Index(i64),
    Range { begin: Option<i64>, end: Option<i64>, step: i64 },
}

fn subscripts(node: &Prepare) -> Result<Vec<Subscript>> {
    let count = node.input(1)?.count();
    node.input(2)?.expect_count(count)?;
    node.input(3)?.expect_count(count)?;
    let [begins, ends, steps] = [1, 2, 3].map(|port| node.value(port)?.short_list());
    let end_is_relative = node.attributes.bool("offset")?;
    let mut subscripts = Vec::new();
    for (entry, ((begin, end), step)) in begins?.into_iter().zip(ends?).zip(steps?).enumerate() {
        let is_set =
            |mask| node.attributes.int(mask).map(|bits| entry < 32 && bits >> entry & 1 == 1);
        subscripts.push(if is_set("ellipsis_mask")? {
            Subscript::Ellipsis
        } else if is_set("new_axis_mask")? {
            Subscript::NewAxis
        } else if is_set("shrink_axis_mask")? {
            Subscript::Index(if is_set("begin_mask")? { 0 } else { begin })
        } else {
            ensure!(step != 0, "{} must not hold 0, but does at {entry}.", node.input(3)?.info);
            let end = if end_is_relative { begin.saturating_add(end) } else { end };
            let begin = (!is_set("begin_mask")?).then_some(begin);
            Subscript::Range { begin, end: (!is_set("end_mask")?).then_some(end), step }
        });
    }
    Ok(subscripts)
}

fn strided_slice(node: &Prepare) -> Result<Step> {
    let (input, subscripts) = (node.input(0)?, subscripts(node)?);
    let takes_axis =
        |entry: &&Subscript| !matches!(entry, Subscript::Ellipsis | Subscript::NewAxis);
    let (rank, taken) = (input.rank(), subscripts.iter().filter(takes_axis).count());
    ensure!(taken <= rank, "{} has rank {rank}, but {taken} axes are sliced.", input.info);
    let mut unnamed = rank - taken;
    let (mut view, mut shape, mut axis) = (Layout::dense(input.shape), Shape::new(), 0);
    for subscript in subscripts {
        match subscript {
            Subscript::Ellipsis => {
                shape.extend(&input.shape[axis..][..unnamed]);
                axis += std::mem::take(&mut unnamed);
            }
            Subscript::NewAxis => shape.push(1),
            Subscript::Index(index) => {
                let len = input.shape[axis] as i64;
                ensure!(
                    (-len..len).contains(&index),
                    "{} has {len} positions along axis {axis}, but the index is {index}.",
                    input.info
                );
                view = view.narrow(axis, index.rem_euclid(len) as usize, 1);
                axis += 1;
            }
            Subscript::Range { begin, end, step } => {
                let (start, len) = clamp_range(begin, end, step, input.shape[axis] as i64);
                view = view.slice(axis, start, len, step as isize);
                shape.push(len);
                axis += 1;
            }
        }
    }
    shape.extend(&input.shape[axis..]);
    Movement::of_view(node, 0, &view, &shape)?.step(node)
}

/// The first position and the number of positions that a range takes from an axis of `len`.
fn clamp_range(begin: Option<i64>, end: Option<i64>, step: i64, len: i64) -> (usize, usize) {
    let (first, past_last) = if step > 0 { (0, len) } else { (len - 1, -1) };
    let resolve = |bound: i64| {
        let from_start = if bound < 0 { bound + len } else { bound };
        from_start.clamp(first.min(past_last), first.max(past_last))
    };
    let (start, stop) = (begin.map_or(first, resolve), end.map_or(past_last, resolve));
    let distance = ((stop - start) * step.signum()).max(0) as u64;
    (start.max(0) as usize, distance.div_ceil(step.unsigned_abs()) as usize)
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{OpTest, tensor};

    fn sliced(name: &'static str, operands: &[&[i32]]) -> OpTest {
        let test = OpTest::new(name).input(tensor(&[2, 3], &[1, 2, 3, 4, 5, 6]));
        operands.iter().fold(test, |test, values| test.input(tensor(&[values.len()], values)))
    }

    #[test]
    fn a_size_of_minus_one_reaches_the_end() {
        assert_eq!(sliced("SLICE", &[&[0, 1], &[2, -1]]).run().values::<i32>(), [2, 3, 5, 6]);
        let error = sliced("SLICE", &[&[0, 2], &[2, 2]]).error();
        assert!(
            error.contains("3 positions along axis 1, but the slice takes 2 from 2"),
            "{error}"
        );
    }

    #[test]
    fn ranges_are_clamped_and_may_run_backwards() {
        let output = sliced("STRIDED_SLICE", &[&[-9, 9], &[9, -9], &[1, -2]]).run();
        assert_eq!(output.values::<i32>(), [3, 1, 6, 4]);
        assert_eq!(sliced("STRIDED_SLICE", &[&[1], &[0], &[1]]).run().shape(), [0, 3]);
    }

    #[test]
    fn masks_refer_to_entries_and_not_to_axes() {
        let output = sliced("STRIDED_SLICE", &[&[0, 0, -1], &[0, 0, 0], &[1, 1, 1]])
            .option("new_axis_mask", 1)
            .option("ellipsis_mask", 2)
            .option("shrink_axis_mask", 4)
            .run();
        assert_eq!(output.shape(), [1, 2]);
        assert_eq!(output.values::<i32>(), [3, 6]);
    }

    #[test]
    fn a_stride_of_zero_is_an_error() {
        let error = sliced("STRIDED_SLICE", &[&[0], &[1], &[0]]).error();
        assert!(error.starts_with("Tensor 't3' must not hold 0"), "{error}");
    }
}
