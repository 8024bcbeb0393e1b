package dev.ferrolite.testing;

/** An operator of a {@link GraphBuilder}. */
public final class OperatorBuilder {
  final FlatTable table = new FlatTable();
  private final Op op;

  OperatorBuilder(Op op, int codeIndex, TensorBuilder[] inputs) {
    this.op = op;
    table.set(0, codeIndex).set(1, TensorBuilder.ids(inputs));
  }

  /** Sets its outputs. */
  public OperatorBuilder to(TensorBuilder... outputs) {
    table.set(2, TensorBuilder.ids(outputs));
    return this;
  }

  /** Sets the bytes that a custom operator has for options. */
  public OperatorBuilder customOptions(byte[] bytes) {
    table.set(5, bytes);
    return this;
  }

  /** Sets the first of its options, in the order of their slots. Null keeps a default. */
  public OperatorBuilder options(Object... values) {
    FlatTable options = new FlatTable();
    for (int slot = 0; slot < values.length; slot++) {
      options.set(slot, values[slot]);
    }
    table.set(3, op.optionsTag).set(4, options);
    return this;
  }
}
