package dev.ferrolite.internal;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.logging.Logger;

/**
 * One native interpreter. Its monitor makes calls take turns, and keeps it reachable during them.
 * Once it is closed, calls throw {@link IllegalStateException}.
 */
public final class Engine {
  /** Receives the messages of both the Java and the native side. */
  public static final Logger LOGGER = Logger.getLogger("dev.ferrolite");

  /** The message for a call after {@link #close}. */
  public static final String CLOSED_MESSAGE =
      "Internal error: The Interpreter has already been closed.";

  private static final String KERNELS_PROPERTY = "ferrolite.kernels";

  private final NativeHandle handle;
  private final Set<String> warningsGiven = new HashSet<>();
  private final LoadedModel model;
  private final List<Settings.RunListener> listeners;

  /** Whether the thread that holds the monitor is in a native call that may call back. */
  private boolean isComputing;

  /** Optimizes the model, unless the settings share one, and allocates its main subgraph. */
  public Engine(ModelFile file, Settings settings, int threads) {
    model = settings.sharedModel != null ? settings.sharedModel : new LoadedModel();
    listeners = settings.listeners;
    try {
      handle =
          new NativeHandle(this, model.newInterpreter(file, settings, threads), CLOSED_MESSAGE);
    } catch (RuntimeException e) {
      throw OperatorFailures.withCause(e);
    } finally {
      if (model != settings.sharedModel) {
        model.close();
      }
    }
    if (!listeners.isEmpty()) {
      Native.startProfiling(handle.id());
    }
  }

  /** Returns the engine's version. */
  public static String version() {
    NativeLibrary.load();
    return Native.version();
  }

  /** Returns the name of the kernel set that a model loaded now would use. */
  public static String kernels() {
    NativeLibrary.load();
    return Native.chooseKernels(System.getProperty(KERNELS_PROPERTY));
  }

  /** Returns a tensor's current shape. */
  public synchronized int[] shape(int subgraph, int tensor) {
    return Native.shape(handle.id(), subgraph, tensor);
  }

  /** Returns a tensor's current size, which it has even before it is allocated. */
  public synchronized int numBytes(int subgraph, int tensor) {
    return Native.numBytes(handle.id(), subgraph, tensor);
  }

  /** Changes an input's shape, and returns whether it differs from the current one. */
  public synchronized boolean resizeInput(int subgraph, int position, int[] shape, boolean strict) {
    return Native.resizeInput(handle.id(), subgraph, position, shape, strict);
  }

  /** Applies pending resizes. */
  public synchronized void allocate(int subgraph) {
    startComputing();
    try {
      Native.allocate(handle.id(), subgraph);
    } catch (RuntimeException e) {
      throw OperatorFailures.withCause(e);
    } finally {
      isComputing = false;
    }
  }

  /** Makes the list's only copy, from Java memory to the start of a tensor. */
  public synchronized void write(int subgraph, Transfers transfer) {
    Native.write(handle.id(), subgraph, transfer.memories, transfer.layouts);
  }

  /** Makes the list's only copy, from a whole tensor to Java memory. */
  public synchronized void read(int subgraph, Transfers transfer) {
    Native.read(handle.id(), subgraph, transfer.memories, transfer.layouts);
  }

  /** Replaces the contents of a string input with a serialized tensor. */
  public synchronized void writeStrings(int subgraph, int position, byte[] serialized) {
    Native.writeStrings(handle.id(), subgraph, position, serialized);
  }

  /**
   * Copies inputs in, invokes, and copies outputs out until one has another size than expected.
   * Returns how many outputs it copied.
   */
  public synchronized int run(int subgraph, Transfers list) {
    if (listeners.isEmpty()) {
      return invoke(subgraph, list);
    }
    long start = System.nanoTime();
    int copied = invoke(subgraph, list);
    Object[] steps = Native.profile(handle.id(), subgraph);
    for (Settings.RunListener listener : listeners) {
      listener.ran(subgraph, start, steps);
    }
    return copied;
  }

  /** Returns a copy of an output, as the record that {@code TensorValue} reads. */
  public synchronized Object[] outputValue(int subgraph, int position) {
    return Native.outputValue(handle.id(), subgraph, position);
  }

  /** Returns a kept tensor's place among the kept ones, or -1. */
  public int keptIndex(String name) {
    return model.keptIndex(name);
  }

  /** Returns how long the last invocation took: at least 1. */
  public synchronized long lastRunNanoseconds() {
    return Native.lastRunNanoseconds(handle.id());
  }

  /** Returns the number of steps in a run of the main subgraph. */
  public synchronized int stepCount() {
    return Native.stepCount(handle.id());
  }

  /** Returns every variable tensor to zero. */
  public synchronized void resetVariables() {
    Native.resetVariables(handle.id());
  }

  /** Sets the number of threads. Anything below 2 means one. */
  public synchronized void setThreads(int threads) {
    Native.setThreads(handle.id(), threads);
  }

  /** Sets the cancellation flag, without waiting for a run in progress. */
  public void setCancelled(boolean cancelled) {
    Native.setCancelled(handle.id(), cancelled);
  }

  /** Logs a warning about a tensor, unless this interpreter has given the same one before. */
  public synchronized void warnOnce(String warning, String tensorName) {
    if (warningsGiven.add(warning)) {
      LOGGER.warning(warning + " The tensor is '" + tensorName + "'.");
    }
  }

  /** Throws if the interpreter is closed. */
  public void checkOpen() {
    handle.id();
  }

  /** Throws if the caller is a custom operator that this interpreter is calling. */
  public void checkNotReentered() {
    if (isComputing && Thread.holdsLock(this)) {
      throw new IllegalStateException(
          "A custom operator cannot use the interpreter that is calling it.");
    }
  }

  /** Returns whether {@link #close} was called. */
  public boolean isClosed() {
    return handle.isReleased();
  }

  /** Frees the interpreter. It may be called again. */
  public synchronized void close() {
    handle.release();
  }

  private int invoke(int subgraph, Transfers list) {
    startComputing();
    try {
      return Native.run(
          handle.id(),
          subgraph,
          list.memories,
          list.memories[0],
          list.memories[1],
          list.layouts,
          list.firstOutput,
          list.size);
    } catch (RuntimeException e) {
      throw OperatorFailures.withCause(e);
    } finally {
      isComputing = false;
    }
  }

  private void startComputing() {
    checkNotReentered();
    isComputing = true;
  }
}
