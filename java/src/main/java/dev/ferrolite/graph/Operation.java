package dev.ferrolite.graph;

import dev.ferrolite.internal.Attributes;
import dev.ferrolite.internal.Fields;
import dev.ferrolite.internal.Native;
import java.util.List;
import java.util.Map;
import org.tensorflow.lite.DataType;

/**
 * A node of a {@link Graph}: an operator, or the source of a tensor that no operator computes.
 *
 * <p>A port is a position in its input or output list. An optional input that is omitted keeps its
 * port but has no edge. A port out of range is an {@link IllegalArgumentException}, except where a
 * method says otherwise.
 */
public final class Operation {
  /** A call to {@link Native} about one node. */
  private interface Query<T> {
    T ask(long file, int subgraph, int node);
  }

  /** A call to {@link Native} about a node's inputs or its outputs. */
  private interface SideQuery<T> {
    T ask(long file, int subgraph, int node, boolean side);
  }

  final Graph graph;
  private final int node;

  Operation(Graph graph, int node) {
    this.graph = graph;
    this.node = node;
  }

  /** Returns a name that is unique in the graph: that of its first output where possible. */
  public String name() {
    return query(Native::nodeName);
  }

  /** Returns {@code CONV_2D}, a custom operator's name, {@code INPUT}, {@code CONST} and so on. */
  public String type() {
    return query(Native::nodeType);
  }

  /** Returns the operator's signature. */
  public OpDef opDef() {
    return new OpDef(type(), args(Native.INPUT), args(Native.OUTPUT));
  }

  /**
   * Returns the options by their names in the file format, defaults included, and the length of
   * each list arg under its {@linkplain ArgDef#numberAttribute number attribute}.
   *
   * <p>A value is a Boolean, Long, Float, String (also for an enum), List of Long or Float, or a
   * read-only ByteBuffer.
   */
  public Map<String, Object> attributes() {
    return Attributes.read(query(Native::attributes));
  }

  /** Returns the subgraphs that it calls, such as a WHILE's condition and body, in that order. */
  public List<Graph> calledSubgraphs() {
    int[] called = query(Native::calledSubgraphs);
    return Lists.generate(called.length, i -> new Graph(graph.file, called[i]));
  }

  /** Returns the number of input ports, counting omitted inputs but not control edges. */
  public int numInputs() {
    return query(Native::portCount, Native.INPUT);
  }

  /** Returns the number of output ports, not counting control edges. */
  public int numOutputs() {
    return query(Native::portCount, Native.OUTPUT);
  }

  /** Returns an input port, even an omitted one. */
  public Consumer input(int port) {
    inputType(port); // Checks the port.
    return new Consumer(this, port);
  }

  /** Returns an output port. */
  public Output output(int port) {
    int tensor = query((file, subgraph, id) -> Native.outputTensor(file, subgraph, id, port));
    return new Output(this, port, tensor);
  }

  /**
   * Returns the edge that ends at an input port, in constant time.
   *
   * @throws java.util.NoSuchElementException if that input is omitted
   */
  public Edge inputEdge(int port) {
    int[] source = query((file, subgraph, id) -> Native.inputEdge(file, subgraph, id, port));
    return new Edge(new Operation(graph, source[0]), source[1], this, port);
  }

  /**
   * Returns the node that feeds an input port.
   *
   * @throws java.util.NoSuchElementException if that input is omitted
   */
  public Operation inputNode(int port) {
    return inputEdge(port).src();
  }

  /** Returns the element type at an input port, or null if that input is omitted. */
  public DataType inputType(int port) {
    return portType(Native.INPUT, port);
  }

  /** Returns the element type at an output port. */
  public DataType outputType(int port) {
    return portType(Native.OUTPUT, port);
  }

  /** Returns the type at each input port, with null for an omitted input. */
  public List<DataType> inputTypes() {
    return Lists.generate(numInputs(), this::inputType);
  }

  /** Returns the type at each output port. */
  public List<DataType> outputTypes() {
    return Lists.generate(numOutputs(), this::outputType);
  }

  /**
   * Returns the index in {@link OpDef#inputArgs} of a port's arg, or -1 if there is no such port.
   */
  public int inputPortToArg(int port) {
    return query((file, subgraph, id) -> Native.portToArg(file, subgraph, id, Native.INPUT, port));
  }

  /**
   * Returns the index in {@link OpDef#outputArgs} of a port's arg, or -1 if there is no such port.
   */
  public int outputPortToArg(int port) {
    return query((file, subgraph, id) -> Native.portToArg(file, subgraph, id, Native.OUTPUT, port));
  }

  /** Returns the nodes that must run before this one although they pass it no tensor. */
  public List<Operation> controlInputs() {
    return controlNeighbours(Native.INPUT);
  }

  /** Returns the nodes that must run after this one although it passes them no tensor. */
  public List<Operation> controlOutputs() {
    return controlNeighbours(Native.OUTPUT);
  }

  /** Returns whether a control edge ends here. */
  public boolean hasControlFanin() {
    return query(Native::hasControlEdges, Native.INPUT);
  }

  /** Returns whether a control edge starts here. */
  public boolean hasControlFanout() {
    return query(Native::hasControlEdges, Native.OUTPUT);
  }

  /** Returns whether a control edge starts or ends here. */
  public boolean hasControlFaninOrFanout() {
    return hasControlFanin() || hasControlFanout();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Operation
        && ((Operation) other).node == node
        && ((Operation) other).graph.equals(graph);
  }

  @Override
  public int hashCode() {
    return 31 * graph.hashCode() + node;
  }

  @Override
  public String toString() {
    return graph.file.isClosed() ? "node " + node + " (closed)" : type() + " '" + name() + "'";
  }

  private <T> T query(Query<T> query) {
    return graph.query((file, subgraph) -> query.ask(file, subgraph, node));
  }

  private <T> T query(SideQuery<T> query, boolean side) {
    return graph.query((file, subgraph) -> query.ask(file, subgraph, node, side));
  }

  private List<ArgDef> args(boolean side) {
    return Fields.readEach(query(Native::args, side), ArgDef::new);
  }

  private DataType portType(boolean side, int port) {
    String name = query((file, subgraph, id) -> Native.portType(file, subgraph, id, side, port));
    return name == null ? null : DataType.valueOf(name);
  }

  private List<Operation> controlNeighbours(boolean side) {
    int[] nodes = query(Native::controlEdges, side);
    return Lists.generate(nodes.length, i -> new Operation(graph, nodes[i]));
  }
}
