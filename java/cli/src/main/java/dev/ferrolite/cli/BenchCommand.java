package dev.ferrolite.cli;

import com.google.gson.GsonBuilder;
import dev.ferrolite.internal.Engine;
import java.io.PrintWriter;
import java.util.OptionalLong;
import java.util.stream.LongStream;
import org.tensorflow.lite.Interpreter;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code ferrolite bench}. */
@Command(
    name = "bench",
    description = {
      "Measures a model's load time, run time and memory.",
      "An input without a file gets made-up values."
    })
final class BenchCommand implements Runnable {
  /** Bounds the memory for the times, which a tiny model would otherwise fill. */
  private static final int MAX_RUNS = 10_000_000;

  /** The runs that are not timed take this share of the time or the number of those that are. */
  private static final double WARM_UP = 0.2;

  /** What is printed. The memory is null where the system does not tell. */
  private record Report(
      String kernels,
      int threads,
      double loadMs,
      double firstRunMs,
      int runs,
      Latencies runMs,
      Long memoryBytes) {}

  @Spec private CommandSpec spec;
  @Mixin private RunOptions options;

  @Option(names = "--seconds", paramLabel = "X", description = "How long to run. Default: 5.")
  private Double seconds;

  @Option(names = "--runs", paramLabel = "N", description = "How often to run, in place of that.")
  private Integer runs;

  @Option(names = "--json", description = "Prints JSON.")
  private boolean json;

  @Override
  public void run() {
    if (seconds != null && (runs != null || !(seconds > 0))) {
      throw Failure.usage("--seconds must be above 0, and does not go with --runs");
    }
    if (runs != null && (runs < 1 || runs > MAX_RUNS)) {
      throw Failure.usage("--runs must be from 1 to " + MAX_RUNS);
    }
    Report report = measure(options.check());
    PrintWriter out = spec.commandLine().getOut();
    if (json) {
      out.println(new GsonBuilder().setPrettyPrinting().create().toJson(report));
    } else {
      print(report, out);
    }
  }

  private Report measure(Interpreter.Options settings) {
    ResidentMemory.bytes(); // The first reading loads classes, which the second must not count.
    OptionalLong before = ResidentMemory.bytes();
    long start = System.nanoTime();
    try (Interpreter interpreter = new Interpreter(options.model, settings)) {
      double load = Latencies.milliseconds(System.nanoTime() - start);
      Invocation invocation = new Invocation(interpreter, options);
      invocation.inventMissingInputs();
      double firstRun = Latencies.milliseconds(time(invocation));
      OptionalLong after = ResidentMemory.bytes();
      Long memory = after.isPresent() ? after.getAsLong() - before.orElseThrow() : null;
      long[] times;
      try (Progress progress = Progress.onTerminal(spec.commandLine().getErr())) {
        progress.show(0, 0);
        repeat(invocation, WARM_UP, Progress.hidden());
        times = repeat(invocation, 1, progress);
      }
      return new Report(
          Engine.kernels(),
          options.threads,
          load,
          firstRun,
          times.length,
          Latencies.of(times),
          memory);
    }
  }

  /** Makes a share of the runs asked for, and at least one. Returns their times, sorted. */
  private long[] repeat(Invocation invocation, double share, Progress progress) {
    LongStream.Builder times = LongStream.builder();
    double nanoseconds = 1e9 * (seconds == null ? 5 : seconds);
    long start = System.nanoTime();
    double done = 0;
    for (int count = 1; done < share && count <= MAX_RUNS; count++) {
      times.add(time(invocation));
      done = runs != null ? (double) count / runs : (System.nanoTime() - start) / nanoseconds;
      progress.show(done, count);
    }
    return times.build().sorted().toArray();
  }

  private static long time(Invocation invocation) {
    long start = System.nanoTime();
    invocation.run();
    return System.nanoTime() - start;
  }

  private static void print(Report report, PrintWriter out) {
    Latencies times = report.runMs;
    out.println(Text.format("Kernels    %s on %d thread(s)", report.kernels, report.threads));
    out.println(Text.format("Load       %.3f ms", report.loadMs));
    out.println(Text.format("First run  %.3f ms", report.firstRunMs));
    out.println(Text.format("Runs       %d, mean %.4f ms", report.runs, times.mean()));
    out.println(
        Text.format(
            "Run time   min %.4f  p50 %.4f  p90 %.4f  p99 %.4f  max %.4f ms",
            times.min(), times.p50(), times.p90(), times.p99(), times.max()));
    if (report.memoryBytes != null) {
      out.println(Text.format("Memory     %.1f MB more resident", report.memoryBytes / 1e6));
    }
  }
}
