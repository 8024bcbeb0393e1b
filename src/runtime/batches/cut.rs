//! Chooses how far a batch goes in groups, so that the fewest bytes come from outside a core's cache.

/// The bytes that one node moves.
#[derive(Clone, Copy)]
pub(super) struct Traffic {
    /// Its inputs and outputs, for the whole batch.
    pub operands: u64,
    pub weights: u64,
    /// The computed tensors that are still needed after it, for the whole batch.
    pub alive: u64,
}

/// The first `nodes` run once for each of `groups` equal parts of the batch.
#[derive(Debug, PartialEq)]
pub(super) struct Cut {
    pub nodes: usize,
    pub groups: usize,
}

/// In bytes.
pub(super) struct Costs {
    /// The operands of a node stay in the cache up to this size.
    pub cache: u64,
    /// What running one more step is worth. Small steps also leave threads idle.
    pub step: u64,
}

impl Costs {
    /// Between the L2 caches of current cores, which hold 0.5 to 2 MiB.
    pub const TYPICAL: Self = Self { cache: 768 << 10, step: 16 << 10 };

    /// Returns nothing if the batch is best taken whole.
    pub fn best_cut(&self, nodes: &[Traffic], images: usize) -> Option<Cut> {
        let largest = nodes.iter().map(|node| node.operands).max().filter(|&it| it > self.cache)?;
        let fitting = (self.cache / (largest / images as u64).max(1)).clamp(1, images as u64);
        let group = (1..=fitting as usize).rfind(|&group| images.is_multiple_of(group))?;
        let groups = images / group;

        let (mut saved, mut best) = (0.0, (0.0, None));
        for (index, node) in nodes.iter().enumerate() {
            let overflow = if node.operands > self.cache { node.operands } else { 0 };
            let repeated = (groups - 1) as f64 * (node.weights + self.step) as f64;
            saved += overflow as f64 - repeated;
            // What the groups leave goes to the whole batch's tensors, outside the cache.
            let gain = saved - node.alive as f64;
            if gain > best.0 {
                best = (gain, Some(Cut { nodes: index + 1, groups }));
            }
        }
        best.1.filter(|_| groups > 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each layer is given as the KiB of one image's output, and of its weights.
    fn cut(layers: &[(u64, u64)], images: usize) -> Option<(usize, usize)> {
        let traffic = |&(output, weights): &(u64, u64)| {
            let alive = (images as u64 * output) << 10;
            Traffic { operands: 2 * alive, weights: weights << 10, alive }
        };
        let nodes: Vec<_> = layers.iter().map(traffic).collect();
        Costs::TYPICAL.best_cut(&nodes, images).map(|cut| (cut.nodes, cut.groups))
    }

    #[test]
    fn groups_end_where_the_batch_fits_or_the_weights_are_larger() {
        assert_eq!(cut(&[(800, 1), (200, 4), (50, 8), (30, 8), (30, 8)], 10), Some((3, 10)));
        assert_eq!(cut(&[(800, 1), (400, 500), (200, 2000), (100, 9000)], 10), Some((2, 10)));
    }

    #[test]
    fn a_last_layer_with_a_huge_output_still_gains_by_its_input() {
        let node = |operands: u64, alive: u64| Traffic {
            operands: operands << 20,
            weights: 0,
            alive: alive << 20,
        };
        let nodes = [node(20, 10), node(11, 1), node(55, 54)];
        assert_eq!(Costs::TYPICAL.best_cut(&nodes, 10), Some(Cut { nodes: 3, groups: 10 }));
    }

    #[test]
    fn small_images_go_in_equal_groups_that_fit() {
        let layers = [(30, 1); 4];
        assert_eq!(cut(&layers, 12), None);
        assert_eq!(cut(&layers, 120), Some((4, 10)));
        assert_eq!(cut(&layers, 100), Some((4, 10)));
        assert_eq!(cut(&layers, 101), Some((4, 101)));
        assert_eq!(cut(&[(1, 1); 4], 1009), None, "single images would be all overhead");
    }
}
