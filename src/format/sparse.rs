//! Expands sparse constants, so that no operator needs to know of them.

use super::table::Table;
use crate::error::{ensure, invalid};
use crate::tensor::{AlignedBytes, MAX_RANK, SharedBytes, TensorInfo, byte_len, reserve};
use crate::{Error, Result};

/// A dense constant counts against the file's allowance with this fraction of its size, which lets
/// a model grow about a thousandfold.
const DENSE_BYTES_PER_CHARGE: usize = 64;

/// How a tensor is stored: as a tree with one level for each axis and each block axis.
struct Layout {
    traversal_order: Vec<usize>,
    block_map: Vec<usize>,
    levels: Vec<Level>,
}

enum Level {
    Dense(usize),
    /// Parent `p` has the children `indices[segments[p]..segments[p + 1]]`.
    Compressed {
        segments: Vec<usize>,
        indices: Vec<usize>,
    },
}

/// The dense form of a constant whose buffer holds `leaves`.
pub(super) fn densify(sparsity: Table, info: &TensorInfo, leaves: &[u8]) -> Result<SharedBytes> {
    let dense = || {
        let len = byte_len(info.element_type, &info.shape)?;
        let bits = info.element_type.bits().ok_or_else(|| invalid!("Its type has no size."))?;
        sparsity.file.charge(len / DENSE_BYTES_PER_CHARGE)?;
        let offsets = Layout::read(sparsity)?.offsets(&info.shape, leaves.len() * 8 / bits)?;
        sparsity.file.charge(offsets.len())?;
        let mut dense = AlignedBytes::zeroed(len)?;
        scatter(leaves, &offsets, bits, &mut dense);
        Ok(SharedBytes::new(dense))
    };
    dense().map_err(|error| match error {
        Error::OverLimit(_) | Error::OutOfMemory { .. } => error,
        _ => invalid!("{info} is sparse and damaged. {error}"),
    })
}

impl Layout {
    fn read(table: Table) -> Result<Self> {
        let levels = table.map_tables(2, |level| {
            if level.scalar(0, 0_u8)? == 0 {
                return Ok(Level::Dense(level.scalar(1, 0_u32)? as usize));
            }
            Ok(Level::Compressed {
                segments: read_indices(level, 2)?,
                indices: read_indices(level, 4)?,
            })
        })?;
        Ok(Self { traversal_order: table.indices(0)?, block_map: table.indices(1)?, levels })
    }

    /// The size and the stride of each axis, followed by those of the block axes.
    fn axes(&self, shape: &[usize]) -> Result<Vec<(usize, usize)>> {
        let Self { traversal_order, block_map, levels } = self;
        let (rank, count) = (shape.len(), shape.len() + block_map.len());
        ensure!(
            block_map.len() <= MAX_RANK
                && (levels.len(), traversal_order.len()) == (count, count)
                && (0..count).all(|axis| traversal_order.contains(&axis)),
            "It needs one level for each of {count} axes, but has {} for {traversal_order:?}.",
            levels.len()
        );
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>();
        let mut axes: Vec<_> = (0..rank).map(|axis| (shape[axis], stride(axis))).collect();
        for (block, &axis) in block_map.iter().enumerate() {
            let level = traversal_order.iter().position(|&of| of == rank + block);
            let (Some(&Level::Dense(block_size)), true) = (level.map(|l| &levels[l]), axis < rank)
            else {
                return Err(invalid!("Block {block} must be dense and lie along an axis."));
            };
            let (size, stride) = axes[axis];
            ensure!(
                (1..=size).contains(&block_size) && size.is_multiple_of(block_size),
                "Blocks of {block_size} do not divide axis {axis} of {shape:?}."
            );
            axes[axis] = (size / block_size, stride * block_size);
            axes.push((block_size, stride));
        }
        Ok(axes)
    }

    /// Where each leaf goes in the dense tensor. The buffer has room for `stored` leaves.
    fn offsets(&self, shape: &[usize], stored: usize) -> Result<Vec<usize>> {
        let axes = self.axes(shape)?;
        // Each node has an entry in a later level's segments, or leads to a leaf.
        let widths = self.levels.iter().map(|level| match level {
            Level::Dense(_) => stored,
            Level::Compressed { segments, .. } => segments.len(),
        });
        let most_nodes = widths.max().unwrap_or(0);
        let mut offsets = vec![0];
        for (level, &axis) in self.levels.iter().zip(&self.traversal_order) {
            offsets = level.children(&offsets, axes[axis], most_nodes)?;
        }
        let needed = offsets.len();
        ensure!(needed <= stored, "It needs {needed} values, but its buffer has {stored}.");
        Ok(offsets)
    }
}

impl Level {
    fn children(
        &self,
        parents: &[usize],
        (size, stride): (usize, usize),
        most_nodes: usize,
    ) -> Result<Vec<usize>> {
        let mut children = Vec::new();
        match self {
            &Self::Dense(stated) => {
                ensure!(stated == size, "A dense level must have size {size}, but has {stated}.");
                let count = parents.len().saturating_mul(size);
                ensure!(count <= most_nodes, "It stores too little for a level of {count} nodes.");
                reserve(&mut children, count)?;
                for parent in parents {
                    children.extend((0..size).map(|index| parent + index * stride));
                }
            }
            Self::Compressed { segments, indices } => {
                let count = parents.len();
                ensure!(
                    segments.len() > count,
                    "A level has too few segments for {count} parents."
                );
                for (parent, ends) in parents.iter().zip(segments.windows(2)) {
                    let outside = || invalid!("Segment {ends:?} lies outside its indices.");
                    for &index in indices.get(ends[0]..ends[1]).ok_or_else(outside)? {
                        ensure!(index < size, "Index {index} lies outside an axis of {size}.");
                        reserve(&mut children, 1)?;
                        children.push(parent + index * stride);
                    }
                }
            }
        }
        Ok(children)
    }
}

/// The `SparseIndexVector` union whose tag is at `tag_slot`.
fn read_indices(level: Table, tag_slot: usize) -> Result<Vec<usize>> {
    let Some(vector) = level.table(tag_slot + 1)? else { return Ok(Vec::new()) };
    match level.scalar(tag_slot, 0_u8)? {
        1 => vector.indices(0),
        2 => Ok(vector.vector::<u16>(0)?.into_iter().map(usize::from).collect()),
        3 => Ok(vector.vector::<u8>(0)?.into_iter().map(usize::from).collect()),
        tag => Err(invalid!("Its indices have the unknown type {tag}.")),
    }
}

/// Copies elements of `bits` each to their offsets in zeroed memory.
fn scatter(leaves: &[u8], offsets: &[usize], bits: usize, dense: &mut [u8]) {
    if bits >= 8 {
        let size = bits / 8;
        for (leaf, offset) in leaves.chunks_exact(size).zip(offsets) {
            dense[offset * size..][..size].copy_from_slice(leaf);
        }
        return;
    }
    let per_byte = 8 / bits;
    for (leaf, offset) in offsets.iter().enumerate() {
        let value = (leaves[leaf / per_byte] >> (leaf % per_byte * bits)) & ((1 << bits) - 1);
        dense[offset / per_byte] |= value << (offset % per_byte * bits);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A 2 x 4 matrix of 1 x 2 blocks, with one block in each row.
    fn blocks(indices: [usize; 2]) -> Layout {
        let columns = Level::Compressed { segments: vec![0, 1, 2], indices: indices.into() };
        let levels = vec![Level::Dense(2), columns, Level::Dense(2)];
        Layout { traversal_order: vec![0, 1, 2], block_map: vec![1], levels }
    }

    #[test]
    fn blocks_land_at_their_rows_and_columns() {
        let offsets = blocks([1, 0]).offsets(&[2, 4], 4).unwrap();
        let (mut bytes, mut nibbles) = ([0; 8], [0; 4]);
        scatter(&[1, 2, 3, 4], &offsets, 8, &mut bytes);
        scatter(&[0x21, 0x43], &offsets, 4, &mut nibbles);
        assert_eq!((bytes, nibbles), ([0, 0, 1, 2, 3, 4, 0, 0], [0, 0x21, 0x43, 0]));
    }

    #[test]
    fn what_does_not_fit_the_shape_or_the_buffer_is_an_error() {
        let error = |layout: Layout, shape: &[usize], stored| {
            layout.offsets(shape, stored).unwrap_err().to_string()
        };
        assert_eq!(error(blocks([2, 0]), &[2, 4], 4), "Index 2 lies outside an axis of 2.");
        assert_eq!(
            error(blocks([1, 0]), &[2, 5], 4),
            "Blocks of 2 do not divide axis 1 of [2, 5]."
        );
        assert_eq!(
            error(blocks([1, 0]), &[2, 4], 3),
            "It stores too little for a level of 4 nodes."
        );
    }
}
