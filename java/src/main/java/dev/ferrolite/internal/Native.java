package dev.ferrolite.internal;

import java.nio.ByteBuffer;

/**
 * Every native method. Each is documented where it is written, in the file of src/jni that its
 * group names. A {@code long} is a key of the engine's handle table, never an address, and an
 * {@code Object[]} result is read with {@link Fields}.
 */
public final class Native {
  /** Values for a {@code side} parameter. */
  public static final boolean INPUT = true;

  public static final boolean OUTPUT = false;

  private Native() {}

  // library.rs

  static native void startLogging();

  static native String version();

  static native String chooseKernels(String name);

  static native void release(long handle);

  static native long heldBytes();

  static native long processMemoryBytes();

  static native int bigCores();

  static native void reclaimWith(Runnable reclaim);

  // model_file.rs

  static native long openFile(String path, long[] limits);

  static native long openBuffer(ByteBuffer buffer, long[] limits);

  static native Object[] signatures(long file);

  static native Object[] tensor(long file, int subgraph, int tensor);

  public static native int[] boundary(long file, int subgraph, boolean side);

  public static native Object[] metadata(long file);

  static native Object[] bundleParts(String path);

  public static native Object[] problems(long file, String kernels);

  // model.rs

  static native long loadModel(long file, String kernels, Object[] settings);

  // interpreter.rs

  static native long createInterpreter(long model, int threads);

  static native long renewInterpreter(long interpreter);

  static native int[] shape(long interpreter, int subgraph, int tensor);

  static native int numBytes(long interpreter, int subgraph, int tensor);

  static native boolean resizeInput(
      long interpreter, int subgraph, int position, int[] shape, boolean strict);

  static native void allocate(long interpreter, int subgraph);

  static native void write(long interpreter, int subgraph, Object[] memories, int[] layouts);

  static native void read(long interpreter, int subgraph, Object[] memories, int[] layouts);

  static native void writeStrings(long interpreter, int subgraph, int position, byte[] serialized);

  static native int run(
      long interpreter,
      int subgraph,
      Object[] memories,
      Object firstMemory,
      Object secondMemory,
      int[] layouts,
      int firstOutput,
      int end);

  static native long lastRunNanoseconds(long interpreter);

  static native int stepCount(long interpreter);

  static native void resetVariables(long interpreter);

  static native void setThreads(long interpreter, int threads);

  static native void setCancelled(long interpreter, boolean cancelled);

  // buffers.rs

  static native long createBuffer(long interpreter, int subgraph, int tensor, boolean hasContents);

  static native void copyBuffer(
      Object owner, long buffer, Object array, long length, boolean isWriting);

  static native int moveBuffer(long buffer, ByteBuffer memory);

  static native void awaitBuffer(long buffer);

  static native void resizeBound(long interpreter, int subgraph, int tensor, int[] shape);

  static native void runBound(
      long interpreter, int subgraph, long[] pairs, int firstOutput, int count);

  // tensor_value.rs

  static native Object[] tensorValue(long interpreter, int subgraph, int tensor);

  static native Object[] outputValue(long interpreter, int position);

  // profile.rs

  static native void startProfiling(long interpreter);

  static native Object[] profile(long interpreter, int subgraph);

  // pixels.rs

  public static native void convertPixels(
      int[] pixels, int width, int height, int[] layout, float[] levels, ByteBuffer destination);

  // graph.rs

  public static native int subgraphCount(long file);

  public static native String subgraphName(long file, int subgraph);

  public static native int operatorCount(long file, int subgraph);

  public static native int findNode(long file, int subgraph, String name);

  public static native String nodeName(long file, int subgraph, int node);

  public static native String nodeType(long file, int subgraph, int node);

  public static native Object[] args(long file, int subgraph, int node, boolean side);

  public static native Object[] attributes(long file, int subgraph, int node);

  public static native int[] calledSubgraphs(long file, int subgraph, int node);

  public static native int portCount(long file, int subgraph, int node, boolean side);

  public static native String portType(long file, int subgraph, int node, boolean side, int port);

  public static native int portToArg(long file, int subgraph, int node, boolean side, int port);

  public static native int[] inputEdge(long file, int subgraph, int node, int port);

  public static native int outputTensor(long file, int subgraph, int node, int port);

  public static native int[] controlEdges(long file, int subgraph, int node, boolean side);

  public static native boolean hasControlEdges(long file, int subgraph, int node, boolean side);

  public static native int[] producer(long file, int subgraph, int tensor);

  public static native int[] consumers(long file, int subgraph, int tensor);

  public static native boolean hasFanouts(long file, int subgraph, int tensor);

  public static native boolean hasSingleFanout(long file, int subgraph, int tensor);

  public static native boolean isGraphOutput(long file, int subgraph, int tensor);

  public static native Object[] quantization(long file, int subgraph, int tensor);

  public static native byte[] constantData(long file, int subgraph, int tensor);
}
