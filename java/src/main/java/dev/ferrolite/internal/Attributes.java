package dev.ferrolite.internal;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** Reads a node's options. */
public final class Attributes {
  private Attributes() {}

  /** Returns an unmodifiable map of immutable values, given a record of name and value for each. */
  public static Map<String, Object> read(Object[] records) {
    Map<String, Object> attributes = new LinkedHashMap<>();
    Fields.readEach(
        records,
        entry -> attributes.put(entry.next(String.class), immutable(entry.next(Object.class))));
    return Collections.unmodifiableMap(attributes);
  }

  private static Object immutable(Object value) {
    if (value instanceof Object[]) {
      return Collections.unmodifiableList(Arrays.asList((Object[]) value));
    }
    return value instanceof byte[] ? ByteBuffer.wrap((byte[]) value).asReadOnlyBuffer() : value;
  }
}
