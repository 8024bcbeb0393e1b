package dev.ferrolite.cli;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * An array as NumPy holds it: row-major, in little-endian order.
 *
 * @param kind NumPy's letter: {@code b}ool, {@code i}nt, {@code u}nsigned, {@code f}loat, {@code
 *     c}omplex, or {@code S} and {@code U} for strings of bytes and of UTF-32
 * @param itemSize the bytes of one element
 */
record NpyArray(char kind, int itemSize, int[] shape, byte[] data) {
  int count() {
    return Arrays.stream(shape).reduce(1, (product, size) -> product * size);
  }

  ByteBuffer buffer() {
    return ByteBuffer.wrap(data).order(ByteOrder.LITTLE_ENDIAN);
  }

  boolean holdsStrings() {
    return kind == 'S' || kind == 'U';
  }

  /** Returns the type as NumPy prints it. */
  String typeName() {
    int bits = Byte.SIZE * itemSize;
    return switch (kind) {
      case 'b' -> "bool";
      case 'i' -> "int" + bits;
      case 'u' -> "uint" + bits;
      case 'f' -> "float" + bits;
      case 'c' -> "complex" + bits;
      default -> "string";
    };
  }
}
