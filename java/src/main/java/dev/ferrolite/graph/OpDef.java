package dev.ferrolite.graph;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/**
 * An operator's signature: its named inputs and outputs. An operator that Ferrolite does not know
 * has one type-list arg on each side.
 */
public final class OpDef {
  /**
   * Collects the args of a {@link dev.ferrolite.CustomOperator}, each written as {@code x:
   * float32}, {@code x: T} or {@code values: N * T}. A mistake in one is an {@link
   * IllegalArgumentException}.
   */
  public static final class Builder {
    private final String name;
    private final List<ArgDef> inputs = new ArrayList<>();
    private final List<ArgDef> outputs = new ArrayList<>();

    private Builder(String name) {
      this.name = Objects.requireNonNull(name, "name");
    }

    /** Adds the next input. */
    public Builder input(String notation) {
      inputs.add(new ArgDef(notation, false));
      return this;
    }

    /** Adds the next input, which a node may omit. */
    public Builder optionalInput(String notation) {
      inputs.add(new ArgDef(notation, true));
      return this;
    }

    /** Adds the next output. */
    public Builder output(String notation) {
      outputs.add(new ArgDef(notation, false));
      return this;
    }

    /** Returns the signature. */
    public OpDef build() {
      return new OpDef(
          name,
          Lists.generate(inputs.size(), inputs::get),
          Lists.generate(outputs.size(), outputs::get));
    }
  }

  private final String name;
  private final List<ArgDef> inputArgs;
  private final List<ArgDef> outputArgs;

  OpDef(String name, List<ArgDef> inputArgs, List<ArgDef> outputArgs) {
    this.name = name;
    this.inputArgs = inputArgs;
    this.outputArgs = outputArgs;
  }

  /** Starts the signature of the custom operator that model files call by this name. */
  public static Builder builder(String name) {
    return new Builder(name);
  }

  /** Returns the operator's name, which is its nodes' {@link Operation#type}. */
  public String name() {
    return name;
  }

  /** Returns the args that cover a node's input ports, in order. */
  public List<ArgDef> inputArgs() {
    return inputArgs;
  }

  /** Returns the args that cover a node's output ports, in order. */
  public List<ArgDef> outputArgs() {
    return outputArgs;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof OpDef && Arrays.deepEquals(parts(), ((OpDef) other).parts());
  }

  @Override
  public int hashCode() {
    return Arrays.deepHashCode(parts());
  }

  @Override
  public String toString() {
    return name + " " + inputArgs + " -> " + outputArgs;
  }

  private Object[] parts() {
    return new Object[] {name, inputArgs, outputArgs};
  }
}
