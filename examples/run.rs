//! Runs a model once, and prints how each output starts.
//!
//!     cargo run --release --example run -- MODEL [INPUT_FILE...]
//!
//! Each input file holds a tensor's raw bytes. An input without one is all zeros.

use std::error::Error;
use std::process::ExitCode;

use ferrolite::tensor::{ElementType, TensorView};
use ferrolite::{Interpreter, Model};

const MAIN_SUBGRAPH: usize = 0;
const SHOWN: usize = 10;

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args_os().skip(1);
    let model = Model::open(paths.next().ok_or("usage: run MODEL [INPUT_FILE...]")?)?;
    let mut interpreter = Interpreter::new(&model, 1)?;
    for (position, path) in paths.enumerate() {
        let bytes = std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        interpreter.set_input_bytes(MAIN_SUBGRAPH, position, &bytes)?;
    }

    interpreter.invoke(MAIN_SUBGRAPH)?;

    for position in 0..model.file().subgraphs[MAIN_SUBGRAPH].outputs().len() {
        let output = interpreter.output(MAIN_SUBGRAPH, position)?;
        println!("{:?} {:?}: {}", output.info.name, output.shape, start_of(output)?);
    }
    Ok(())
}

fn start_of(tensor: TensorView) -> ferrolite::Result<String> {
    fn first<T>(values: &[T]) -> &[T] {
        &values[..values.len().min(SHOWN)]
    }
    Ok(match tensor.info.element_type {
        ElementType::Float32 => format!("{:?}", first(tensor.data::<f32>()?)),
        ElementType::Int32 => format!("{:?}", first(tensor.data::<i32>()?)),
        other => format!("{other}, with the bytes {:02x?}", first(tensor.bytes)),
    })
}
