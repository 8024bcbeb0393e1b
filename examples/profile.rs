//! Prints each step of a model with its kernel, its best time and its rate.
//!
//!     cargo run --release --example profile -- MODEL [THREADS [INPUT_FILE...]]
//!
//! Each input file holds a tensor's raw bytes. Without them the inputs are zeros, which makes
//! layers that skip zeros look faster than they are.

use std::error::Error;
use std::time::{Duration, Instant};

use ferrolite::{Interpreter, Model, StepProfile};

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let path = args.next().ok_or("usage: profile MODEL [THREADS [INPUT_FILE...]]")?;
    let threads = args.next().map_or(Ok(1), |threads| threads.parse())?;
    let model = Model::open(path)?;
    let mut interpreter = Interpreter::new(&model, threads)?;
    for (position, input) in args.enumerate() {
        interpreter.set_input_bytes(0, position, &std::fs::read(input)?)?;
    }

    let steps = best_of_many_runs(&mut interpreter)?;
    println!(
        "{:>5} {:24} {:22} {:20} {:>10} {:>7}",
        "node", "operator", "kernel", "output", "µs", "GMAC/s"
    );
    for StepProfile { node, kernel, output_shape, macs, duration, .. } in &steps {
        let (shape, micros) = (format!("{output_shape:?}"), duration.as_secs_f64() * 1e6);
        let rate =
            if *macs > 0 { format!("{:.1}", *macs as f64 / micros / 1e3) } else { String::new() };
        println!(
            "{:5} {:24} {kernel:22} {shape:20} {micros:10.1} {rate:>7}",
            node.index, node.op_type
        );
    }
    let total: Duration = steps.iter().map(|step| step.duration).sum();
    println!("{total:.3?} in all, with the {} kernels", model.kernels().name());
    Ok(())
}

fn best_of_many_runs(interpreter: &mut Interpreter) -> ferrolite::Result<Vec<StepProfile>> {
    interpreter.set_profiling(true);
    interpreter.invoke(0)?;
    let (mut best, start) = (interpreter.profile(0)?, Instant::now());
    while start.elapsed() < Duration::from_secs(1) {
        interpreter.invoke(0)?;
        for (best, step) in best.iter_mut().zip(interpreter.profile(0)?) {
            best.duration = best.duration.min(step.duration);
        }
    }
    Ok(best)
}
