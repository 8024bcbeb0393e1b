package dev.ferrolite.internal;

import org.tensorflow.lite.Delegate;

/**
 * A feature of Ferrolite that {@code options.addDelegate} attaches to an interpreter. One instance
 * may serve many interpreters.
 */
public abstract class Attachment implements Delegate {
  /** Adds this feature to the settings of an interpreter that is about to load its model. */
  protected abstract void configure(Settings settings);

  /** Returns 1. There is no native delegate behind it. */
  @Override
  public final long getNativeHandle() {
    return 1;
  }
}
