//! Saves the models that the unit tests build as seeds, when `scripts/fuzz-seeds.sh` asks for them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use super::sample::Sample;
use crate::ModelFile;
use crate::graph::{Graph, Node, NodeKind};
use crate::tensor::SharedBytes;

const MOST_BYTES: usize = 4096;

/// Keeps a model with its inputs' values, if it is the largest small one with its operators and types.
pub(crate) fn offer<'a>(file: &ModelFile, mut feeds: impl Iterator<Item = &'a [u8]>) {
    static FOLDER: Mutex<()> = Mutex::new(());
    let Some(folder) = std::env::var_os("FERROLITE_SAVE_SEEDS") else { return };
    let nodes: Vec<_> = file.subgraphs.iter().flat_map(Graph::operators).collect();
    if nodes.is_empty() || nodes.iter().any(|node| node.kind == NodeKind::Internal) {
        return;
    }
    let sample = Sample::of(file, |_| feeds.next().map(|bytes| SharedBytes::new(bytes.to_vec())));
    let bytes = sample.to_bytes();
    let path = Path::new(&folder).join(name(&nodes, &file.subgraphs[0]));
    if bytes.len() > MOST_BYTES {
        return;
    }
    // A model that runs lets changes reach further than one that is there to be refused.
    let merit = |bytes: &[u8]| (super::run(bytes).is_ok(), bytes.len(), bytes.to_vec());
    let _turn = FOLDER.lock().unwrap();
    if std::fs::read(&path).map_or(true, |old| merit(&old) < merit(&bytes)) {
        std::fs::write(path, bytes).unwrap();
    }
}

/// Such as `add+relu.int8.tflite`.
fn name(nodes: &[&Node], main: &Graph) -> String {
    let operators: BTreeSet<_> = nodes.iter().map(|node| node.op_type()).collect();
    let operators: Vec<_> = operators.into_iter().take(4).collect();
    let first_type = main.tensors().first().map_or("none", |info| info.element_type.name());
    format!("{}.{first_type}.tflite", operators.join("+")).to_lowercase()
}
