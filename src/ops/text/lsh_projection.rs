//! LSH_PROJECTION: a locality-sensitive hash of a list of features, one bit for each seed.

use super::fingerprint::fingerprint64;
use crate::Result;
use crate::error::ensure;
use crate::ops::{Operator, Prepare, Step};
use crate::tensor::reserve;

pub(super) const LSH_PROJECTION: Operator = Operator::builtin(
    "LSH_PROJECTION",
    |def| {
        def.input("seeds: float")
            .input("features: T")
            .optional_input("weights: float")
            .output("output: int32")
    },
    prepare,
);

fn prepare(node: &Prepare) -> Result<Step> {
    let (seeds, features) = (node.input(0)?, node.input(1)?);
    let [hashes, bits] = seeds.dims()?;
    ensure!(bits <= 32, "{} must have at most 32 columns, but has {bits}.", seeds.info);
    let rows = features.shape.first().copied().unwrap_or(0);
    ensure!(rows > 0, "{} must have a row, but has shape {:?}.", features.info, features.shape);
    if let Some(weights) = node.optional_input(2) {
        weights.expect_shape(&[rows])?;
    }
    let is_sparse = node.attributes.choice("type", &[("SPARSE", true), ("DENSE", false)])?;

    let mut key = Vec::new();
    Ok(Step::new([if is_sparse { hashes } else { hashes * bits }], move |run| {
        let (seeds, features) = (run.input::<f32>(0)?, run.input_view(1)?.bytes);
        let weights = run.optional_view(2).map(|weights| weights.data::<f32>()).transpose()?;
        // As in LiteRT, a row is an equal share of the tensor's bytes, even if those are strings.
        let row_len = features.len() / rows;
        key.clear();
        reserve(&mut key, size_of::<f32>() + row_len)?;
        let mut bit = |seed: &f32| {
            let vote = |row: usize| {
                key.clear();
                key.extend(seed.to_le_bytes());
                key.extend(&features[row * row_len..][..row_len]);
                fingerprint64(&key) as i64 as f64
                    * weights.map_or(1.0, |weights| weights[row].into())
            };
            i64::from((0..rows).map(vote).sum::<f64>() > 0.0)
        };
        for (index, slot) in run.output::<i32>(0)?.iter_mut().enumerate() {
            // A sparse hash is a position in a vector that has room for every hash's values.
            let (start, count) = if is_sparse { (index as i64, bits) } else { (0, 1) };
            let seeds = &seeds[index * count..][..count];
            *slot = seeds.iter().fold(start, |value, seed| value << 1 | bit(seed)) as i32;
        }
        Ok(())
    }))
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{OpTest, result, tensor};
    use crate::tensor::ElementType;

    #[test]
    fn sparse_hashes_pack_the_dense_bits_and_weights_can_flip_them() {
        let test = OpTest::new("LSH_PROJECTION")
            .input(tensor(&[2, 2], &[0.1_f32, 0.2, 0.3, 0.4]))
            .input(tensor(&[3], &[12, 345, 6789]))
            .output(result(ElementType::Int32));
        let project = |test: &OpTest, kind| test.clone().option("type", kind).run().values::<i32>();
        let bits = project(&test, "DENSE");
        assert_eq!(project(&test, "SPARSE"), [2 * bits[0] + bits[1], 4 + 2 * bits[2] + bits[3]]);
        let flipped = project(&test.input(tensor(&[3], &[-1_f32; 3])), "DENSE");
        assert!(bits.iter().zip(flipped).all(|(bit, flipped)| bit + flipped == 1));
    }
}
