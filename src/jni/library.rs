//! What concerns the library as a whole: its version, its kernels, its log and its handles.

use jni::objects::{JClass, JObject, JString};
use jni::sys::jlong;
use jni::{Env, EnvUnowned, jni_mangle};

use super::exception::{Exception, Result, guarded};
use super::handles;
use super::value::Value;
use crate::Kernels;

/// Sends the engine's log to `java.util.logging`.
#[cfg(not(target_os = "android"))]
#[jni_mangle("dev.ferrolite.internal.Native")]
pub fn start_logging(env: EnvUnowned, _: JClass) {
    guarded(env, |env| {
        super::java_log::start(env.get_java_vm()?);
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

pub(super) fn kernels_named(env: &Env, name: &JString) -> Result<Kernels> {
    if name.is_null() {
        return Ok(Kernels::best());
    }
    name.try_to_string(env)?.parse().map_err(|error| {
        Exception::illegal_argument(format!("Bad system property ferrolite.kernels: {error}"))
    })
}
