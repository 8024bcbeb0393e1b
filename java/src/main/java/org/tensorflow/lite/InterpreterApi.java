package org.tensorflow.lite;

import java.io.File;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.tensorflow.lite.acceleration.ValidatedAccelerationConfig;

/**
 * Runs a {@code .tflite} model.
 *
 * <pre>{@code
 * try (InterpreterApi interpreter = InterpreterApi.create(new File("model.tflite"), null)) {
 *   float[][] scores = new float[1][1001];
 *   interpreter.run(picture, scores);
 * }
 * }</pre>
 *
 * <p>Any thread may call an interpreter; its calls take turns. Separate interpreters run in
 * parallel. After an exception the interpreter is still usable. After {@link #close}, every other
 * method throws {@link IllegalStateException}.
 */
public interface InterpreterApi extends AutoCloseable {
  /** Settings for a new interpreter. Changing them later does not affect it. */
  class Options {
    /** Which runtime {@link InterpreterApi#create} may use. */
    public enum TfLiteRuntime {
      /** The one inside the application, which is Ferrolite. */
      FROM_APPLICATION_ONLY,
      /** The one in Google Play services, for which the app needs Google's client library. */
      FROM_SYSTEM_ONLY,
      /** Either one. Ferrolite is always chosen. */
      PREFER_SYSTEM_OVER_APPLICATION
    }

    private final List<Delegate> delegates = new ArrayList<>();
    private final List<DelegateFactory> delegateFactories = new ArrayList<>();
    private int numThreads = -1;
    private boolean useXnnpack = true;
    private boolean useNnapi;
    private boolean cancellable;
    private TfLiteRuntime runtime = TfLiteRuntime.FROM_APPLICATION_ONLY;
    private ValidatedAccelerationConfig accelerationConfig;

    /** Starts from the defaults. */
    public Options() {}

    /** Starts from a copy of {@code other}. */
    public Options(Options other) {
      delegates.addAll(other.delegates);
      delegateFactories.addAll(other.delegateFactories);
      numThreads = other.numThreads;
      useXnnpack = other.useXnnpack;
      useNnapi = other.useNnapi;
      cancellable = other.cancellable;
      runtime = other.runtime;
      accelerationConfig = other.accelerationConfig;
    }

    /**
     * Sets how many threads a run may use, the calling one included. Zero means one. So does the
     * default of -1, but with a GPU or NNAPI delegate that means a thread for each big core.
     * Results do not depend on it.
     */
    public Options setNumThreads(int numThreads) {
      this.numThreads = numThreads;
      return this;
    }

    /** Returns what {@link #setNumThreads} was given, or -1. */
    public int getNumThreads() {
      return numThreads;
    }

    /** Has no effect: Ferrolite always uses its own tuned kernels. */
    public Options setUseXNNPACK(boolean useXnnpack) {
      this.useXnnpack = useXnnpack;
      return this;
    }

    /** Returns what {@link #setUseXNNPACK} was given, or true. */
    public boolean getUseXNNPACK() {
      return useXnnpack;
    }

    /** Asks for Android's NNAPI. Ferrolite logs a warning and uses the CPU. */
    public Options setUseNNAPI(boolean useNnapi) {
      this.useNnapi = useNnapi;
      return this;
    }

    /** Returns what {@link #setUseNNAPI} was given, or false. */
    public boolean getUseNNAPI() {
      return useNnapi;
    }

    /** Permits {@link Interpreter#setCancelled}. */
    public Options setCancellable(boolean cancellable) {
      this.cancellable = cancellable;
      return this;
    }

    /** Returns what {@link #setCancellable} was given, or false. */
    public boolean isCancellable() {
      return cancellable;
    }

    /** Adds a delegate. The application stays its owner, and closes it. */
    public Options addDelegate(Delegate delegate) {
      delegates.add(delegate);
      return this;
    }

    /** Returns an unmodifiable view of the added delegates. */
    public List<Delegate> getDelegates() {
      return Collections.unmodifiableList(delegates);
    }

    /** Adds a factory. Each interpreter calls it once, and closes the delegate that it made. */
    public Options addDelegateFactory(DelegateFactory factory) {
      delegateFactories.add(factory);
      return this;
    }

    /** Returns an unmodifiable view of the added factories. */
    public List<DelegateFactory> getDelegateFactories() {
      return Collections.unmodifiableList(delegateFactories);
    }

    /** Sets which runtime may be used. Null means {@link TfLiteRuntime#FROM_APPLICATION_ONLY}. */
    public Options setRuntime(TfLiteRuntime runtime) {
      this.runtime = runtime;
      return this;
    }

    /** Returns what {@link #setRuntime} was given, or {@code FROM_APPLICATION_ONLY}. */
    public TfLiteRuntime getRuntime() {
      return runtime;
    }

    /** Sets a configuration that each new interpreter applies to its own copy of these options. */
    public Options setAccelerationConfig(ValidatedAccelerationConfig config) {
      accelerationConfig = config;
      return this;
    }

    /** Returns what {@link #setAccelerationConfig} was given, or null. */
    public ValidatedAccelerationConfig getAccelerationConfig() {
      return accelerationConfig;
    }
  }

  /**
   * Loads a model file and allocates its tensors.
   *
   * @param options the settings, or null for the defaults
   * @throws IllegalArgumentException if the file is unreadable, is no valid model, or needs a
   *     builtin operator that Ferrolite lacks
   * @throws IllegalStateException if the model needs a custom operator that Ferrolite lacks, its
   *     shapes do not fit together, or the options allow only a system's runtime that is absent
   */
  static InterpreterApi create(File modelFile, Options options) {
    return Runtimes.forOptions(options).create(modelFile, options);
  }

  /**
   * Loads a model from a direct or mapped buffer, as {@link #create(File, Options)} does from a
   * file.
   *
   * <p>The model is the whole buffer, whatever its position and limit. It is not copied, so the
   * buffer must not change until the interpreter is closed. Interpreters may share one.
   *
   * @throws IllegalArgumentException also if the buffer is null or on the heap
   */
  static InterpreterApi create(ByteBuffer byteBuffer, Options options) {
    return Runtimes.forOptions(options).create(byteBuffer, options);
  }

  /**
   * Runs a model on its first input and copies out its first output, by the rules of {@link
   * #runForMultipleInputsOutputs}.
   */
  void run(Object input, Object output);

  /**
   * Copies the inputs in, runs the model and copies the chosen outputs out. Nothing passed here is
   * kept after the call.
   *
   * <p>An input may be a nested array or a boxed scalar, which resizes the tensor to its own shape,
   * or a buffer whose capacity is exactly the tensor's size. A direct buffer of native byte order
   * is the fastest: it is read whole and its position stays. Any other buffer is read from its
   * position to its limit.
   *
   * <p>An output may be a nested array of exactly the tensor's shape, or a buffer with room for it.
   * A buffer is written at its position, which advances, so rewind it before the next run.
   *
   * @param inputs in the model's order; inputs beyond the array's end keep their contents
   * @param outputs destinations by output index; an output that is absent or null can still be read
   *     through {@link #getOutputTensor}
   * @throws IllegalArgumentException if a value does not fit its tensor, an operator fails, or the
   *     run is cancelled
   * @throws IllegalStateException if the model cannot work with the input shapes
   * @throws java.nio.BufferOverflowException if an output buffer has too little remaining
   */
  void runForMultipleInputsOutputs(Object[] inputs, Map<Integer, Object> outputs);

  /**
   * Runs one of the model's signatures, by the rules of {@link #runForMultipleInputsOutputs} with
   * names in place of indices. An input that is left out keeps its contents.
   *
   * @param signatureKey one of {@link #getSignatureKeys}, or null if there is only one
   * @throws IllegalArgumentException also if the key or a name is unknown
   * @throws IllegalStateException also if an operator fails in a signature that is not the model's
   *     main subgraph
   */
  void runSignature(Map<String, Object> inputs, Map<String, Object> outputs, String signatureKey);

  /** Runs the model's only signature; see {@link #runSignature(Map, Map, String)}. */
  void runSignature(Map<String, Object> inputs, Map<String, Object> outputs);

  /**
   * Applies pending resizes, so that output shapes are known before a run. This discards tensor
   * contents and resets variable tensors. With no resize pending it does nothing.
   *
   * @throws IllegalStateException if the model cannot work with the input shapes
   */
  void allocateTensors();

  /**
   * Gives an input any new shape. Outputs follow at {@link #allocateTensors} or the next run.
   *
   * @throws IllegalArgumentException if there is no such input, a dimension is negative, or the
   *     tensor would be too large for a Java buffer
   */
  void resizeInput(int index, int[] shape);

  /**
   * Does what {@link #resizeInput(int, int[])} does.
   *
   * @param strict whether to refuse any change but to dimensions that are -1 in {@link
   *     Tensor#shapeSignature}
   */
  void resizeInput(int index, int[] shape, boolean strict);

  /** Returns how many inputs the model has. */
  int getInputTensorCount();

  /** Returns how many outputs the model has. */
  int getOutputTensorCount();

  /**
   * Returns the index of the input whose {@link Tensor#name} this is.
   *
   * @throws IllegalArgumentException if there is none
   */
  int getInputIndex(String name);

  /**
   * Returns the index of the output whose {@link Tensor#name} this is.
   *
   * @throws IllegalArgumentException if there is none
   */
  int getOutputIndex(String name);

  /**
   * Returns an input; the same object every time.
   *
   * @throws IllegalArgumentException if the index is out of range
   */
  Tensor getInputTensor(int index);

  /**
   * Returns an output; the same object every time.
   *
   * @throws IllegalArgumentException if the index is out of range
   */
  Tensor getOutputTensor(int index);

  /**
   * Returns an input of a signature. A null key means the only signature.
   *
   * @throws IllegalArgumentException if the key or the name is unknown
   */
  Tensor getInputTensorFromSignature(String name, String signatureKey);

  /**
   * Returns an output of a signature. A null key means the only signature.
   *
   * @throws IllegalArgumentException if the key or the name is unknown
   */
  Tensor getOutputTensorFromSignature(String name, String signatureKey);

  /** Returns the keys of the model's signatures in file order. There may be none. */
  String[] getSignatureKeys();

  /**
   * Returns the sorted input names of a signature. A null key means the only signature.
   *
   * @throws IllegalArgumentException if the key is unknown
   */
  String[] getSignatureInputs(String signatureKey);

  /**
   * Returns the sorted output names of a signature. A null key means the only signature.
   *
   * @throws IllegalArgumentException if the key is unknown
   */
  String[] getSignatureOutputs(String signatureKey);

  /**
   * Returns how long the operators of the last run took, without the copies. It is null before the
   * first run and after one that threw. A batch of images may be copied from a direct buffer in
   * parts between its operators, and those copies count.
   */
  Long getLastNativeInferenceDurationNanoseconds();

  /**
   * Frees the interpreter's memory and threads, after waiting for a run in progress. It may be
   * called again. An interpreter that is never closed is freed some time after it is unreachable.
   */
  @Override
  void close();
}
