package org.tensorflow.lite;

import java.lang.reflect.Array;
import java.util.Arrays;

/** Measures nested arrays, and copies them to and from one flat array in row-major order. */
final class NestedArrays {
  private static final int RGB = 3;
  private static final int IRREGULAR = -1;

  private NestedArrays() {}

  /** Returns how many pairs of brackets the value's class has. */
  static int declaredRank(Object value) {
    int rank = 0;
    for (Class<?> type = value.getClass(); type.isArray(); type = type.getComponentType()) {
      rank++;
    }
    return rank;
  }

  /** Returns how deeply arrays nest along their first elements. */
  static int depth(Object value) {
    int depth = 0;
    for (Object row = value; row != null && row.getClass().isArray(); row = Array.get(row, 0)) {
      nonZeroLength(row);
      depth++;
    }
    return depth;
  }

  /** Returns the lengths along the first elements, without looking at any other row. */
  static int[] leadingShape(Object array, int rank) {
    int[] shape = new int[rank];
    Object row = array;
    for (int dimension = 0; dimension < rank; dimension++) {
      if (row == null) {
        throw nullAt(new int[dimension]);
      }
      shape[dimension] = nonZeroLength(row);
      row = dimension + 1 < rank ? ((Object[]) row)[0] : null;
    }
    return shape;
  }

  /** As {@link #leadingShape}, but an empty or missing row gives zeros instead of an error. */
  static int[] apparentShape(Object value) {
    int[] shape = new int[declaredRank(value)];
    Object row = value;
    for (int dimension = 0; dimension < shape.length && row != null; dimension++) {
      shape[dimension] = Array.getLength(row);
      row = shape[dimension] > 0 ? Array.get(row, 0) : null;
    }
    return shape;
  }

  /** Returns the shape of an array whose rows are all present and equally long. */
  static int[] checkedShape(Object array, int rank) {
    int[] shape = leadingShape(array, rank);
    fillShape(array, 0, shape);
    return shape;
  }

  /** See {@link Tensor#fillShape}. */
  static void fillShape(Object array, int dimension, int[] shape) {
    if (shape != null && dimension < shape.length) {
      fillShape(array, dimension, shape, new int[shape.length]);
    }
  }

  private static void fillShape(Object array, int dimension, int[] shape, int[] position) {
    if (array == null) {
      throw nullAt(Arrays.copyOf(position, dimension));
    }
    int length = Array.getLength(array);
    if (shape[dimension] == 0) {
      shape[dimension] = length;
    } else if (shape[dimension] != length) {
      throw Messages.illegalArgument(
          "Mismatched lengths (%d and %d) in dimension %d: see the row at %s.",
          shape[dimension], length, dimension, Arrays.copyOf(position, dimension));
    }
    if (dimension + 1 < shape.length) {
      for (int index = 0; index < length; index++) {
        position[dimension] = index;
        fillShape(((Object[]) array)[index], dimension + 1, shape, position);
      }
    }
  }

  /** Copies an array of at least one dimension into {@code flat}, checking every row on the way. */
  static void flatten(Object array, int[] shape, Object flat) {
    if (gather(array, 0, shape, flat, 0) == IRREGULAR) {
      // The slower walk tracks positions, and so can say which row is wrong.
      fillShape(array, 0, shape);
      throw new IllegalArgumentException("The array changed while it was being copied.");
    }
  }

  /** Fills an array that is known to have this shape from {@code flat}. */
  static void unflatten(Object flat, int[] shape, Object array) {
    scatter(flat, 0, array, shape.length);
  }

  /** Returns the error for a null element, given its index in the flat array. */
  static IllegalArgumentException nullElement(int flatIndex, int[] shape) {
    int[] position = new int[shape.length];
    int rest = flatIndex;
    for (int dimension = shape.length - 1; dimension >= 0; dimension--) {
      position[dimension] = rest % shape[dimension];
      rest /= shape[dimension];
    }
    return nullAt(position);
  }

  /** Returns the offset after the copied elements, or {@link #IRREGULAR}. */
  private static int gather(Object array, int dimension, int[] shape, Object flat, int start) {
    if (array == null || Array.getLength(array) != shape[dimension]) {
      return IRREGULAR;
    }
    int rowLength = shape[shape.length - 1];
    if (dimension == shape.length - 1) {
      System.arraycopy(array, 0, flat, start, rowLength);
      return start + rowLength;
    }
    if (dimension == shape.length - 2 && rowLength == RGB && flat instanceof float[]) {
      return gatherPixels((float[][]) array, (float[]) flat, start);
    }
    int offset = start;
    for (Object row : (Object[]) array) {
      offset = gather(row, dimension + 1, shape, flat, offset);
      if (offset == IRREGULAR) {
        break;
      }
    }
    return offset;
  }

  /** A picture is so many arrays of three floats that a call or a loop for each would dominate. */
  private static int gatherPixels(float[][] pixels, float[] flat, int start) {
    int offset = start;
    for (float[] pixel : pixels) {
      if (pixel == null || pixel.length != RGB) {
        return IRREGULAR;
      }
      flat[offset] = pixel[0];
      flat[offset + 1] = pixel[1];
      flat[offset + 2] = pixel[2];
      offset += RGB;
    }
    return offset;
  }

  private static int scatter(Object flat, int start, Object array, int rank) {
    if (rank == 1) {
      int length = Array.getLength(array);
      System.arraycopy(flat, start, array, 0, length);
      return start + length;
    }
    int offset = start;
    for (Object row : (Object[]) array) {
      offset = scatter(flat, offset, row, rank - 1);
    }
    return offset;
  }

  private static int nonZeroLength(Object array) {
    int length = Array.getLength(array);
    if (length == 0) {
      throw new IllegalArgumentException(
          "Array lengths cannot be 0. For an empty tensor, use resizeInput and a buffer.");
    }
    return length;
  }

  private static IllegalArgumentException nullAt(int[] position) {
    return Messages.illegalArgument("The array holds null at position %s.", position);
  }
}
