package dev.ferrolite;

import java.nio.ByteBuffer;
import java.util.EnumSet;
import java.util.Set;
import org.tensorflow.lite.DataType;

/** Reads single elements of the types that Java has no buffer for. */
final class Elements {
  private static final Set<DataType> FLOATS =
      EnumSet.of(DataType.FLOAT16, DataType.BFLOAT16, DataType.FLOAT64);
  private static final Set<DataType> INTEGERS =
      EnumSet.of(
          DataType.BOOL,
          DataType.INT2,
          DataType.INT4,
          DataType.INT8,
          DataType.INT16,
          DataType.INT32,
          DataType.INT64,
          DataType.UINT4,
          DataType.UINT8,
          DataType.UINT16,
          DataType.UINT32,
          DataType.UINT64);

  private Elements() {}

  /** Whether {@link #floatAt} reads the type. */
  static boolean isFloat(DataType type) {
    return FLOATS.contains(type);
  }

  /** Whether {@link #integerAt} reads the type. */
  static boolean isInteger(DataType type) {
    return INTEGERS.contains(type);
  }

  static float floatAt(ByteBuffer stored, DataType type, int index) {
    switch (type) {
      case FLOAT16:
        return widenHalf(stored.getShort(index * 2));
      case BFLOAT16:
        return Float.intBitsToFloat(stored.getShort(index * 2) << 16);
      default:
        return (float) stored.getDouble(index * 8);
    }
  }

  static long integerAt(ByteBuffer stored, DataType type, int index) {
    switch (type) {
      case BOOL:
        return stored.get(index) != 0 ? 1 : 0;
      case INT2:
        return signedBits(stored, index, 2);
      case INT4:
        return signedBits(stored, index, 4);
      case UINT4:
        return signedBits(stored, index, 4) & 0xf;
      case INT8:
        return stored.get(index);
      case UINT8:
        return stored.get(index) & 0xff;
      case INT16:
        return stored.getShort(index * 2);
      case UINT16:
        return stored.getChar(index * 2);
      case INT32:
        return stored.getInt(index * 4);
      case UINT32:
        return stored.getInt(index * 4) & 0xffffffffL;
      default:
        return stored.getLong(index * 8);
    }
  }

  /** The first element of a byte is in its low bits. */
  private static int signedBits(ByteBuffer stored, int index, int bits) {
    int perByte = Byte.SIZE / bits;
    int atTheTop = stored.get(index / perByte) << Integer.SIZE - bits * (index % perByte + 1);
    return atTheTop >> Integer.SIZE - bits;
  }

  private static float widenHalf(short bits) {
    int exponent = bits >> 10 & 0x1f;
    int fraction = bits & 0x3ff;
    float size;
    if (exponent == 0x1f) {
      size = fraction == 0 ? Float.POSITIVE_INFINITY : Float.NaN;
    } else if (exponent == 0) {
      size = Math.scalb((float) fraction, -24);
    } else {
      size = Math.scalb((float) (0x400 + fraction), exponent - 25);
    }
    return bits < 0 ? -size : size;
  }
}
