package dev.ferrolite.safety;

import static org.tensorflow.lite.DataType.BOOL;
import static org.tensorflow.lite.DataType.FLOAT32;
import static org.tensorflow.lite.DataType.INT32;
import static org.tensorflow.lite.DataType.STRING;

import dev.ferrolite.testing.GraphBuilder;
import dev.ferrolite.testing.ModelBuilder;
import dev.ferrolite.testing.Op;
import dev.ferrolite.testing.TensorBuilder;

/** Small files that ask for much. */
final class HostileModels {
  private HostileModels() {}

  /** Has outputs of 1 GiB each, which repeat a constant. */
  static ModelBuilder gibibytes(int count) {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    TensorBuilder one = graph.constant("one", FLOAT32, new float[] {1}, 1);
    TensorBuilder times = graph.constant("times", INT32, new int[] {1 << 28}, 1);
    for (int i = 0; i < count; i++) {
      graph.operator(Op.TILE, one, times).to(graph.output("", FLOAT32));
    }
    return graph.model();
  }

  /** Has inputs of 1 GiB each, in which even the empty strings have offsets to write. */
  static ModelBuilder stringInputs(int count) {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    for (int i = 0; i < count; i++) {
      graph.output(graph.input("", STRING, 1 << 28));
    }
    return graph.model();
  }

  /** Joins a constant to itself again and again. */
  static ModelBuilder doublingConstant(int times) {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    TensorBuilder last = graph.constant("one", FLOAT32, new float[] {1}, 1);
    for (int i = 0; i < times; i++) {
      TensorBuilder next = graph.tensor("twice", FLOAT32);
      graph.operator(Op.CONCATENATION, last, last).to(next);
      last = next;
    }
    graph.output(last);
    return graph.model();
  }

  /** Passes a boolean down through this many subgraphs. The last may call the first again. */
  static ModelBuilder nested(int depth, boolean isRecursive) {
    ModelBuilder model = new ModelBuilder();
    for (int level = 0; level < depth; level++) {
      GraphBuilder graph = model.subgraph("level " + level);
      TensorBuilder flag = graph.input("flag", BOOL, 1);
      int callee = (level + 1) % depth;
      if (callee == 0 && !isRecursive) {
        graph.output(flag);
      } else {
        graph.operator(Op.IF, flag, flag).to(graph.output("out", BOOL, 1)).options(callee, callee);
      }
    }
    return model;
  }
}
