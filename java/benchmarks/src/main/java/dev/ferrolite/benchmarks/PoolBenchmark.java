package dev.ferrolite.benchmarks;

import dev.ferrolite.InterpreterPool;
import dev.ferrolite.InterpreterPool.Lease;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/**
 * Prints the resident memory that each further interpreter of a pool adds, and the throughput of
 * two callers against one. It takes a model of one input, and needs Linux.
 *
 * <p>It is no JMH benchmark, because a machine's speed drifts: the ratio holds steady only if the
 * two cases alternate.
 */
public final class PoolBenchmark {
  private static final int FURTHER_INTERPRETERS = 8;
  private static final int ROUNDS = 9;
  private static final long ROUND_NANOSECONDS = TimeUnit.SECONDS.toNanos(1);

  private final File model;

  /** Runs only read it, so callers share it. */
  private ByteBuffer input;

  private PoolBenchmark(File model) {
    this.model = model;
  }

  public static void main(String[] args) throws Exception {
    PoolBenchmark benchmark = new PoolBenchmark(new File(args[0]));
    benchmark.measureMemory();
    benchmark.measureThroughput();
  }

  /** All the pools stay open, so that none gets memory that another freed. */
  private void measureMemory() throws Exception {
    List<InterpreterPool> pools = new ArrayList<>();
    addPool(1, pools); // This one also pays for the library, the classes and the input.
    double alone = addPool(1, pools);
    double each = (addPool(1 + FURTHER_INTERPRETERS, pools) - alone) / FURTHER_INTERPRETERS;
    print("A pool of one: %.1f MB resident. Each further interpreter: %.2f MB.", alone, each);
    pools.forEach(InterpreterPool::close);
  }

  /** Returns the megabytes that a pool takes once each of its interpreters has run. */
  private double addPool(int size, List<InterpreterPool> pools) throws Exception {
    double before = residentMegabytes();
    InterpreterPool pool = new InterpreterPool(model, size, null);
    pools.add(pool);
    List<Lease> leases = new ArrayList<>();
    while (leases.size() < size) {
      Lease lease = pool.acquire(0, TimeUnit.SECONDS);
      leases.add(lease);
      if (input == null) {
        input = RandomInput.of(lease.interpreter().getInputTensor(0));
      }
      lease.interpreter().run(input, null);
    }
    leases.forEach(Lease::close);
    return residentMegabytes() - before;
  }

  private void measureThroughput() throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(2);
    List<Double> ratios = new ArrayList<>();
    try (InterpreterPool pool = new InterpreterPool(model, 2, null)) {
      runsPerSecond(pool, 2, threads);
      for (int round = 0; round < ROUNDS; round++) {
        double one = runsPerSecond(pool, 1, threads);
        double two = runsPerSecond(pool, 2, threads);
        ratios.add(two / one);
        print("One caller: %.1f runs/s. Two: %.1f runs/s.", one, two);
      }
    } finally {
      threads.shutdown();
    }
    Collections.sort(ratios);
    print("Two callers against one, median of %d rounds: %.2fx.", ROUNDS, ratios.get(ROUNDS / 2));
  }

  private double runsPerSecond(InterpreterPool pool, int callers, ExecutorService threads)
      throws Exception {
    Callable<Double> caller =
        () -> {
          long start = System.nanoTime();
          int runs = 0;
          for (; System.nanoTime() - start < ROUND_NANOSECONDS; runs++) {
            try (Lease lease = pool.acquire(1, TimeUnit.MINUTES)) {
              lease.interpreter().run(input, null);
            }
          }
          return runs * 1e9 / (System.nanoTime() - start);
        };
    double total = 0;
    for (Future<Double> rate : threads.invokeAll(Collections.nCopies(callers, caller))) {
      total += rate.get();
    }
    return total;
  }

  private static double residentMegabytes() throws Exception {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.replaceAll("(?s).*VmRSS:\\s*(\\d+) kB.*", "$1")) * 1024 / 1e6;
  }

  private static void print(String format, Object... arguments) {
    System.out.println(String.format(Locale.ROOT, format, arguments));
  }
}
