//! Sends the engine's log to the `java.util.logging` logger `dev.ferrolite`.

use jni::objects::JString;
use jni::strings::JNIStr;
use jni::{Env, JavaVM, jni_sig, jni_str};
use log::{Level, LevelFilter, Log, Metadata, Record};

/// Installs the logger, unless a Rust program that embeds the JVM has one of its own.
pub(super) fn start(vm: JavaVM) {
    if log::set_boxed_logger(Box::new(JavaLogger(vm))).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

/// It holds no Java object, so it keeps no class loader alive.
struct JavaLogger(JavaVM);

impl Log for JavaLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        // The `jni` crate logs too, and forwarding that would call it again.
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            // A failure to log has nowhere to go, and must not fail the work that was logged.
            let _ = self.0.attach_current_thread_for_scope(|env| forward(env, record));
        }
    }

    fn flush(&self) {}
}

fn forward(env: &mut Env, record: &Record) -> jni::errors::Result<()> {
    let method: &JNIStr = match record.level() {
        Level::Error => jni_str!("severe"),
        Level::Warn => jni_str!("warning"),
        Level::Info => jni_str!("config"),
        Level::Debug | Level::Trace => jni_str!("fine"),
    };
    let name = JString::new(env, "dev.ferrolite")?;
    let logger = env.call_static_method(
        jni_str!("java/util/logging/Logger"),
        jni_str!("getLogger"),
        jni_sig!((JString) -> java.util.logging.Logger),
        &[(&name).into()],
    )?;
    let message = JString::new(env, record.args().to_string())?;
    env.call_method(logger.l()?, method, jni_sig!((JString) -> void), &[(&message).into()])?;
    Ok(())
}
