//! Binds the native methods of a jar whose packages were renamed by shading.
//!
//! The JVM finds a native method by its class's name, so it finds none in a renamed class. The Java
//! class `Relocation` leaves its own name in a system property while it loads this library, is
//! given the one method [`bind`], and asks that for all the others.

use std::ffi::c_void;

use jni::objects::{JClass, JString};
use jni::strings::JNIString;
use jni::sys::{self, jint};
use jni::{Env, EnvUnowned, JavaVM, NativeMethod, jni_sig, jni_str};
use libloading::Library;

use super::exception::{Exception, Result, guarded};

/// The JVM calls this once, on the thread that loads the library.
#[unsafe(no_mangle)]
unsafe extern "system" fn JNI_OnLoad(vm: *mut sys::JavaVM, _: *mut c_void) -> jint {
    // SAFETY: the JVM passes its own address.
    let vm = unsafe { JavaVM::from_raw(vm) };
    // Only a renamed jar needs this to succeed, and it reports the method that it then lacks.
    let _ = vm.attach_current_thread_for_scope(offer_bind);
    sys::JNI_VERSION_1_6
}

fn offer_bind(env: &mut Env) -> jni::errors::Result<()> {
    let property = JString::new(env, "ferrolite.relocated")?;
    let class_name = env.call_static_method(
        jni_str!("java/lang/System"),
        jni_str!("getProperty"),
        jni_sig!((JString) -> JString),
        &[(&property).into()],
    )?;
    let class_name = env.cast_local::<JString>(class_name.l()?)?;
    if class_name.is_null() {
        return Ok(());
    }
    let class = env.find_class(JNIString::new(class_name.try_to_string(env)?))?;
    let signature = jni_sig!((JString, JString, JClass, JString, JString) -> void);
    // SAFETY: the signature is that of `bind`, which Java declares static.
    unsafe {
        let method = NativeMethod::from_raw_parts(jni_str!("bind"), signature.sig(), bind as _);
        env.register_native_methods(class, &[method])
    }
}

/// Makes the function `symbol` of this library, whose file is `path`, a method of `class`.
extern "system" fn bind(
    env: EnvUnowned,
    _: JClass,
    path: JString,
    symbol: JString,
    class: JClass,
    name: JString,
    descriptor: JString,
) {
    guarded(env, |env| {
        let function = own_function(&path.try_to_string(env)?, &symbol.try_to_string(env)?)?;
        let name = JNIString::new(name.try_to_string(env)?);
        let descriptor = JNIString::new(descriptor.try_to_string(env)?);
        // SAFETY: Java pairs each method with the symbol that the JVM would have bound it to.
        unsafe {
            let method = NativeMethod::from_raw_parts(&name, &descriptor, function);
            Ok(env.register_native_methods(&class, &[method])?)
        }
    })
}

fn own_function(path: &str, symbol: &str) -> Result<*mut c_void> {
    // SAFETY: the file is this library. Opening it again runs nothing, and the JVM keeps it loaded
    // for as long as the class that gets the function.
    let function = unsafe { Library::new(path).and_then(|library| Ok(*library.get(symbol)?)) };
    function.map_err(|error| Exception::illegal_state(format!("Cannot bind {symbol}: {error}")))
}
