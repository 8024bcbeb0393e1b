package dev.ferrolite.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ferrolite.TensorValue;
import java.lang.reflect.Array;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.Charset;
import java.util.Arrays;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Tensor;

/** Converts between NumPy's arrays and tensors. */
final class NpyTensors {
  private static final Charset UTF_32 = Charset.forName("UTF-32LE");

  private NpyTensors() {}

  /**
   * Returns the array as an input of a run. NumPy makes float64 and int64 unless told otherwise, so
   * those are converted where nothing but a float's precision is lost.
   *
   * @throws IllegalArgumentException if the type or a value does not suit the tensor
   */
  static Object toInput(NpyArray array, Tensor input) {
    DataType type = input.dataType();
    char kind = kindOf(type);
    if (type == DataType.STRING && array.holdsStrings()) {
      return strings(array);
    }
    boolean isInteger = array.kind() == 'i' || array.kind() == 'u';
    boolean isDouble = array.kind() == 'f' && array.itemSize() == Double.BYTES;
    boolean isFloat = array.kind() == 'f' && array.itemSize() == Float.BYTES;
    boolean isSame = array.kind() == kind && array.itemSize() == sizeOf(type);
    ByteBuffer stored =
        ByteBuffer.allocateDirect(Math.multiplyExact(array.count(), Math.max(sizeOf(type), 0)))
            .order(ByteOrder.nativeOrder());
    ByteBuffer source = array.buffer();
    if (isSame) {
      stored.put(source);
    } else if (type == DataType.FLOAT32 && isDouble) {
      repeat(array, () -> stored.putFloat((float) source.getDouble()));
    } else if (type == DataType.FLOAT32 && isInteger) {
      repeat(array, () -> stored.putFloat(nextInteger(source, array).floatValue()));
    } else if ((kind == 'i' || kind == 'u') && isInteger) {
      repeat(array, () -> putInteger(nextInteger(source, array), type, stored));
    } else if (input.quantizationParams().getScale() > 0 && (isFloat || isDouble) && kind != 'f') {
      repeat(
          array, () -> quantize(isFloat ? source.getFloat() : source.getDouble(), input, stored));
    } else {
      throw new IllegalArgumentException("it holds " + array.typeName() + ", not " + type);
    }
    return stored.rewind();
  }

  /** Returns the stored elements, or float32 if asked to or if NumPy lacks their type. */
  static NpyArray fromOutput(TensorValue value, boolean asFloats) {
    if (value.dataType() == DataType.STRING) {
      return fromStrings(value.strings(), value.shape());
    }
    char kind = kindOf(value.dataType());
    if (asFloats || kind == '?') {
      ByteBuffer floats = ByteBuffer.allocate(Math.multiplyExact(value.numElements(), Float.BYTES));
      floats.order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().put(value.floats());
      return new NpyArray('f', Float.BYTES, value.shape(), floats.array());
    }
    byte[] data = new byte[value.buffer().remaining()];
    value.buffer().get(data);
    return new NpyArray(kind, sizeOf(value.dataType()), value.shape(), data);
  }

  /** Returns a question mark for a type that is no number in NumPy. */
  private static char kindOf(DataType type) {
    return switch (type) {
      case BOOL -> 'b';
      case INT8, INT16, INT32, INT64 -> 'i';
      case UINT8, UINT16, UINT32, UINT64 -> 'u';
      case FLOAT16, FLOAT32, FLOAT64 -> 'f';
      case COMPLEX64, COMPLEX128 -> 'c';
      default -> '?';
    };
  }

  private static int sizeOf(DataType type) {
    return type == DataType.BOOL ? 1 : type.byteSize();
  }

  private static void repeat(NpyArray array, Runnable convertNext) {
    for (int left = array.count(); left > 0; left--) {
      convertNext.run();
    }
  }

  private static BigInteger nextInteger(ByteBuffer source, NpyArray array) {
    byte[] bigEndian = new byte[array.itemSize()];
    for (int i = bigEndian.length - 1; i >= 0; i--) {
      bigEndian[i] = source.get();
    }
    return array.kind() == 'u' ? new BigInteger(1, bigEndian) : new BigInteger(bigEndian);
  }

  private static void putInteger(BigInteger value, DataType type, ByteBuffer stored) {
    int bits = Byte.SIZE * type.byteSize();
    boolean fits =
        kindOf(type) == 'u'
            ? value.signum() >= 0 && value.bitLength() <= bits
            : value.bitLength() < bits;
    if (!fits) {
      throw new IllegalArgumentException("it holds " + value + ", which " + type + " cannot");
    }
    for (int shift = 0; shift < bits; shift += Byte.SIZE) {
      stored.put((byte) (value.longValue() >> shift));
    }
  }

  /** A value outside the tensor's range is refused: it shows that the data is scaled otherwise. */
  private static void quantize(double real, Tensor input, ByteBuffer stored) {
    Tensor.QuantizationParams quantization = input.quantizationParams();
    double levels = Math.scalb(1.0, Byte.SIZE * input.dataType().byteSize());
    double lowest = kindOf(input.dataType()) == 'u' ? 0 : -levels / 2;
    double level = Math.rint(real / quantization.getScale()) + quantization.getZeroPoint();
    // Ranges such as [-1, 1] end one step past the last level.
    if (!(level >= lowest - 1 && level <= lowest + levels)) {
      throw new IllegalArgumentException(
          Text.format(
              "it holds %s, outside the quantized range of %.6g to %.6g",
              (float) real,
              (lowest - quantization.getZeroPoint()) * quantization.getScale(),
              (lowest + levels - 1 - quantization.getZeroPoint()) * quantization.getScale()));
    }
    long clamped = (long) Math.max(lowest, Math.min(level, lowest + levels - 1));
    putInteger(BigInteger.valueOf(clamped), input.dataType(), stored);
  }

  /** Returns nested arrays of each string's bytes. NumPy pads strings with zeros. */
  private static Object strings(NpyArray array) {
    return strings(array, array.shape(), array.buffer());
  }

  private static Object strings(NpyArray array, int[] shape, ByteBuffer source) {
    if (shape.length == 0) {
      byte[] padded = new byte[array.itemSize()];
      source.get(padded);
      byte[] text = array.kind() == 'U' ? new String(padded, UTF_32).getBytes(UTF_8) : padded;
      int length = text.length;
      while (length > 0 && text[length - 1] == 0) {
        length--;
      }
      return Arrays.copyOf(text, length);
    }
    Object[] rows = (Object[]) Array.newInstance(byte[].class, shape);
    int[] rowShape = Arrays.copyOfRange(shape, 1, shape.length);
    Arrays.setAll(rows, row -> strings(array, rowShape, source));
    return rows;
  }

  private static NpyArray fromStrings(String[] strings, int[] shape) {
    byte[][] encoded = Arrays.stream(strings).map(s -> s.getBytes(UTF_32)).toArray(byte[][]::new);
    int itemSize = Arrays.stream(encoded).mapToInt(s -> s.length).reduce(Integer.BYTES, Math::max);
    ByteBuffer data = ByteBuffer.allocate(Math.multiplyExact(itemSize, strings.length));
    for (int i = 0; i < encoded.length; i++) {
      data.put(i * itemSize, encoded[i]);
    }
    return new NpyArray('U', itemSize, shape, data.array());
  }
}
