package dev.ferrolite.examples;

import dev.ferrolite.InterpreterPool;
import dev.ferrolite.Outputs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.expressions.UserDefinedFunction;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import scala.collection.Seq;
import scala.jdk.javaapi.CollectionConverters;

/**
 * Scores a data set with a model that takes one row of floats. The column {@code features} holds an
 * array of numbers, and the new column {@code scores} gets the model's first output.
 */
public final class SparkScoring {
  private SparkScoring() {}

  /** Takes a model file, a Parquet data set to read, and one to write. */
  public static void main(String[] args) throws IOException {
    if (args.length != 3) {
      System.err.println("Usage: SparkScoring MODEL INPUT OUTPUT");
      System.exit(2);
    }
    byte[] model = Files.readAllBytes(Path.of(args[0]));
    SparkSession spark = SparkSession.builder().appName("Ferrolite scoring").getOrCreate();
    withScores(spark.read().parquet(args[1]), model).write().parquet(args[2]);
  }

  /** Adds the scores. A row without features gets none. */
  public static Dataset<Row> withScores(Dataset<Row> rows, byte[] modelFile) {
    Broadcast<byte[]> model =
        JavaSparkContext.fromSparkContext(rows.sparkSession().sparkContext()).broadcast(modelFile);
    UDF1<Seq<Float>, float[]> scoreRow = row -> row == null ? null : score(model, toArray(row));
    UserDefinedFunction scores =
        functions.udf(scoreRow, DataTypes.createArrayType(DataTypes.FloatType));
    return rows.withColumn("scores", scores.apply(rows.col("features").cast("array<float>")));
  }

  private static float[] score(Broadcast<byte[]> model, float[] features)
      throws InterruptedException, TimeoutException {
    try (InterpreterPool.Lease lease = ExecutorPools.of(model).acquire(1, TimeUnit.MINUTES)) {
      return Outputs.run(lease.interpreter(), new float[][] {features}).get(0).floats();
    }
  }

  private static float[] toArray(Seq<Float> features) {
    float[] values = new float[features.size()];
    int next = 0;
    for (Float feature : CollectionConverters.asJava(features)) {
      values[next++] = Objects.requireNonNull(feature, "A feature is null.");
    }
    return values;
  }
}
