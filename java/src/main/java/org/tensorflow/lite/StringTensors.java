package org.tensorflow.lite;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ferrolite.internal.SerializedStrings;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * The layout of a string tensor: a count N, then N + 1 offsets from its start, then the bytes. The
 * numbers are little-endian 32-bit integers.
 */
final class StringTensors {
  private static final int WORD = 4;

  private StringTensors() {}

  /** Serializes a String, a {@code byte[]}, or nested arrays of either that have this shape. */
  static byte[] encode(Object value, int[] shape) {
    Object[] elements = new Object[TensorImpl.computeNumElements(shape)];
    if (shape.length == 0) {
      elements[0] = value;
    } else {
      NestedArrays.flatten(value, shape, elements);
    }

    byte[][] strings = new byte[elements.length][];
    long headerSize = WORD * (strings.length + 2L);
    long size = headerSize;
    for (int i = 0; i < strings.length; i++) {
      Object element = elements[i];
      if (element == null) {
        throw NestedArrays.nullElement(i, shape);
      }
      strings[i] =
          element instanceof String ? ((String) element).getBytes(UTF_8) : (byte[]) element;
      size += strings[i].length;
    }
    if (size > Integer.MAX_VALUE) {
      throw Messages.illegalArgument("The strings take %d bytes; a tensor holds 2 GiB.", size);
    }

    ByteBuffer tensor = ByteBuffer.allocate((int) size).order(ByteOrder.LITTLE_ENDIAN);
    int offset = (int) headerSize;
    tensor.putInt(strings.length).putInt(offset);
    for (byte[] string : strings) {
      offset += string.length;
      tensor.putInt(offset);
    }
    for (byte[] string : strings) {
      tensor.put(string);
    }
    return tensor.array();
  }

  /** Returns the elements, each a String or a {@code byte[]} as {@code type} says. */
  static Object[] decode(byte[] tensor, JavaType type) {
    byte[][] strings = SerializedStrings.split(tensor);
    Object[] elements = new Object[strings.length];
    for (int i = 0; i < elements.length; i++) {
      elements[i] = type == JavaType.STRING ? new String(strings[i], UTF_8) : strings[i];
    }
    return elements;
  }
}
