package org.tensorflow.lite;

import dev.ferrolite.internal.Access;
import dev.ferrolite.internal.NativeLibrary;
import org.tensorflow.lite.InterpreterApi.Options.TfLiteRuntime;

/** Facts about the runtime as a whole. */
public final class TensorFlowLite {
  static {
    Access.install(new PackageAccess());
  }

  private TensorFlowLite() {}

  /**
   * Loads the native library, unless it is loaded already. The first interpreter does this too;
   * call it to pay the cost, or see the failure, earlier.
   *
   * @throws UnsatisfiedLinkError naming the platform and every place that was tried
   */
  public static void init() {
    NativeLibrary.load();
  }

  /** Returns Ferrolite's version. */
  public static String runtimeVersion() {
    return runtimeVersion(null);
  }

  /**
   * Returns Ferrolite's version.
   *
   * @throws IllegalStateException for {@link TfLiteRuntime#FROM_SYSTEM_ONLY}
   */
  public static String runtimeVersion(TfLiteRuntime runtime) {
    requireBundledRuntime(runtime, "TensorFlowLite#runtimeVersion");
    return new InterpreterFactoryImpl().runtimeVersion();
  }

  /** Returns the version of the model format, which is "3". */
  public static String schemaVersion() {
    return schemaVersion(null);
  }

  /**
   * Returns the version of the model format, which is "3".
   *
   * @throws IllegalStateException for {@link TfLiteRuntime#FROM_SYSTEM_ONLY}
   */
  public static String schemaVersion(TfLiteRuntime runtime) {
    requireBundledRuntime(runtime, "TensorFlowLite#schemaVersion");
    return new InterpreterFactoryImpl().schemaVersion();
  }

  /**
   * Returns the version of the model format, not that of the runtime.
   *
   * @deprecated Use {@link #schemaVersion()} or {@link #runtimeVersion()}.
   */
  @Deprecated
  public static String version() {
    return schemaVersion();
  }

  static void requireBundledRuntime(InterpreterApi.Options options, String caller) {
    if (options != null) {
      requireBundledRuntime(options.getRuntime(), caller);
    }
  }

  private static void requireBundledRuntime(TfLiteRuntime runtime, String caller) {
    if (runtime == TfLiteRuntime.FROM_SYSTEM_ONLY) {
      throw new IllegalStateException(
          "org.tensorflow.lite."
              + caller
              + " was given FROM_SYSTEM_ONLY, which needs the runtime of"
              + " com.google.android.gms:play-services-tflite-java. Ferrolite is part of the"
              + " application: use FROM_APPLICATION_ONLY or PREFER_SYSTEM_OVER_APPLICATION.");
    }
  }
}
