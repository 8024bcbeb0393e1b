package dev.ferrolite.examples;

import static com.google.common.truth.Truth.assertThat;
import static org.tensorflow.lite.DataType.FLOAT32;

import dev.ferrolite.testing.GraphBuilder;
import dev.ferrolite.testing.ModelBuilder;
import dev.ferrolite.testing.Op;
import dev.ferrolite.testing.TensorBuilder;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.tensorflow.lite.Interpreter;
import scala.Tuple2;

class SparkScoringTest {
  private static final int ROWS = 500;
  private static final int FEATURES = 16;
  private static final int CLASSES = 3;
  private static final int TASKS = 8;

  private final Random random = new Random(1);

  @TempDir Path folder;

  @Test
  void executorsGiveTheResultsOfOneInterpreter() throws IOException {
    File model = denseLayer().writeTo(folder);
    List<Row> rows = new ArrayList<>();
    for (int id = 0; id < ROWS; id++) {
      rows.add(RowFactory.create(id, randomFloats(FEATURES)));
    }
    rows.add(RowFactory.create(ROWS, null));
    String input = folder.resolve("input").toString();
    String output = folder.resolve("output").toString();

    SparkSession spark = startCluster();
    try (Interpreter interpreter = new Interpreter(model)) {
      spark
          .createDataFrame(rows, StructType.fromDDL("id int, features array<float>"))
          .write()
          .parquet(input);
      SparkScoring.main(new String[] {model.getPath(), input, output});

      List<Row> scored = spark.read().parquet(output).collectAsList();
      assertThat(scored).hasSize(rows.size());
      for (Row row : scored) {
        float[] features = rows.get(row.getInt(0)).getAs(1);
        assertThat(row.isNullAt(2) ? null : row.getList(2))
            .isEqualTo(scores(interpreter, features));
      }
      Map<Long, Integer> pools = poolsByProcess(spark);
      assertThat(pools).doesNotContainKey(ProcessHandle.current().pid());
      assertThat(pools.values()).containsExactly(1, 1);
      assertThat(ExecutorPools.count()).isEqualTo(0);
    } finally {
      spark.stop();
    }
  }

  /** Two executors of two cores each. No task starts before both are there. */
  private SparkSession startCluster() {
    return SparkSession.builder()
        .master("local-cluster[2,2,1024]")
        .config("spark.cores.max", 4)
        .config("spark.executor.cores", 2)
        .config("spark.scheduler.minRegisteredResourcesRatio", 1.0)
        .config("spark.scheduler.maxRegisteredResourcesWaitingTime", "5min")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.master.rest.enabled", false)
        .config("spark.ui.enabled", false)
        .config("spark.log.level", "WARN")
        .config("spark.sql.warehouse.dir", folder.resolve("warehouse").toString())
        .getOrCreate();
  }

  private static Map<Long, Integer> poolsByProcess(SparkSession spark) {
    return JavaSparkContext.fromSparkContext(spark.sparkContext())
        .parallelize(Collections.nCopies(TASKS, 0), TASKS)
        .mapToPair(task -> new Tuple2<>(ProcessHandle.current().pid(), ExecutorPools.count()))
        .collectAsMap();
  }

  private static List<Float> scores(Interpreter interpreter, float[] features) {
    if (features == null) {
      return null;
    }
    float[][] scores = new float[1][CLASSES];
    interpreter.run(new float[][] {features}, scores);
    return List.of(scores[0][0], scores[0][1], scores[0][2]);
  }

  private ModelBuilder denseLayer() {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    TensorBuilder weights =
        graph.constant("weights", FLOAT32, randomFloats(CLASSES * FEATURES), CLASSES, FEATURES);
    graph
        .operator(Op.FULLY_CONNECTED, graph.input("features", FLOAT32, 1, FEATURES), weights)
        .to(graph.output("scores", FLOAT32, 1, CLASSES));
    return graph.model();
  }

  private float[] randomFloats(int count) {
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = random.nextFloat(-1, 1);
    }
    return values;
  }
}
