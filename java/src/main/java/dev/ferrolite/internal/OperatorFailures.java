package dev.ferrolite.internal;

/**
 * Carries what a custom operator threw past the engine, which passes on only a message, to the
 * exception that the caller sees.
 */
public final class OperatorFailures {
  /** How src/jni/custom_operator.rs starts its message. */
  private static final String MARK = "The custom operator threw ";

  private static final ThreadLocal<Throwable> LAST = new ThreadLocal<>();

  private OperatorFailures() {}

  /** Notes what an operator is throwing on this thread. */
  public static void remember(Throwable thrown) {
    LAST.set(thrown);
  }

  /** Returns an exception of the engine, with its cause if that is an operator's failure. */
  static RuntimeException withCause(RuntimeException error) {
    Throwable thrown = LAST.get();
    LAST.remove();
    if (thrown != null && String.valueOf(error.getMessage()).contains(MARK)) {
      error.initCause(thrown);
    }
    return error;
  }
}
