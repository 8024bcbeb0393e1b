//! REVERSE_V2 and REVERSE_SEQUENCE: axes, or their first positions, back to front.

use super::{Layout, Movement, cell_size, step_on_cells};
use crate::Result;
use crate::error::ensure;
use crate::ops::{Operator, Prepare, Step};

pub(super) const REVERSE_V2: Operator = Operator::builtin(
    "REVERSE_V2",
    |def| {
        def.input("tensor: T").input("axis: Tidx").output("output: T").attr("Tidx: {int32, int64}")
    },
    reverse,
);

pub(super) const REVERSE_SEQUENCE: Operator = Operator::builtin(
    "REVERSE_SEQUENCE",
    |def| {
        def.input("input: T")
            .input("seq_lengths: Tlen")
            .output("output: T")
            .attr("Tlen: {int32, int64}")
    },
    reverse_sequence,
);

fn reverse(node: &Prepare) -> Result<Step> {
    let (input, axes) = (node.input(0)?, node.value(1)?);
    let (mut view, mut reversed) = (Layout::dense(input.shape), Vec::new());
    for axis in axes.short_list()? {
        let axis = input.axis(axis)?;
        ensure!(!reversed.contains(&axis), "{} names axis {axis} twice.", axes.info);
        reversed.push(axis);
        view = view.reverse(axis);
    }
    Movement::of_view(node, 0, &view, input.shape)?.step(node)
}

fn reverse_sequence(node: &Prepare) -> Result<Step> {
    let input = node.input(0)?;
    let time_axis = input.axis(node.attributes.int("seq_dim")?)?;
    let batch_axis = input.axis(node.attributes.int("batch_dim")?)?;
    ensure!(
        time_axis != batch_axis,
        "Options seq_dim and batch_dim must differ, but both are {time_axis}."
    );
    let (times, batches) = (input.shape[time_axis], input.shape[batch_axis]);
    node.input(1)?.expect_shape(&[batches])?;

    // A row is what lies inside both axes.
    let (outer, inner) = input.shape.split_at(time_axis.max(batch_axis) + 1);
    let row_len = inner.iter().product::<usize>().saturating_mul(cell_size(input.info)?);
    let [time_stride, batch_stride] =
        [time_axis, batch_axis].map(|axis| outer[axis + 1..].iter().product::<usize>());
    step_on_cells(node, vec![input.shape.to_vec()], move |run| {
        let (input, seq_lengths) = (run.input_view(0)?.bytes, run.input_view(1)?);
        let lens = seq_lengths.dimensions()?;
        let longest = lens.iter().copied().max().unwrap_or(0);
        ensure!(
            longest <= times,
            "{} must be at most {times}, but holds {longest}.",
            seq_lengths.info
        );
        for (row, output) in run.output_view(0)?.bytes.chunks_exact_mut(row_len).enumerate() {
            let (time, len) = (row / time_stride % times, lens[row / batch_stride % batches]);
            let source_time = if time < len { len - 1 - time } else { time };
            let source = row - time * time_stride + source_time * time_stride;
            output.copy_from_slice(&input[source * row_len..][..row_len]);
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{OpTest, tensor};

    fn on_matrix(name: &'static str, operand: &[i32]) -> OpTest {
        let matrix = tensor(&[2, 3], &[1, 2, 3, 4, 5, 6]);
        OpTest::new(name).input(matrix).input(tensor(&[operand.len()], operand))
    }

    #[test]
    fn each_named_axis_is_reversed_once() {
        assert_eq!(on_matrix("REVERSE_V2", &[-1]).run().values::<i32>(), [3, 2, 1, 6, 5, 4]);
        assert_eq!(on_matrix("REVERSE_V2", &[1, 0]).run().values::<i32>(), [6, 5, 4, 3, 2, 1]);
        assert!(on_matrix("REVERSE_V2", &[1, -1]).error().contains("names axis 1 twice"));
    }

    #[test]
    fn a_sequence_is_reversed_up_to_its_length() {
        let reverse = |lens| on_matrix("REVERSE_SEQUENCE", lens).option("seq_dim", 1);
        assert_eq!(reverse(&[2, 3]).run().values::<i32>(), [2, 1, 3, 6, 5, 4]);
        assert!(
            reverse(&[4, 0]).error().starts_with("Tensor 't1' must be at most 3, but holds 4.")
        );
    }
}
