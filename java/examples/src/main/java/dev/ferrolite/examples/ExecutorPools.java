package dev.ferrolite.examples;

import dev.ferrolite.InterpreterPool;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkEnv;
import org.apache.spark.broadcast.Broadcast;

/**
 * A pool for each model in this JVM. Spark copies a function for each task, so only a static field
 * can hold what an executor's tasks share. The pools last as long as the executor.
 */
final class ExecutorPools {
  private static final Map<Long, InterpreterPool> BY_BROADCAST = new ConcurrentHashMap<>();

  private ExecutorPools() {}

  static InterpreterPool of(Broadcast<byte[]> model) {
    return BY_BROADCAST.computeIfAbsent(model.id(), id -> load(model.value()));
  }

  static int count() {
    return BY_BROADCAST.size();
  }

  /** An executor runs a task on each of its cores, so each core gets an interpreter. */
  private static InterpreterPool load(byte[] model) {
    int allCores = Runtime.getRuntime().availableProcessors();
    int cores = SparkEnv.get().conf().getInt("spark.executor.cores", allCores);
    return new InterpreterPool(ByteBuffer.allocateDirect(model.length).put(model), cores, null);
  }
}
