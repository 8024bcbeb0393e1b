package dev.ferrolite.internal;

import java.util.Locale;

/** Names an operating system and a processor as the folders of native libraries in the jar do. */
final class Platform {
  private Platform() {}

  /** Returns a name such as {@code linux-x86_64}. */
  static String current() {
    String osName = isAndroid() ? "Android" : System.getProperty("os.name", "");
    return of(osName, System.getProperty("os.arch", ""));
  }

  static String of(String osName, String osArch) {
    return system(osName.toLowerCase(Locale.ROOT)) + "-" + processor(osArch);
  }

  static boolean isAndroid() {
    return System.getProperty("java.vm.vendor", "").contains("Android");
  }

  private static String system(String name) {
    return name.startsWith("mac") ? "macos" : name.split(" ")[0];
  }

  private static String processor(String name) {
    switch (name) {
      case "amd64":
        return "x86_64";
      case "arm64":
        return "aarch64";
      default:
        return name;
    }
  }
}
