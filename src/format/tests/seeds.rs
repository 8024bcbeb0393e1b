//! A file with the parts that graphs do not describe, as a seed for fuzzing the loader.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::writer::{Field, Table, TestFile, table};
use super::{parse, run};
use crate::format::Metadata;
use crate::fuzzing::seeds::save;
use crate::tensor::ElementType::Float32;

/// A 2 x 2 matrix with 3 and 4 off its diagonal, stored by rows.
fn sparse_constant(file: &mut TestFile) -> i32 {
    let list = |values: &[i32]| Field::Table(table([Field::Ints(values.to_vec())]));
    let (dense, compressed, of_ints) = (Field::Byte(0), Field::Byte(1), Field::Byte(1));
    let rows = table([dense, Field::Int(2)]);
    let columns = table([
        compressed,
        Field::Int(0),
        of_ints.clone(),
        list(&[0, 1, 2]),
        of_ints,
        list(&[1, 0]),
    ]);
    let order = Field::Ints(vec![0, 1]);
    let sparsity = table([order, Field::Ints(Vec::new()), Field::Tables(vec![rows, columns])]);
    let constant = file.constant(Float32, &[2, 2], &[3_f32, 4.0]);
    file.set(constant, 6, Field::Table(sparsity));
    constant
}

/// Describes one input with its normalization, and one output with its label file.
fn description() -> Vec<u8> {
    let text = |text: &str| Field::Text(text.into());
    let moments = table([Field::Floats(vec![127.5]), Field::Floats(vec![2.0])]);
    let normalization = table([Field::Byte(1), Field::Table(moments)]);
    let input = table([text("image")]).with(4, Field::Tables(vec![normalization]));
    let labels = table([text("labels.txt")]).with(2, Field::Byte(2));
    let output = table([text("scores")]).with(6, Field::Tables(vec![labels]));
    let main =
        Table::default().with(2, Field::Tables(vec![input])).with(3, Field::Tables(vec![output]));
    table([text("Sum"), text("Adds."), text("v1"), Field::Tables(vec![main])]).finish("M001")
}

#[test]
fn a_file_with_every_part_loads() {
    let mut file = TestFile::default();
    let operands = [file.input(Float32, &[2]), sparse_constant(&mut file)];
    let sum = file.op("ADD", Table::default(), &operands, Float32);
    file.sign("add", &[("x", operands[0])], &[("sum", sum)]);
    let mut entries = Vec::new();
    for (name, bytes) in
        [("TFLITE_METADATA", description()), ("model_control_dependencies", vec![1, 1, 1, 0, 2])]
    {
        file.buffers.push(table([Field::Bytes(bytes)]));
        entries.push(table([Field::Text(name.into()), Field::Int(file.buffers.len() as i32)]));
    }
    let mut bytes = file.root().with(6, Field::Tables(entries)).finish("TFL3");
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("labels.txt", SimpleFileOptions::default()).unwrap();
    archive.write_all(b"cat\ndog\n").unwrap();
    bytes.extend(archive.finish().unwrap().into_inner());

    let parsed = parse(bytes.clone()).unwrap();
    let metadata = Metadata::read(&parsed).unwrap();
    assert_eq!(metadata.inputs[0].mean, [127.5]);
    assert_eq!(metadata.outputs[0].label_file.as_deref(), Some("labels.txt"));
    assert_eq!(metadata.files, [("labels.txt".into(), b"cat\ndog\n".to_vec())]);
    assert_eq!(run::<f32, f32>(parsed, &[10.0, 20.0]), [10.0, 23.0, 14.0, 20.0]);
    save("metadata/every_part.tflite", &bytes);
}
