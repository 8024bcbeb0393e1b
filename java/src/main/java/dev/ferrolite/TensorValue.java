package dev.ferrolite;

import dev.ferrolite.internal.Fields;
import dev.ferrolite.internal.SerializedStrings;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.tensorflow.lite.DataType;

/**
 * A copy of a tensor: its name, type, shape and elements. Unlike an {@link
 * org.tensorflow.lite.Tensor}, it stays valid after further runs and after its interpreter closes.
 */
public final class TensorValue {
  /** Tells the engine that a shape rule needs contents that only a run gives. */
  static final class NotYetKnown extends RuntimeException {
    private static final long serialVersionUID = 1;

    private NotYetKnown() {
      super("The shape rule will be called again, once its inputs are computed.");
    }
  }

  private final String name;
  private final DataType dataType;
  private final int[] shape;

  /** Empty unless the tensor is quantized. */
  private final float[] scales;

  private final int[] zeroPoints;

  /** How many consecutive elements share a scale. The scales then repeat. */
  private final int scaleRun;

  /** Null for an input that a shape rule sees before it is computed. */
  private final byte[] bytes;

  private final boolean isWritable;

  /** A value with the contents that its record has. */
  TensorValue(Object[] record) {
    this(record, null);
  }

  /** A value that is to be written into {@code blank}, unless that is null. */
  TensorValue(Object[] record, byte[] blank) {
    Fields fields = new Fields(record);
    name = fields.next(String.class);
    dataType = DataType.valueOf(fields.next(String.class));
    shape = fields.next(int[].class);
    scales = fields.next(float[].class);
    zeroPoints = fields.next(int[].class);
    scaleRun = fields.next(Integer.class);
    isWritable = blank != null;
    bytes = isWritable ? blank : fields.next(byte[].class);
  }

  /** Returns the tensor's name in the graph, which may be empty. */
  public String name() {
    return name;
  }

  /** Returns the type that its elements are stored in. */
  public DataType dataType() {
    return dataType;
  }

  /** Returns a copy of its shape. */
  public int[] shape() {
    return shape.clone();
  }

  /** Returns the product of its shape. */
  public int numElements() {
    int count = 1;
    for (int size : shape) {
      count *= size;
    }
    return count;
  }

  /**
   * Returns a new view of the stored elements, in row-major and native byte order. It is read-only,
   * except for an output that a {@link CustomOperator} fills.
   */
  public ByteBuffer buffer() {
    ByteBuffer view = ByteBuffer.wrap(contents());
    return (isWritable ? view : view.asReadOnlyBuffer()).order(ByteOrder.nativeOrder());
  }

  /**
   * Returns the real numbers that the elements stand for, in row-major order. Quantized values are
   * dequantized, with one scale or many, and a truth value is 0 or 1.
   *
   * @throws IllegalStateException for strings, complex numbers and 8-bit floats
   */
  public float[] floats() {
    ByteBuffer stored = buffer();
    float[] values = new float[numElements()];
    if (dataType == DataType.FLOAT32) {
      stored.asFloatBuffer().get(values);
    } else if (Elements.isFloat(dataType)) {
      for (int i = 0; i < values.length; i++) {
        values[i] = Elements.floatAt(stored, dataType, i);
      }
    } else {
      require(Elements.isInteger(dataType), "real numbers");
      for (int i = 0; i < values.length; i++) {
        values[i] = dequantize(Elements.integerAt(stored, dataType, i), i);
      }
    }
    return values;
  }

  /**
   * Returns the stored integers exactly, without dequantizing them. A truth value is 0 or 1.
   *
   * @throws IllegalStateException unless it holds integers or truth values
   */
  public long[] longs() {
    require(Elements.isInteger(dataType), "integers");
    ByteBuffer stored = buffer();
    long[] values = new long[numElements()];
    for (int i = 0; i < values.length; i++) {
      values[i] = Elements.integerAt(stored, dataType, i);
    }
    return values;
  }

  /**
   * Returns the strings, decoded as UTF-8.
   *
   * @throws IllegalStateException unless it holds strings
   */
  public String[] strings() {
    require(dataType == DataType.STRING, "strings");
    byte[][] encoded = SerializedStrings.split(contents());
    String[] values = new String[encoded.length];
    for (int i = 0; i < values.length; i++) {
      values[i] = new String(encoded[i], StandardCharsets.UTF_8);
    }
    return values;
  }

  @Override
  public String toString() {
    return "'" + name + "' " + dataType + " " + Arrays.toString(shape);
  }

  private byte[] contents() {
    if (bytes == null) {
      throw new NotYetKnown();
    }
    return bytes;
  }

  private float dequantize(long stored, int index) {
    if (scales.length == 0) {
      boolean hasWrapped = dataType == DataType.UINT64 && stored < 0;
      return hasWrapped ? 2f * (stored >>> 1) : stored;
    }
    int parameter = index / scaleRun % scales.length;
    return scales[parameter] * (stored - zeroPoints[parameter]);
  }

  private void require(boolean holds, String what) {
    if (!holds) {
      throw new IllegalStateException("The tensor " + this + " cannot be read as " + what + ".");
    }
  }
}
