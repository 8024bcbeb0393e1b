//! Copies of whole tensors, for Java's `TensorValue` class.

use jni::objects::{JClass, JObject};
use jni::sys::{jint, jlong};
use jni::{EnvUnowned, jni_mangle};

use super::interpreter::with_interpreter;
use super::value::{Value, int};
use crate::Result;
use crate::graph::Preview;
use crate::tensor::TensorView;

/// The record that Java's `TensorValue` reads.
pub(super) fn tensor_record(Preview { info, shape, bytes }: Preview<'_>) -> Result<Value<'_>> {
    let (run, _) = TensorView { info, shape, bytes: &[] }.quantization_runs()?;
    let parameters = info.quantization.parameters();
    Ok(Value::List(vec![
        Value::Text(&info.name),
        Value::Text(info.element_type.name()),
        Value::indices(shape.iter().copied()),
        Value::Floats(parameters.iter().map(|affine| affine.scale).collect()),
        Value::Ints(parameters.iter().map(|affine| affine.zero_point).collect()),
        Value::Integer(int(run)),
        Value::optional(bytes, Value::Bytes),
    ]))
}

/// A record of the output at a position. The kept tensors follow the main subgraph's own outputs.
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn output_value<'local>(
    env: EnvUnowned<'local>,
    _: JClass,
    handle: jlong,
    subgraph: jint,
    position: jint,
) -> JObject<'local> {
    with_interpreter(env, handle, |env, interpreter| {
        let TensorView { info, shape, bytes } =
            interpreter.output(subgraph as usize, position as usize)?;
        tensor_record(Preview { info, shape, bytes: Some(bytes) })?.to_java(env)
    })
}
