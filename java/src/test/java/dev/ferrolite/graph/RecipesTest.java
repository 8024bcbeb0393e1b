package dev.ferrolite.graph;

import static com.google.common.truth.Truth.assertThat;
import static dev.ferrolite.testing.Checks.assertPageShows;
import static org.tensorflow.lite.DataType.FLOAT32;

import dev.ferrolite.testing.GraphBuilder;
import dev.ferrolite.testing.ModelBuilder;
import dev.ferrolite.testing.Models;
import dev.ferrolite.testing.Op;
import dev.ferrolite.testing.TensorBuilder;
import java.io.File;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The recipes of docs/graph.md. */
class RecipesTest {
  private static final Path PAGE = Path.of("docs/graph.md");
  private static final Path SOURCE =
      Path.of("java/src/test/java/dev/ferrolite/graph/RecipesTest.java");

  @AutoClose private final Graph graph = Graph.load(Models.chain(3).build());

  static Map<String, Integer> countOperators(File model) {
    Map<String, Integer> counts = new TreeMap<>();
    try (Graph main = Graph.load(model)) {
      for (Graph subgraph : main.subgraphs()) {
        for (Operation operation : subgraph.operations()) {
          counts.merge(operation.type(), 1, Integer::sum);
        }
      }
    }
    return counts;
  }

  static Set<Operation> ancestors(Operation start) {
    Set<Operation> found = new HashSet<>();
    Deque<Operation> pending = new ArrayDeque<>(Collections.singleton(start));
    while (!pending.isEmpty()) {
      Operation operation = pending.pop();
      for (int port = 0; port < operation.numInputs(); port++) {
        boolean isOmitted = operation.inputType(port) == null;
        if (!isOmitted && found.add(operation.inputNode(port))) {
          pending.push(operation.inputNode(port));
        }
      }
    }
    return found;
  }

  static boolean couldMergeIntoItsReader(Operation operation) {
    Output result = operation.output(0);
    return result.hasFanouts()
        && result.hasSingleFanout()
        && !result.isGraphOutput()
        && !operation.hasControlFaninOrFanout();
  }

  static float[] floatWeights(Operation layer) {
    FloatBuffer stored = layer.input(1).producer().constantData().asFloatBuffer();
    float[] weights = new float[stored.remaining()];
    stored.get(weights);
    return weights;
  }

  @Test
  void thePageShowsThisCode() throws IOException {
    assertPageShows(PAGE, SOURCE);
  }

  @Test
  void countsOperators(@TempDir Path folder) {
    assertThat(countOperators(Models.withLookup(Models.chain(3)).writeTo(folder)))
        .containsExactly("ADD", 3, "GATHER", 1);
  }

  @Test
  void findsAncestors() {
    assertThat(ancestors(graph.operation("node1")).stream().map(Operation::name))
        .containsExactly("node0", "input");
  }

  @Test
  void findsWhatCouldBeMerged() {
    assertThat(couldMergeIntoItsReader(graph.operation("node0"))).isFalse();
    try (Graph identity = Graph.load(Models.identity(FLOAT32, 2).build())) {
      assertThat(couldMergeIntoItsReader(identity.operation("dimensions"))).isTrue();
    }
  }

  @Test
  void readsWeights() {
    GraphBuilder builder = new ModelBuilder().subgraph("main");
    TensorBuilder weights = builder.constant("weights", FLOAT32, new float[] {1, 2}, 1, 2);
    builder
        .operator(Op.FULLY_CONNECTED, builder.input("x", FLOAT32, 1, 2), weights)
        .to(builder.output("y", FLOAT32, 1, 1));
    try (Graph dense = Graph.load(builder.model().build())) {
      assertThat(floatWeights(dense.operation("y"))).isEqualTo(new float[] {1, 2});
    }
  }
}
