package dev.ferrolite.internal;

import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/**
 * Loads a library from a temporary file. Each class loader needs a file of its own, since the JVM
 * lets only one of them load a given path.
 */
final class LibraryCopy {
  static final String FILE_NAME = System.mapLibraryName("ferrolite");

  private static final String FOLDER_PROPERTY = "ferrolite.tmpdir";
  private static final String PREFIX = "ferrolite-jni-";

  private LibraryCopy() {}

  static void load(InputStream library) throws IOException {
    File folder =
        new File(System.getProperty(FOLDER_PROPERTY, System.getProperty("java.io.tmpdir")));
    File copy = createEmptyCopy(folder);
    try {
      writeAndLoad(library, copy);
    } finally {
      // Windows cannot delete a loaded library, so there each process removes earlier ones' copies.
      if (!copy.delete()) {
        deleteLeftovers(folder);
      }
    }
  }

  private static File createEmptyCopy(File folder) throws IOException {
    folder.mkdirs(); // If this fails, so does the next step, and with a reason.
    try {
      return File.createTempFile(PREFIX, "-" + FILE_NAME, folder);
    } catch (IOException e) {
      throw new IOException(
          "cannot unpack it to " + folder + " (" + e.getMessage() + "); set " + FOLDER_PROPERTY, e);
    }
  }

  @SuppressWarnings("try") // The stream is only held.
  private static void writeAndLoad(InputStream library, File copy) throws IOException {
    // Windows cannot delete an open file either, so no other process sweeps this one away.
    try (InputStream held = new FileInputStream(copy)) {
      write(library, copy);
      Relocation.load(copy);
    } catch (UnsatisfiedLinkError e) {
      String hint = " (if that folder is mounted noexec, set " + FOLDER_PROPERTY + ")";
      throw new IOException(e.getMessage() + hint, e);
    }
  }

  /** Java 8 has no transferTo, and a channel would fail on an interrupted thread. */
  private static void write(InputStream contents, File file) throws IOException {
    try (OutputStream output = new FileOutputStream(file)) {
      byte[] chunk = new byte[1 << 16];
      for (int length = contents.read(chunk); length >= 0; length = contents.read(chunk)) {
        output.write(chunk, 0, length);
      }
    }
  }

  static void deleteLeftovers(File folder) {
    File[] copies =
        folder.listFiles((in, name) -> name.startsWith(PREFIX) && name.endsWith(FILE_NAME));
    for (File copy : copies == null ? new File[0] : copies) {
      // An empty copy was just created, and its owner may not have opened it yet.
      if (copy.length() > 0) {
        copy.delete(); // Fails, as it should, for a copy that is still in use.
      }
    }
  }
}
