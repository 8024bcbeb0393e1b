package org.tensorflow.lite;

import dev.ferrolite.internal.Engine;
import dev.ferrolite.internal.ModelFile;
import dev.ferrolite.internal.Settings;
import dev.ferrolite.internal.SignatureInfo;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The state of an open interpreter. The engine is its lock, which its tensors share.
 *
 * <p>LiteRT's own tests use this class, so it has their name and the members that they call.
 */
final class NativeInterpreterWrapper implements AutoCloseable {
  final Engine engine;
  private final boolean cancellable;
  private final int initialThreads;
  private int requestedThreads;
  private final EntryPoints entries;
  private final Delegates delegates;
  private final Run run;
  private final Subgraph main;
  private final Map<Integer, Subgraph> subgraphs = new HashMap<>();
  private final Map<String, Signature> signatures = new LinkedHashMap<>();

  private boolean lastRunSucceeded;

  NativeInterpreterWrapper(String modelPath) {
    this(modelPath, null);
  }

  NativeInterpreterWrapper(String modelPath, InterpreterApi.Options options) {
    this(ModelFile.open(modelPath, delegatesOf(options)), options, true);
  }

  NativeInterpreterWrapper(ByteBuffer model, InterpreterApi.Options options) {
    this(ModelFile.wrap(model, delegatesOf(options)), options, true);
  }

  /** Closes {@code file} if it owns it; the engine keeps what it needs of it. */
  NativeInterpreterWrapper(ModelFile file, InterpreterApi.Options requested, boolean ownsFile) {
    boolean constructed = false;
    Engine started = null;
    delegates = new Delegates();
    try {
      InterpreterApi.Options options = effectiveOptions(requested);
      cancellable = options.isCancellable();
      Settings settings = delegates.addAll(options);
      initialThreads = options.getNumThreads();
      requestedThreads = initialThreads;
      started = new Engine(file, settings, delegates.threadsFor(requestedThreads));
      engine = started;
      entries = new EntryPoints(file);
      run = new Run(engine);
      main = subgraph(Subgraph.MAIN);
      addSignatures();
      constructed = true;
    } finally {
      if (ownsFile) {
        file.close();
      }
      if (!constructed) {
        if (started != null) {
          started.close();
        }
        delegates.close();
      }
    }
  }

  private NativeInterpreterWrapper(NativeInterpreterWrapper previous, Engine renewed) {
    engine = renewed;
    cancellable = previous.cancellable;
    initialThreads = previous.initialThreads;
    requestedThreads = initialThreads;
    entries = previous.entries;
    run = new Run(engine);
    main = subgraph(Subgraph.MAIN);
    addSignatures();
    delegates = previous.delegates.handOver();
  }

  /**
   * Returns what is like a newly loaded interpreter, but has this one's native memory and
   * delegates. Whether or not it succeeds, this one is then only good for closing.
   */
  NativeInterpreterWrapper renew() {
    synchronized (engine) {
      closeTensors();
      return new NativeInterpreterWrapper(this, engine.renew());
    }
  }

  /** As {@link #runIndexed}, but with the error that LiteRT's class gives once it is closed. */
  void run(Object[] inputs, Map<Integer, Object> outputs) {
    synchronized (engine) {
      if (engine.isClosed()) {
        throw new IllegalArgumentException(
            "Internal error: Found invalid handle. Invalid handle to Interpreter.");
      }
      runIndexed(inputs, outputs);
    }
  }

  void runSingle(Object input, Object output) {
    synchronized (engine) {
      startRun();
      try {
        addIndexedInput(0, input);
        run.addOutput(main.outputs, 0, output);
        finishRun(main);
      } finally {
        run.clear();
      }
    }
  }

  void runIndexed(Object[] inputs, Map<Integer, Object> outputs) {
    synchronized (engine) {
      startRun();
      checkArguments(inputs != null && inputs.length > 0, outputs);
      try {
        for (int i = 0; i < inputs.length; i++) {
          addIndexedInput(i, inputs[i]);
        }
        run.addOutputs(main.outputs, outputs);
        finishRun(main);
      } finally {
        run.clear();
      }
    }
  }

  void runSignature(Map<String, Object> inputs, Map<String, Object> outputs, String key) {
    synchronized (engine) {
      startRun();
      String resolvedKey = resolveKey(key);
      checkArguments(inputs != null && !inputs.isEmpty(), outputs);
      Signature signature = signature(resolvedKey);
      try {
        for (Map.Entry<String, Object> input : inputs.entrySet()) {
          addNamedInput(signature, input.getKey(), input.getValue());
        }
        run.addOutputs(signature.outputs, outputs);
        finishRun(signature.subgraph);
      } finally {
        run.clear();
      }
    }
  }

  void allocateTensors() {
    synchronized (engine) {
      engine.checkOpen();
      main.allocate();
    }
  }

  void resizeInput(int index, int[] shape) {
    resizeInput(index, shape, false);
  }

  void resizeInput(int index, int[] shape, boolean strict) {
    synchronized (engine) {
      main.resizeInput(index, shape, strict);
    }
  }

  TensorList inputs() {
    return main.inputs;
  }

  TensorList outputs() {
    return main.outputs;
  }

  TensorImpl getInputTensor(int index) {
    return main.inputs.at(index).fetched();
  }

  TensorImpl getOutputTensor(int index) {
    return main.outputs.at(index).fetched();
  }

  int getOutputQuantizationZeroPoint(int index) {
    return getOutputTensor(index).quantizationParams().getZeroPoint();
  }

  float getOutputQuantizationScale(int index) {
    return getOutputTensor(index).quantizationParams().getScale();
  }

  String[] getSignatureKeys() {
    return signatures.keySet().toArray(new String[0]);
  }

  /** Returns the signature with this key, or the only one if the key is null. */
  Signature signature(String key) {
    Signature signature = signatures.get(resolveKey(key));
    if (signature == null) {
      throw Messages.illegalArgument(
          "Input error: Signature %s not found. The model has %s.", key, signatures.keySet());
    }
    return signature;
  }

  Long getLastNativeInferenceDurationNanoseconds() {
    synchronized (engine) {
      return lastRunSucceeded ? Long.valueOf(engine.lastRunNanoseconds()) : null;
    }
  }

  int getExecutionPlanLength() {
    return engine.stepCount();
  }

  void resetVariableTensors() {
    engine.resetVariables();
  }

  void setNumThreads(int numThreads) {
    synchronized (engine) {
      engine.setThreads(delegates.threadsFor(numThreads));
      requestedThreads = numThreads;
    }
  }

  void setUseNnapi(boolean useNnapi) {
    synchronized (engine) {
      if (useNnapi) {
        delegates.addNnapi();
        setNumThreads(requestedThreads);
      }
    }
  }

  void addDelegate(Delegate delegate) {
    synchronized (engine) {
      delegates.add(delegate);
      setNumThreads(requestedThreads);
    }
  }

  /** Takes no lock, since the run to be cancelled holds it. */
  void setCancelled(boolean cancelled) {
    if (!cancellable) {
      throw new IllegalStateException(
          "Cannot cancel the inference. Have you called InterpreterApi.Options.setCancellable?");
    }
    engine.setCancelled(cancelled);
  }

  @Override
  public void close() {
    synchronized (engine) {
      closeTensors();
      engine.close();
      delegates.close();
    }
  }

  private void closeTensors() {
    for (Subgraph subgraph : subgraphs.values()) {
      subgraph.close();
    }
  }

  private static InterpreterApi.Options effectiveOptions(InterpreterApi.Options requested) {
    InterpreterApi.Options options =
        requested == null ? new Interpreter.Options() : new Interpreter.Options(requested);
    if (options.getAccelerationConfig() != null) {
      options.getAccelerationConfig().apply(options);
    }
    return options;
  }

  private void addSignatures() {
    for (SignatureInfo info : entries.signatures) {
      signatures.put(info.key, new Signature(info, subgraph(info.subgraph)));
    }
  }

  private Subgraph subgraph(int index) {
    if (!subgraphs.containsKey(index)) {
      subgraphs.put(index, new Subgraph(engine, entries, index));
    }
    return subgraphs.get(index);
  }

  private String resolveKey(String key) {
    if (key != null) {
      return key;
    }
    if (signatures.size() != 1) {
      throw Messages.illegalArgument(
          "Input error: SignatureDef signatureKey should not be null. null is only allowed if the"
              + " model has a single Signature. Available Signatures: %s",
          signatures.keySet());
    }
    return signatures.keySet().iterator().next();
  }

  private void startRun() {
    engine.checkOpen();
    engine.checkNotReentered();
    lastRunSucceeded = false;
    run.start();
  }

  private static void checkArguments(boolean hasInputs, Map<?, Object> outputs) {
    if (!hasInputs) {
      throw new IllegalArgumentException("Input error: Inputs should not be null or empty.");
    }
    if (outputs == null) {
      throw new IllegalArgumentException("Input error: Outputs should not be null.");
    }
  }

  private void addIndexedInput(int index, Object source) {
    int[] newShape = run.addInput(main.inputs.at(index), source);
    if (newShape != null) {
      main.resizeInput(index, newShape, false);
    }
  }

  private void addNamedInput(Signature signature, String name, Object source) {
    TensorImpl tensor = signature.inputs.get(name);
    int[] newShape = run.addInput(tensor, source);
    if (newShape == null) {
      return;
    }
    try {
      signature.subgraph.resizeInput(tensor.memory().position(), newShape, false);
    } catch (IllegalArgumentException e) {
      throw Messages.illegalArgument(
          "Tensor passed for input '%s' of signature '%s' has different shape than expected. %s",
          name, signature.key, e.getMessage());
    }
  }

  private void finishRun(Subgraph subgraph) {
    run.execute(subgraph);
    lastRunSucceeded = true;
  }

  private static List<Delegate> delegatesOf(InterpreterApi.Options options) {
    return options == null ? Collections.emptyList() : options.getDelegates();
  }
}
