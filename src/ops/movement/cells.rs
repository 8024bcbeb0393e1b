//! Lets operators that only move elements treat every type as cells of one size.
//!
//! Most elements are their own cell. Integers narrower than a byte get a byte each, and a string
//! gets its number in a table. In every case a cell of zeros is zero, or the empty string.

use crate::Result;
use crate::error::invalid;
use crate::ops::{Input, Prepare, Run, Step, TensorMut};
use crate::tensor::fallible::collect_vec;
use crate::tensor::reserve;
use crate::tensor::{
    AlignedBytes, ElementType, Shape, Tensor, TensorInfo, TensorView, byte_len, element_count,
};

/// The bytes of one cell of this tensor.
pub(in crate::ops) fn cell_size(info: &TensorInfo) -> Result<usize> {
    match (info.element_type, info.element_type.bits()) {
        (ElementType::String, _) => Ok(size_of::<u32>()),
        (_, Some(bits)) => Ok(bits.div_ceil(8)),
        (other, None) => Err(invalid!("{info} has type {other}, whose elements cannot be moved.")),
    }
}

/// A step in which the `bytes` of all operands that have the first output's type are cells.
pub(in crate::ops) fn step_on_cells(
    node: &Prepare,
    shapes: Vec<Shape>,
    mut move_cells: impl FnMut(&mut Run) -> Result<()> + Send + 'static,
) -> Result<Step> {
    if node.output(0)?.element_type.byte_size().is_some() {
        return Ok(Step::with_outputs(shapes, move_cells));
    }
    let infos = (0..shapes.len()).map(|port| node.output(port).cloned());
    let infos = infos.collect::<Result<Vec<_>>>()?;
    Ok(Step::creating(Some(shapes.clone()), move |run| {
        run_converted(run, &infos, &shapes, &mut move_cells)
    }))
}

fn run_converted(
    run: &mut Run,
    infos: &[TensorInfo],
    shapes: &[Shape],
    move_cells: &mut dyn FnMut(&mut Run) -> Result<()>,
) -> Result<Vec<Tensor>> {
    let element_type = infos[0].element_type;
    let views: Vec<_> = (0..run.inputs.len()).map(|port| run.optional_view(port)).collect();
    let mut strings: Vec<&[u8]> = vec![&[]];
    let mut input_cells = Vec::new();
    for view in &views {
        let moved = view.filter(|view| view.info.element_type == element_type);
        input_cells.push(moved.map(|view| to_cells(view, &mut strings)).transpose()?);
    }
    let mut output_cells = Vec::new();
    for (info, shape) in infos.iter().zip(shapes) {
        let len = element_count(shape)?.saturating_mul(cell_size(info)?);
        output_cells.push(AlignedBytes::zeroed(len)?);
    }

    let mut inputs = Vec::new();
    for (view, cells) in views.iter().zip(&input_cells) {
        inputs.push(view.map_or(Input::Omitted, |view| {
            Input::Value(TensorView { bytes: cells.as_deref().unwrap_or(view.bytes), ..view })
        }));
    }
    let mut outputs = Vec::new();
    for ((info, shape), bytes) in infos.iter().zip(shapes).zip(&mut output_cells) {
        outputs.push(Some(TensorMut { info, shape, bytes }));
    }
    if shapes.iter().any(|shape| !shape.contains(&0)) {
        move_cells(&mut Run { inputs: &mut inputs, outputs: &mut outputs, host: run.host })?;
    }
    let outputs = infos.iter().zip(shapes).zip(&output_cells);
    outputs
        .map(|((info, shape), cells)| from_cells(info.element_type, shape, cells, &strings))
        .collect()
}

fn to_cells<'a>(view: TensorView<'a>, strings: &mut Vec<&'a [u8]>) -> Result<AlignedBytes> {
    if view.info.element_type != ElementType::String {
        return AlignedBytes::copy_of(bytemuck::cast_slice(&view.int8()?));
    }
    let first = strings.len();
    reserve(strings, view.count())?;
    strings.extend(view.strings()?);
    let numbers = collect_vec((first..strings.len()).map(|number| number as u32))?;
    AlignedBytes::copy_of(bytemuck::cast_slice(&numbers))
}

fn from_cells(
    element_type: ElementType,
    shape: &[usize],
    cells: &[u8],
    strings: &[&[u8]],
) -> Result<Tensor> {
    let Some(bits) = element_type.bits() else {
        let numbers = cells.as_chunks().0.iter();
        return Tensor::collect_strings(
            shape,
            numbers.map(|n| strings[u32::from_ne_bytes(*n) as usize]),
        );
    };
    if bits >= 8 {
        return Tensor::from_bytes(element_type, shape, cells);
    }
    let mut packed = Tensor::zeros(element_type, shape)?;
    for (byte, group) in packed.bytes_mut().iter_mut().zip(cells.chunks(8 / bits)) {
        *byte = group.iter().rev().fold(0, |byte, cell| byte << bits | cell & ((1 << bits) - 1));
    }
    Ok(packed)
}

/// Checks that an output of this shape can exist, so that its sizes can be multiplied.
pub(in crate::ops) fn check_output(node: &Prepare, port: usize, shape: &[usize]) -> Result<()> {
    let info = node.output(port)?;
    byte_len(info.element_type, shape).map(drop).map_err(|error| invalid!("{info}: {error}"))
}
