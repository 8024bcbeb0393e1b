package dev.ferrolite.internal;

import java.nio.Buffer;
import java.util.Arrays;

/**
 * A reusable list of copies between tensors and Java memory, in the two arrays that
 * src/jni/transfers.rs reads. Java memory is a direct buffer or a flat primitive array.
 */
public final class Transfers {
  private static final int TENSOR = 0;
  private static final int BUFFER_CAPACITY = 1;
  private static final int ELEMENT_SIZE = 2;
  private static final int OFFSET = 3;
  private static final int COUNT = 4;
  private static final int FIELDS = 5;

  /** The buffer capacity of an array. */
  private static final int NO_BUFFER = -1;

  /** It has at least the two slots that a run passes as arguments of their own. */
  Object[] memories = new Object[2];

  int[] layouts = new int[memories.length * FIELDS];
  int size;

  /** The entries before this one are a run's inputs, and the rest its outputs. */
  int firstOutput;

  /** Adds a copy of {@code count} elements, which start at element {@code offset} of the memory. */
  public void add(int tensor, Object memory, int elementSize, int offset, int count) {
    if (size == memories.length) {
      memories = Arrays.copyOf(memories, 2 * size);
      layouts = Arrays.copyOf(layouts, 2 * size * FIELDS);
    }
    memories[size] = memory;
    int layout = size * FIELDS;
    layouts[layout + TENSOR] = tensor;
    layouts[layout + BUFFER_CAPACITY] =
        memory instanceof Buffer ? ((Buffer) memory).capacity() : NO_BUFFER;
    layouts[layout + ELEMENT_SIZE] = elementSize;
    layouts[layout + OFFSET] = offset;
    layouts[layout + COUNT] = count;
    size++;
  }

  /** Makes every later entry an output. */
  public void endInputs() {
    firstOutput = size;
  }

  /** Returns whether an output already goes to this buffer. */
  public boolean writesTo(Buffer buffer) {
    for (int i = firstOutput; i < size; i++) {
      if (memories[i] == buffer) {
        return true;
      }
    }
    return false;
  }

  /** Moves the positions of the first {@code count} output buffers past what they received. */
  public void advanceOutputs(int count) {
    for (int i = firstOutput; i < firstOutput + count; i++) {
      ((Buffer) memories[i]).position(layouts[i * FIELDS + OFFSET] + layouts[i * FIELDS + COUNT]);
    }
  }

  /** Empties the list, and lets go of the memory. */
  public void clear() {
    Arrays.fill(memories, 0, size, null);
    size = 0;
    firstOutput = 0;
  }
}
