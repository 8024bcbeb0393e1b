//! What concerns the library as a whole: its version, its kernels, its log and its memory.

use jni::objects::{JClass, JObject, JString};
use jni::sys::{jint, jlong};
use jni::{EnvUnowned, jni_mangle, jni_sig, jni_str};

use super::env::Env;
use super::exception::{Exception, Result, guarded};
use super::handles;
use super::value::Value;
use super::vm::Global;
use crate::parallel::{self, with_denormals_kept};
use crate::tensor::budget;
use crate::{Kernels, limits};

/// Sends the engine's log to `java.util.logging`.
#[cfg(not(target_os = "android"))]
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn start_logging(env: EnvUnowned, _: JClass) {
    guarded(env, |env| {
        super::java_log::start(super::vm::Vm::of(env));
        Ok(())
    })
}

/// Sends the engine's log to logcat, with the tag that Android gives the Java side's messages.
#[cfg(target_os = "android")]
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn start_logging(env: EnvUnowned, _: JClass) {
    guarded(env, |_| {
        let config = android_logger::Config::default().with_tag("dev.ferrolite");
        android_logger::init_once(config.with_max_level(log::LevelFilter::Info));
        Ok(())
    })
}

/// The crate's version.
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn version<'local>(env: EnvUnowned<'local>, _: JClass) -> JObject<'local> {
    guarded(env, |env| Value::Text(env!("CARGO_PKG_VERSION")).to_java(env))
}

/// Checks the name of a kernel set, and returns it. Null stands for the best one.
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn choose_kernels<'local>(
    env: EnvUnowned<'local>,
    _: JClass,
    name: JString,
) -> JObject<'local> {
    guarded(env, |env| Value::Text(kernels_named(env, &name)?.name()).to_java(env))
}

/// Lets go of a handle's object. A call that is using it finishes first.
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn release(env: EnvUnowned, _: JClass, handle: jlong) {
    guarded(env, |_| {
        handles::remove(handle);
        Ok(())
    })
}

/// The memory that all models and interpreters hold, as their limits count it.
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn held_bytes(env: EnvUnowned, _: JClass) -> jlong {
    guarded(env, |_| Ok(budget::held_by_process() as jlong))
}

/// What they may hold by default.
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn process_memory_bytes(env: EnvUnowned, _: JClass) -> jlong {
    guarded(env, |_| Ok(limits::process_memory_bytes() as jlong))
}

/// The number of the machine's fast cores.
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn big_cores(env: EnvUnowned, _: JClass) -> jint {
    guarded(env, |_| Ok(parallel::big_cores() as jint))
}

/// Has a `Runnable` called whenever they would hold more than they may. Java keeps it alive.
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn reclaim_with(env: EnvUnowned, _: JClass, runnable: JObject) {
    guarded(env, |env| {
        let runnable = Global::weak(env, &runnable)?;
        budget::reclaim_with(move || {
            with_denormals_kept(|| runnable.vm().enter_quietly(|env| run(env, &runnable)));
        });
        Ok(())
    })
}

fn run(env: &mut Env, runnable: &Global) -> super::env::Result<()> {
    let runnable = runnable.get(env)?;
    // SAFETY: it takes no arguments.
    unsafe { env.call(&runnable, jni_str!("run"), jni_sig!(() -> void), &[]).map(drop) }
}

pub(super) fn kernels_named(env: &Env, name: &JString) -> Result<Kernels> {
    if name.is_null() {
        return Ok(Kernels::best());
    }
    env.text(name)?.parse().map_err(|error| {
        Exception::illegal_argument(format!("Bad system property ferrolite.kernels: {error}"))
    })
}
