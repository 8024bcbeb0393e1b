//! A model together with values for its inputs, in a form that can be edited.

use crate::format::write;
use crate::graph::{Graph, GraphParts, TensorId};
use crate::tensor::SharedBytes;
use crate::{ModelFile, Result};

/// An input of the main subgraph may have `data`, which is then what a run feeds it. The file keeps
/// that in a metadata entry, because shapes, axes and indices that fit are hard to guess.
pub(super) struct Sample {
    pub subgraphs: Vec<GraphParts>,
}

impl Sample {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let file = super::parse(bytes)?;
        Ok(Self::of(&file, |input| feed(&file, input).cloned()))
    }

    pub fn of(file: &ModelFile, mut feed: impl FnMut(TensorId) -> Option<SharedBytes>) -> Self {
        let mut subgraphs: Vec<_> = file.subgraphs.iter().map(Graph::to_parts).collect();
        let main = &mut subgraphs[0];
        for &input in &main.inputs {
            main.tensors[input].data = feed(input);
        }
        Self { subgraphs }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let main = &self.subgraphs[0];
        let entry = |&id: &TensorId| Some((entry_name(id), main.tensors[id].data.as_deref()?));
        write::model(&self.subgraphs, &main.inputs.iter().filter_map(entry).collect::<Vec<_>>())
    }
}

/// The value that a sample's file has for an input of the main subgraph.
pub(super) fn feed(file: &ModelFile, input: TensorId) -> Option<&SharedBytes> {
    let name = entry_name(input);
    file.metadata.iter().find_map(|entry| (entry.0 == name).then_some(&entry.1))
}

fn entry_name(input: TensorId) -> String {
    format!("input {input}")
}
