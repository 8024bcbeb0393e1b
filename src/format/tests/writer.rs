//! Writes small `.tflite` files field by field, so that a test can get any of them wrong.

use bytemuck::Pod;

pub(super) use crate::format::write::table::{Field, Table, table};
use crate::tensor::ElementType;

/// A buffer whose bytes lie after the flatbuffer.
pub(super) fn external_buffer(offset: u64, size: usize) -> Table {
    Table::default().with(1, Field::Long(offset)).with(2, Field::Long(size as u64))
}

/// A model of one subgraph. Each operator gets an operator code of its own.
#[derive(Clone, Default)]
pub(super) struct TestFile {
    pub codes: Vec<Table>,
    pub tensors: Vec<Table>,
    pub operators: Vec<Table>,
    /// From buffer 1 on.
    pub buffers: Vec<Table>,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub signatures: Vec<Table>,
}

impl TestFile {
    pub fn tensor(&mut self, element_type: ElementType, shape: &[i32]) -> i32 {
        self.tensors.push(table([Field::Ints(shape.to_vec()), Field::Byte(element_type as u8)]));
        self.tensors.len() as i32 - 1
    }

    pub fn input(&mut self, element_type: ElementType, shape: &[i32]) -> i32 {
        let input = self.tensor(element_type, shape);
        self.inputs.push(input);
        input
    }

    pub fn constant<T: Pod>(
        &mut self,
        element_type: ElementType,
        shape: &[i32],
        values: &[T],
    ) -> i32 {
        self.stored_in(
            element_type,
            shape,
            table([Field::Bytes(bytemuck::cast_slice(values).to_vec())]),
        )
    }

    pub fn stored_in(&mut self, element_type: ElementType, shape: &[i32], buffer: Table) -> i32 {
        self.buffers.push(buffer);
        let tensor = self.tensor(element_type, shape);
        self.set(tensor, 2, Field::Int(self.buffers.len() as i32));
        tensor
    }

    /// Sets a field of a tensor.
    pub fn set(&mut self, tensor: i32, slot: u16, field: Field) {
        let tensor = &mut self.tensors[tensor as usize];
        *tensor = tensor.clone().with(slot, field);
    }

    /// Adds a builtin operator to `options`, and makes its result the model's only output.
    pub fn op(&mut self, name: &str, options: Table, inputs: &[i32], output: ElementType) -> i32 {
        let mut names = include_str!("../builtin_operators.txt").split_whitespace();
        let code = names.position(|known| known == name).unwrap();
        let result = self.tensor(output, &[]);
        let operator = options.with(0, Field::Int(self.codes.len() as i32));
        self.operators.push(
            operator.with(1, Field::Ints(inputs.to_vec())).with(2, Field::Ints(vec![result])),
        );
        self.codes.push(table([Field::Byte(code.min(127) as u8)]).with(3, Field::Int(code as i32)));
        self.outputs = vec![result];
        result
    }

    pub fn sign(
        &mut self,
        key: &'static str,
        inputs: &[(&'static str, i32)],
        outputs: &[(&'static str, i32)],
    ) {
        let [inputs, outputs] = [inputs, outputs].map(|names| {
            let entries =
                names.iter().map(|&(name, id)| table([Field::Text(name.into()), Field::Int(id)]));
            Field::Tables(entries.collect())
        });
        self.signatures.push(table([inputs, outputs, Field::Text(key.into())]));
    }

    pub fn root(&self) -> Table {
        let subgraph = table([
            Field::Tables(self.tensors.clone()),
            Field::Ints(self.inputs.clone()),
            Field::Ints(self.outputs.clone()),
            Field::Tables(self.operators.clone()),
        ]);
        table([Field::Int(3), Field::Tables(self.codes.clone()), Field::Tables(vec![subgraph])])
            .with(4, Field::Tables([&[Table::default()], &self.buffers[..]].concat()))
            .with(7, Field::Tables(self.signatures.clone()))
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.root().finish("TFL3")
    }
}
