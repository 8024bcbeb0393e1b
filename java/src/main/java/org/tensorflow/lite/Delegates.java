package org.tensorflow.lite;

import dev.ferrolite.internal.Attachment;
import dev.ferrolite.internal.Engine;
import dev.ferrolite.internal.LimitValues;
import dev.ferrolite.internal.Settings;
import java.util.ArrayList;
import java.util.List;
import org.tensorflow.lite.InterpreterApi.Options.TfLiteRuntime;
import org.tensorflow.lite.flex.FlexDelegate;

/**
 * An interpreter's delegates. They are checked and closed as LiteRT does, but only our own
 * attachments have an effect.
 */
@SuppressWarnings("deprecation") // NnApiDelegate; in Java 8 an import of it would still warn.
final class Delegates {
  /** Those that factories made for the interpreter, which must close them. */
  private final List<Delegate> owned = new ArrayList<>();

  private boolean hasNnapi;
  private boolean startedWithNnapi;
  private boolean hasAccelerator;
  private boolean startedWithAccelerator;

  /** Returns what the attachments among them ask for. */
  Settings addAll(InterpreterApi.Options options) {
    Settings settings = new Settings();
    TfLiteRuntime runtime = options.getRuntime();
    boolean onlyBundledRuntime = runtime == null || runtime == TfLiteRuntime.FROM_APPLICATION_ONLY;
    for (Delegate delegate : options.getDelegates()) {
      if (!onlyBundledRuntime && !(delegate instanceof org.tensorflow.lite.nnapi.NnApiDelegate)) {
        throw Messages.illegalArgument(
            "Instantiated delegates (other than NnApiDelegate) are not allowed with the runtime"
                + " option %s. Use addDelegateFactory.",
            runtime);
      }
      attachOrAdd(delegate, settings);
    }
    for (DelegateFactory factory : options.getDelegateFactories()) {
      Delegate delegate = own(factory.create(RuntimeFlavor.APPLICATION));
      if (delegate instanceof LimitValues) {
        throw new IllegalArgumentException(
            "Limits must be given to addDelegate. A DelegateFactory is called only after the model"
                + " has been read.");
      }
      attachOrAdd(delegate, settings);
    }
    if (options.getUseNNAPI()) {
      addNnapi();
    }
    startedWithNnapi = hasNnapi;
    startedWithAccelerator = hasAccelerator;
    return settings;
  }

  /** Passes those of the options on to another interpreter, which must then close them. */
  Delegates handOver() {
    Delegates successor = new Delegates();
    successor.owned.addAll(owned);
    successor.hasNnapi = startedWithNnapi;
    successor.startedWithNnapi = startedWithNnapi;
    successor.hasAccelerator = startedWithAccelerator;
    successor.startedWithAccelerator = startedWithAccelerator;
    owned.clear();
    return successor;
  }

  void addNnapi() {
    if (!hasNnapi) {
      add(new org.tensorflow.lite.nnapi.NnApiDelegate());
    }
  }

  void add(Delegate delegate) {
    if (delegate == null) {
      throw new IllegalArgumentException("Internal error: Failed to apply delegate: it is null.");
    }
    if (delegate instanceof Attachment) {
      throw Messages.illegalArgument(
          "Internal error: Failed to apply delegate: a %s must be in the constructor's options.",
          delegate.getClass().getName());
    }
    if (delegate instanceof org.tensorflow.lite.nnapi.NnApiDelegate) {
      ((org.tensorflow.lite.nnapi.NnApiDelegate) delegate)
          .initWithInterpreterFactoryApi(new InterpreterFactoryImpl());
      hasNnapi = true;
    }
    String name = delegate.getClass().getName();
    if (delegate.getNativeHandle() == 0) {
      throw Messages.illegalArgument(
          "Internal error: Found invalid handle in %s. Has the delegate been closed?", name);
    }
    if (!(delegate instanceof FlexDelegate)) {
      hasAccelerator = true;
      Engine.LOGGER.warning("Ferrolite does not use " + name + ": the model runs on the CPU.");
    }
  }

  /**
   * Returns the number of threads. An app that asked for an accelerator had no cause to set one.
   */
  int threadsFor(int requested) {
    return requested < 0 && hasAccelerator ? Engine.bigCores() : requested;
  }

  void close() {
    for (Delegate delegate : owned) {
      delegate.close();
    }
    owned.clear();
  }

  private void attachOrAdd(Delegate delegate, Settings settings) {
    if (delegate instanceof Attachment) {
      settings.apply((Attachment) delegate);
    } else {
      add(delegate);
    }
  }

  private Delegate own(Delegate delegate) {
    if (delegate != null) {
      owned.add(delegate);
    }
    return delegate;
  }
}
