package dev.ferrolite.internal;

import java.nio.Buffer;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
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

  /** The copies that the next run makes itself. */
  private final Transfers scheduled = new Transfers();

  /** By subgraph. */
  private final Map<Integer, LentBuffers> lentBuffers = new HashMap<>();

  private final int initialThreads;
  private int threads;

  /** Whether the thread that holds the monitor is in a native call that may call back. */
  private boolean isComputing;

  /** Optimizes the model, unless the settings share one, and allocates its main subgraph. */
  public Engine(ModelFile file, Settings settings, int threads) {
    model = settings.sharedModel != null ? settings.sharedModel : new LoadedModel();
    listeners = settings.listeners;
    initialThreads = threads;
    this.threads = threads;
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

  private Engine(Engine previous, long id) {
    model = previous.model;
    listeners = previous.listeners;
    initialThreads = previous.initialThreads;
    threads = initialThreads;
    handle = new NativeHandle(this, id, CLOSED_MESSAGE);
  }

  /** Returns the number of threads that stands in for an accelerator. */
  public static int bigCores() {
    NativeLibrary.load();
    return Native.bigCores();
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

  /** Copies elements of a direct buffer or a flat array to the start of a tensor. */
  public synchronized void write(int subgraph, int tensor, Object source, int offset, int count) {
    lentTo(subgraph).update(handle.id(), tensor);
    Transfers transfer = new Transfers();
    transfer.addInput(tensor, source, offset, count);
    Native.write(handle.id(), subgraph, transfer.memories, transfer.layouts);
  }

  /** Copies a whole tensor to elements of a direct buffer or a flat array. */
  public synchronized void read(
      int subgraph, int tensor, Object destination, int offset, int count) {
    lentTo(subgraph).update(handle.id(), tensor);
    Transfers transfer = new Transfers();
    transfer.addOutput(tensor, destination, offset, count);
    Native.read(handle.id(), subgraph, transfer.memories, transfer.layouts);
  }

  /** Has the next run copy a whole direct buffer to a tensor. Inputs come before outputs. */
  public synchronized void scheduleInput(int tensor, Buffer source) {
    checkNotReentered();
    scheduled.addInput(tensor, source, 0, source.capacity());
  }

  /**
   * Has the next run put a tensor's {@code count} elements into a direct buffer, and returns true.
   * A buffer that is to receive another output has no position yet, and gives false.
   */
  public synchronized boolean scheduleOutput(int tensor, Buffer destination, int count) {
    checkNotReentered();
    if (scheduled.writesTo(destination)) {
      return false;
    }
    scheduled.addOutput(tensor, destination, destination.position(), count);
    return true;
  }

  /** Forgets the scheduled copies, and lets go of their buffers. */
  public synchronized void clearSchedule() {
    checkNotReentered();
    scheduled.clear();
  }

  /** Replaces the contents of a string input with a serialized tensor. */
  public synchronized void writeStrings(int subgraph, int position, byte[] serialized) {
    Native.writeStrings(handle.id(), subgraph, position, serialized);
  }

  /**
   * Copies the scheduled inputs in, invokes, and copies outputs out until one has another size than
   * expected. Returns how many outputs it copied.
   */
  public synchronized int run(int subgraph) {
    long start = listeners.isEmpty() ? 0 : System.nanoTime();
    int copied = invoke(subgraph);
    tellListeners(subgraph, start);
    return copied;
  }

  /** Runs on native buffers, resizing the open dimensions of the inputs to theirs. */
  public synchronized void run(int subgraph, Bindings bindings) {
    long start = listeners.isEmpty() ? 0 : System.nanoTime();
    startComputing();
    try {
      Native.runBound(handle.id(), subgraph, bindings.pairs, bindings.firstOutput, bindings.size);
    } catch (RuntimeException e) {
      throw OperatorFailures.withCause(e);
    } finally {
      isComputing = false;
    }
    tellListeners(subgraph, start);
  }

  /** Changes the open dimensions of an input, and allocates. A failure changes nothing. */
  public synchronized void resizeBound(int subgraph, int tensor, int[] shape) {
    startComputing();
    try {
      Native.resizeBound(handle.id(), subgraph, tensor, shape);
    } catch (RuntimeException e) {
      throw OperatorFailures.withCause(e);
    } finally {
      isComputing = false;
    }
  }

  /** Returns a buffer of a tensor's type and current shape: zeros, or a copy if it is a result. */
  public synchronized NativeBuffer newBuffer(int subgraph, int tensor, boolean isResult) {
    NativeBuffer.reclaimAbandoned();
    int[] shape = shape(subgraph, tensor);
    int numBytes = numBytes(subgraph, tensor);
    long id = Native.createBuffer(handle.id(), subgraph, tensor, isResult);
    return new NativeBuffer(id, shape, numBytes, isResult);
  }

  /** Returns a copy of a tensor, as the record that {@code TensorValue} reads. */
  public synchronized Object[] tensorValue(int subgraph, int tensor) {
    lentTo(subgraph).update(handle.id(), tensor);
    return Native.tensorValue(handle.id(), subgraph, tensor);
  }

  /** Returns the same for one of the main subgraph's outputs, which the kept tensors follow. */
  public synchronized Object[] outputValue(int position) {
    lentTo(0).update(handle.id(), -1);
    return Native.outputValue(handle.id(), position);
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
    this.threads = threads;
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
    lentBuffers.clear();
  }

  /**
   * Closes this engine, and returns another with the same native interpreter, made as new. If that
   * fails, this one is only good for closing.
   */
  public synchronized Engine renew() {
    if (threads != initialThreads) {
      setThreads(initialThreads);
    }
    startComputing();
    try {
      Engine successor = new Engine(this, Native.renewInterpreter(handle.id()));
      close();
      return successor;
    } catch (RuntimeException e) {
      throw OperatorFailures.withCause(e);
    } finally {
      isComputing = false;
    }
  }

  private LentBuffers lentTo(int subgraph) {
    LentBuffers lent = lentBuffers.get(subgraph);
    if (lent == null) {
      lent = new LentBuffers(subgraph);
      lentBuffers.put(subgraph, lent);
    }
    return lent;
  }

  private int invoke(int subgraph) {
    LentBuffers lent = lentTo(subgraph);
    lent.releaseBefore(handle.id(), scheduled);
    startComputing();
    try {
      int copied =
          Native.run(
              handle.id(),
              subgraph,
              scheduled.memories,
              scheduled.memories[0],
              scheduled.memories[1],
              scheduled.layouts,
              scheduled.firstOutput,
              scheduled.size);
      scheduled.advanceOutputs(copied);
      return copied;
    } catch (RuntimeException e) {
      throw OperatorFailures.withCause(e);
    } finally {
      isComputing = false;
      lent.keep(scheduled);
    }
  }

  private void tellListeners(int subgraph, long start) {
    if (!listeners.isEmpty()) {
      Object[] steps = Native.profile(handle.id(), subgraph);
      for (Settings.RunListener listener : listeners) {
        listener.ran(subgraph, start, steps);
      }
    }
  }

  private void startComputing() {
    checkNotReentered();
    isComputing = true;
  }
}
