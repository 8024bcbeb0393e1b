package dev.ferrolite.benchmarks;

import dev.ferrolite.ArgbConverter;
import dev.ferrolite.testing.GraphBuilder;
import dev.ferrolite.testing.ModelBuilder;
import java.nio.ByteBuffer;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Interpreter;

/** Turning a camera frame of 640x480 into a normalized RGB input of 224x224. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MILLISECONDS)
@Fork(1)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 5, time = 1)
public class ArgbBenchmark {
  private static final int WIDTH = 640;
  private static final int HEIGHT = 480;

  @Param({"FLOAT32", "INT8"})
  public DataType type;

  private final int[] frame = new Random(1).ints(WIDTH * HEIGHT).toArray();
  private ArgbConverter converter;
  private ByteBuffer input;

  @Setup
  public void prepare() {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    graph.output(graph.input("picture", type, 1, 224, 224, 3).quantized(1 / 128f, 0));
    try (Interpreter interpreter = new Interpreter(graph.model().build())) {
      float[] half = {127.5f};
      converter = new ArgbConverter(interpreter.getInputTensor(0), half, half);
    }
    input = converter.newBuffer();
  }

  @Benchmark
  public ByteBuffer convert() {
    return converter.convert(frame, WIDTH, HEIGHT, input);
  }
}
