package dev.ferrolite.cli;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Reads versions 1 to 3 of NumPy's {@code .npy} format, and writes version 1. */
final class NpyFormat {
  private static final String MAGIC = "\u0093NUMPY";
  private static final int LENGTH_OFFSET = 8;
  private static final int ALIGNMENT = 64;

  private static final Pattern TYPE =
      Pattern.compile(
          "['\"]descr['\"]\\s*:\\s*['\"]([<>|=]?)"
              + "(b1|[iu][1248]|f[248]|c8|c16|[SU]\\d{1,8})['\"]");
  private static final Pattern ORDER = Pattern.compile("['\"]fortran_order['\"]\\s*:\\s*(\\w+)");

  /** Python 2 wrote an L after each size. */
  private static final Pattern SHAPE =
      Pattern.compile("['\"]shape['\"]\\s*:\\s*\\(([\\d\\sL,]*)\\)");

  private NpyFormat() {}

  /** Reads a whole file. The message of the exception continues "not a readable .npy file: ". */
  static NpyArray read(byte[] file) throws IOException {
    ByteBuffer bytes = ByteBuffer.wrap(file).order(ByteOrder.LITTLE_ENDIAN);
    String header = readHeader(bytes);
    String unknownType = "it does not hold plain numbers or strings; convert it with astype()";
    MatchResult type = find(TYPE, header, unknownType);
    char kind = type.group(2).charAt(0);
    int itemSize = Integer.parseInt(type.group(2).substring(1)) * (kind == 'U' ? Integer.BYTES : 1);
    boolean isFortran = find(ORDER, header, "its header gives no order").group(1).equals("True");
    int[] shape = sizes(find(SHAPE, header, "its header gives no shape").group(1));

    // A double is exact far beyond any file's size, and cannot overflow.
    double expected = Arrays.stream(shape).asDoubleStream().reduce(itemSize, (a, b) -> a * b);
    if (expected != bytes.remaining() || itemSize == 0) {
      throw new IOException(
          Text.format(
              "its shape %s needs %.0f bytes of data, but it has %d",
              Arrays.toString(shape), expected, bytes.remaining()));
    }
    byte[] data = Arrays.copyOfRange(file, bytes.position(), file.length);
    if (type.group(1).equals(">")) {
      swapBytes(data, wordSize(kind, itemSize));
    }
    return new NpyArray(
        kind, itemSize, shape, isFortran ? toRowMajor(data, itemSize, shape) : data);
  }

  static void write(NpyArray array, OutputStream out) throws IOException {
    int length = array.itemSize() / (array.kind() == 'U' ? Integer.BYTES : 1);
    String sizes =
        Arrays.stream(array.shape()).mapToObj(n -> n + ",").collect(Collectors.joining());
    String fields =
        Text.format(
            "{'descr': '<%c%d', 'fortran_order': False, 'shape': (%s)}",
            array.kind(), length, sizes);
    int start = LENGTH_OFFSET + Short.BYTES;
    String header =
        fields + " ".repeat(Math.floorMod(-start - fields.length() - 1, ALIGNMENT)) + "\n";
    ByteBuffer prefix = ByteBuffer.allocate(start).order(ByteOrder.LITTLE_ENDIAN);
    prefix.put((MAGIC + "\1\0").getBytes(ISO_8859_1)).putShort((short) header.length());
    out.write(prefix.array());
    out.write(header.getBytes(ISO_8859_1));
    out.write(array.data());
  }

  /** Leaves the buffer at the start of the data. */
  private static String readHeader(ByteBuffer bytes) throws IOException {
    String start =
        new String(bytes.array(), 0, Math.min(bytes.limit(), MAGIC.length()), ISO_8859_1);
    if (start.startsWith("PK")) {
      throw new IOException("it is an .npz archive; unzip it, or use numpy.save");
    }
    if (!start.equals(MAGIC) || bytes.limit() < LENGTH_OFFSET + Integer.BYTES) {
      throw new IOException("it does not start as the files of numpy.save do");
    }
    int version = bytes.get(MAGIC.length());
    if (version < 1 || version > 3) {
      throw new IOException("its version is " + version + ", not 1, 2 or 3");
    }
    bytes.position(LENGTH_OFFSET);
    int length = version == 1 ? bytes.getChar() : bytes.getInt();
    if (length < 0 || length > bytes.remaining()) {
      throw new IOException("it ends inside its header");
    }
    byte[] header = new byte[length];
    bytes.get(header);
    // Version 3 is UTF-8, but only the names of a record's fields can be other than ASCII.
    return new String(header, ISO_8859_1);
  }

  private static MatchResult find(Pattern pattern, String header, String otherwise)
      throws IOException {
    Matcher matcher = pattern.matcher(header);
    if (!matcher.find()) {
      throw new IOException(otherwise);
    }
    return matcher;
  }

  private static int[] sizes(String list) throws IOException {
    try {
      return Pattern.compile("\\d+")
          .matcher(list)
          .results()
          .mapToInt(size -> Integer.parseInt(size.group()))
          .toArray();
    } catch (NumberFormatException e) {
      throw new IOException("its shape (" + list + ") is too large", e);
    }
  }

  /** Returns the size of the parts of an element that have a byte order. */
  private static int wordSize(char kind, int itemSize) {
    return switch (kind) {
      case 'S' -> 1;
      case 'U' -> Integer.BYTES;
      case 'c' -> itemSize / 2;
      default -> itemSize;
    };
  }

  private static void swapBytes(byte[] data, int wordSize) {
    for (int word = 0; word < data.length; word += wordSize) {
      for (int low = word, high = word + wordSize - 1; low < high; low++, high--) {
        byte swapped = data[low];
        data[low] = data[high];
        data[high] = swapped;
      }
    }
  }

  /** In Fortran's order the first index changes fastest. */
  private static byte[] toRowMajor(byte[] data, int itemSize, int[] shape) {
    byte[] reordered = new byte[data.length];
    for (int source = 0; source < data.length / itemSize; source++) {
      int rest = source;
      int target = 0;
      for (int size : shape) {
        target = target * size + rest % size;
        rest /= size;
      }
      System.arraycopy(data, source * itemSize, reordered, target * itemSize, itemSize);
    }
    return reordered;
  }
}
