//! Turns errors and panics into Java exceptions, with the sentences that LiteRT's callers match.

use std::any::Any;
use std::fmt::Display;

use jni::errors::ErrorPolicy;
use jni::strings::{JNIStr, JNIString};
use jni::{Env, EnvUnowned, jni_str};

use crate::graph::PortError;
use crate::{Error, Unsupported};

pub(super) type Result<T> = std::result::Result<T, Exception>;

/// Runs the body of a native method. If it fails or panics, Java sees an exception.
pub(super) fn guarded<'local, T: Default>(
    mut env: EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> Result<T>,
) -> T {
    env.with_env(body).resolve::<Throw>()
}

/// A Java exception that has not been thrown yet.
#[derive(Debug)]
pub(super) struct Exception {
    class: &'static JNIStr,
    message: String,
}

impl Exception {
    pub fn illegal_argument(message: impl Display) -> Self {
        Self::new(jni_str!("java/lang/IllegalArgumentException"), message)
    }

    pub fn illegal_state(message: impl Display) -> Self {
        Self::new(jni_str!("java/lang/IllegalStateException"), message)
    }

    pub fn no_such_element(message: impl Display) -> Self {
        Self::new(jni_str!("java/util/NoSuchElementException"), message)
    }

    /// For an error from parsing a model; `sentence` says that its source holds none.
    pub fn loading(error: Error, sentence: &str) -> Self {
        match error {
            Error::Prepare { .. } => Self::allocating(error),
            Error::OverLimit(_) | Error::OutOfMemory { .. } => Self::allocating(error),
            Error::Invalid(_) => Self::illegal_argument(error),
            _ => Self::illegal_argument(format!("{sentence} {error}")),
        }
    }

    /// For an error from creating an interpreter or planning a subgraph.
    pub fn allocating(mut error: Error) -> Self {
        if let Error::Unsupported(problems) = &mut error {
            // Callers match the first problem together with the words before it.
            problems.sort_by_key(|problem| match problem {
                Unsupported::Builtin { .. } => 0,
                Unsupported::Custom { .. } => 1,
                _ => 2,
            });
            if matches!(problems.first(), Some(Unsupported::Builtin { .. })) {
                let message = format!("Internal error: Cannot create interpreter: {error}");
                return Self::illegal_argument(message);
            }
        }
        Self::illegal_state(format!(
            "Internal error: Unexpected failure when preparing tensor allocations: {error}"
        ))
    }

    /// For an error from a run. LiteRT's choice of class depends on the subgraph.
    pub fn running(error: Error, subgraph: usize) -> Self {
        let message = format!("Internal error: Failed to run on the given Interpreter: {error}");
        if subgraph == 0 { Self::illegal_argument(message) } else { Self::illegal_state(message) }
    }

    fn new(class: &'static JNIStr, message: impl Display) -> Self {
        Self { class, message: message.to_string() }
    }

    fn throw(self, env: &mut Env) {
        // A pending exception, such as an OutOfMemoryError, is the real cause.
        if !env.exception_check() {
            // `throw_new` reports even success as an error, for callers to pass on.
            let _ = env.throw_new(self.class, JNIString::new(self.message));
        }
    }
}

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        Self::illegal_argument(error)
    }
}

impl From<PortError> for Exception {
    fn from(error: PortError) -> Self {
        match error {
            PortError::OutOfRange { .. } => Self::illegal_argument(error),
            PortError::NoEdge { .. } => Self::no_such_element(error),
        }
    }
}

impl From<jni::errors::Error> for Exception {
    fn from(error: jni::errors::Error) -> Self {
        match error {
            jni::errors::Error::NullPtr(_) => {
                Self::new(jni_str!("java/lang/NullPointerException"), "An argument is null.")
            }
            _ => Self::illegal_state(format!("Internal error: A call to the JVM failed: {error}")),
        }
    }
}

struct Throw;

impl<T: Default> ErrorPolicy<T, Exception> for Throw {
    type Captures<'local: 'method, 'method> = ();

    fn on_error<'local: 'method, 'method>(
        env: &mut Env<'local>,
        _: &mut (),
        exception: Exception,
    ) -> jni::errors::Result<T> {
        exception.throw(env);
        Ok(T::default())
    }

    fn on_panic<'local: 'method, 'method>(
        env: &mut Env<'local>,
        _: &mut (),
        payload: Box<dyn Any + Send>,
    ) -> jni::errors::Result<T> {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        let message = format!("Internal error: Ferrolite panicked, which is a bug in it: {cause}");
        Exception::illegal_state(message).throw(env);
        Ok(T::default())
    }
}
