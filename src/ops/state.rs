//! What an interpreter remembers between runs, whichever subgraphs they run and however often
//! those are planned.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::tensor::budget::Charge;
use crate::tensor::{ElementType, Tensor};

#[derive(Default)]
pub(crate) struct State {
    /// The resource variables that have been assigned, by handle.
    pub variables: BTreeMap<i32, Tensor>,
    /// The hash tables that have been imported, by handle.
    pub tables: BTreeMap<i32, Table>,
    /// The subgraphs that CALL_ONCE has run.
    pub initialized: BTreeSet<usize>,
}

/// A hash table. It holds each key and value as the bytes of one element.
pub(crate) struct Table {
    pub key_type: ElementType,
    pub value_type: ElementType,
    pub entries: HashMap<Box<[u8]>, Box<[u8]>>,
    pub _charge: Charge,
}
