package dev.ferrolite.graph;

import dev.ferrolite.internal.Fields;
import java.util.Arrays;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.tensorflow.lite.DataType;

/**
 * A named input or output of an {@link OpDef}. It covers one port ({@code axis: int32}, {@code x:
 * T}), a number of ports of one type ({@code values: N * T}), or one port for each of a list of
 * types ({@code inputs: Tin}).
 *
 * <p>Exactly one of {@link #type}, {@link #typeAttribute} and {@link #typeListAttribute} is not
 * null.
 */
public final class ArgDef {
  /** Attributes are capitalized, so that a misspelt type cannot pass for one. */
  private static final Pattern NOTATION =
      Pattern.compile("\\s*(\\w+)\\s*:\\s*(?:([A-Z]\\w*)\\s*\\*\\s*)?(?:([A-Z]\\w*)|(\\w+))\\s*");

  private final String name;
  private final DataType type;
  private final String typeAttribute;
  private final String numberAttribute;
  private final String typeListAttribute;
  private final boolean optional;

  ArgDef(Fields fields) {
    name = fields.next(String.class);
    String typeName = fields.next(String.class);
    type = typeName == null ? null : DataType.valueOf(typeName);
    typeAttribute = fields.next(String.class);
    typeListAttribute = fields.next(String.class);
    numberAttribute = fields.next(String.class);
    optional = fields.next(Boolean.class);
  }

  /** Reads the notation above, without lists of types. */
  ArgDef(String notation, boolean optional) {
    Matcher parts = NOTATION.matcher(notation);
    if (!parts.matches()) {
      throw new IllegalArgumentException(
          "'" + notation + "' is not an arg such as 'x: float32', 'x: T' or 'values: N * T'.");
    }
    name = parts.group(1);
    numberAttribute = parts.group(2);
    typeAttribute = parts.group(3);
    type = typeAttribute == null ? typeNamed(parts.group(4)) : null;
    typeListAttribute = null;
    this.optional = optional;
  }

  /** Returns the arg's name. */
  public String name() {
    return name;
  }

  /** Returns the type that its tensors always have, or null. */
  public DataType type() {
    return type;
  }

  /** Returns a name such as {@code T}, or null. Args with the same one have the same type. */
  public String typeAttribute() {
    return typeAttribute;
  }

  /** Returns the key of {@link Operation#attributes} that counts its ports, or null. */
  public String numberAttribute() {
    return numberAttribute;
  }

  /** Returns a name such as {@code Tin} if each of its ports has a type of its own, or null. */
  public String typeListAttribute() {
    return typeListAttribute;
  }

  /** Returns whether a node may omit this input. */
  public boolean isOptional() {
    return optional;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof ArgDef && Arrays.deepEquals(parts(), ((ArgDef) other).parts());
  }

  @Override
  public int hashCode() {
    return Arrays.deepHashCode(parts());
  }

  /** Returns the arg in the notation above. */
  @Override
  public String toString() {
    String prefix = name + ": " + (numberAttribute == null ? "" : numberAttribute + " * ");
    if (type != null) {
      return prefix + type.name().toLowerCase(Locale.ROOT);
    }
    return prefix + (typeAttribute != null ? typeAttribute : typeListAttribute);
  }

  private static DataType typeNamed(String name) {
    for (DataType type : DataType.values()) {
      if (type.name().equalsIgnoreCase(name.equals("float") ? "float32" : name)) {
        return type;
      }
    }
    String known = Arrays.toString(DataType.values()).toLowerCase(Locale.ROOT);
    throw new IllegalArgumentException("The type '" + name + "' is not one of " + known + ".");
  }

  private Object[] parts() {
    return new Object[] {name, type, typeAttribute, numberAttribute, typeListAttribute, optional};
  }
}
