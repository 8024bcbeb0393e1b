package dev.ferrolite;

import dev.ferrolite.internal.Fields;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** What a {@link Profiler} saw of one step: a node of the model, or several that run as one. */
public final class StepProfile {
  private final int subgraph;
  private final int node;
  private final String type;
  private final int[] memberNodes;
  private final List<String> memberTypes;
  private final String kernel;
  private final String outputName;
  private final int[] outputShape;
  private final long multiplyAdds;
  private final long nanoseconds;

  StepProfile(int subgraph, Fields fields) {
    this.subgraph = subgraph;
    node = fields.next(Integer.class);
    type = fields.next(String.class);
    memberNodes = fields.next(int[].class);
    memberTypes = Collections.unmodifiableList(Arrays.asList(fields.nextStrings()));
    kernel = fields.next(String.class);
    outputName = fields.next(String.class);
    outputShape = fields.next(int[].class);
    multiplyAdds = fields.next(Long.class);
    nanoseconds = fields.next(Long.class);
  }

  /** Returns the subgraph that was run: 0, unless a signature names another. */
  public int subgraph() {
    return subgraph;
  }

  /** Returns the node's position in the file; of fused nodes, the main one's. */
  public int node() {
    return node;
  }

  /** Returns the operator, such as {@code CONV_2D}, or the name of a fusion. */
  public String type() {
    return type;
  }

  /** Returns the position in the file of each node that the step computes. */
  public int[] memberNodes() {
    return memberNodes.clone();
  }

  /** Returns the operator of each of {@link #memberNodes}. */
  public List<String> memberTypes() {
    return memberTypes;
  }

  /** Returns the code that ran. {@code reference} is the plain kind, which is not tuned. */
  public String kernel() {
    return kernel;
  }

  /** Returns the name of its first output, or an empty one. */
  public String outputName() {
    return outputName;
  }

  /** Returns the shape of its first output. */
  public int[] outputShape() {
    return outputShape.clone();
  }

  /** Returns its multiply-adds, counted as a direct method does them, or 0 if it is no layer. */
  public long multiplyAdds() {
    return multiplyAdds;
  }

  /** Returns its median time. That of a WHILE or IF includes the subgraphs that it calls. */
  public long nanoseconds() {
    return nanoseconds;
  }

  @Override
  public String toString() {
    return "node " + node + " (" + type + ") on " + kernel + ": " + nanoseconds + " ns";
  }

  /** Returns a value that is equal for the same work in different runs. */
  Object work() {
    return Arrays.asList(subgraph, node, type, kernel, outputName, Arrays.toString(outputShape));
  }
}
