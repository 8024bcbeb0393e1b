//! RESHAPE: the same elements under another shape.

use crate::Result;
use crate::error::{ensure, invalid};
use crate::ops::{Operand, Operator, Prepare, Step};
use crate::tensor::{ElementType, Shape, element_count};

pub(super) const RESHAPE: Operator = Operator::builtin(
    "RESHAPE",
    |def| def.input("tensor: T").optional_input("shape: Tshape").output("output: T"),
    prepare,
);

fn prepare(node: &Prepare) -> Result<Step> {
    let is_shape =
        |shape: Operand| shape.rank() == 1 && shape.info.element_type == ElementType::Int32;
    let requested = if node.optional_input(1).is_some_and(is_shape) {
        node.value(1)?.short_list()?
    } else {
        match node.attributes.ints("new_shape")? {
            // How early converters spelt a scalar.
            [0] => Vec::new(),
            dimensions => dimensions.to_vec(),
        }
    };
    Ok(Step::alias(resolve(node.input(0)?, &requested)?))
}

/// Replaces the one -1 that `requested` may have by what the element count leaves for it.
fn resolve(input: Operand, requested: &[i64]) -> Result<Shape> {
    let mismatch =
        || invalid!("{} of shape {:?} cannot take shape {requested:?}.", input.info, input.shape);
    let inferred = requested.iter().position(|&dimension| dimension == -1);
    let mut shape = Shape::new();
    for (axis, &dimension) in requested.iter().enumerate() {
        let dimension = if inferred == Some(axis) { 1 } else { dimension };
        shape.push(dimension.try_into().map_err(|_| mismatch())?);
    }
    let stated = element_count(&shape)?;
    if let Some(axis) = inferred {
        // Where both sides are empty, the dimensions that are not zero decide.
        let non_zero = |shape: &[usize]| shape.iter().filter(|&&d| d > 0).product::<usize>();
        shape[axis] = match stated {
            0 => non_zero(input.shape) / non_zero(&shape),
            _ => input.count() / stated,
        };
    }
    ensure!(element_count(&shape)? == input.count(), "{}", mismatch());
    Ok(shape)
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{OpTest, tensor};

    fn reshape() -> OpTest {
        OpTest::new("RESHAPE").input(tensor(&[2, 3], &[1, 2, 3, 4, 5, 6]))
    }

    #[test]
    fn infers_one_dimension_from_a_constant_or_computed_shape() {
        let shape = tensor(&[2], &[3, -1]);
        for shape in [shape.clone().constant(), shape] {
            let output = reshape().input(shape).run();
            assert_eq!(output.shape(), [3, 2]);
            assert_eq!(output.values::<i32>(), [1, 2, 3, 4, 5, 6]);
        }
    }

    #[test]
    fn the_option_spells_a_scalar_as_zero() {
        let scalar =
            OpTest::new("RESHAPE").input(tensor(&[1], &[7])).option("new_shape", vec![0_i64]);
        assert!(scalar.run().shape().is_empty());
    }

    #[test]
    fn another_element_count_is_an_error() {
        assert_eq!(
            reshape().option("new_shape", vec![4_i64, -1]).error(),
            "Tensor 't0' of shape [2, 3] cannot take shape [4, -1].\n\
             Node number 0 (RESHAPE) failed to prepare."
        );
    }
}
