package dev.ferrolite.cli;

import java.io.BufferedOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;

/** Writes the files that a user asks for. What goes wrong becomes a {@link Failure}. */
final class OutputFiles {
  interface Contents {
    void writeTo(OutputStream out) throws IOException;
  }

  private OutputFiles() {}

  /** Creates or replaces a file, and the folders that it needs. */
  static void write(File file, Contents contents) {
    // If this fails, opening the file gives the reason.
    file.getAbsoluteFile().getParentFile().mkdirs();
    try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(file.toPath()))) {
      contents.writeTo(out);
    } catch (IOException e) {
      throw Failure.badFile(file, "cannot be written (" + e + ")");
    }
  }
}
