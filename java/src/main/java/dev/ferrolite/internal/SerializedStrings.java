package dev.ferrolite.internal;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Reads a string tensor that the engine made: a count N, N + 1 offsets, then the bytes. */
public final class SerializedStrings {
  private SerializedStrings() {}

  /** Returns each string's bytes. */
  public static byte[][] split(byte[] tensor) {
    ByteBuffer header = ByteBuffer.wrap(tensor).order(ByteOrder.LITTLE_ENDIAN);
    byte[][] strings = new byte[header.getInt()][];
    int start = header.getInt();
    for (int i = 0; i < strings.length; i++) {
      int end = header.getInt();
      strings[i] = Arrays.copyOfRange(tensor, start, end);
      start = end;
    }
    return strings;
  }
}
