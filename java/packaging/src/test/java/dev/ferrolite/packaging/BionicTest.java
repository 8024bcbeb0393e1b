package dev.ferrolite.packaging;

import static com.google.common.truth.Truth.assertThat;

import com.github.unidbg.AndroidEmulator;
import com.github.unidbg.Module;
import com.github.unidbg.arm.backend.Unicorn2Factory;
import com.github.unidbg.linux.android.AndroidEmulatorBuilder;
import com.github.unidbg.linux.android.AndroidResolver;
import com.github.unidbg.pointer.UnidbgPointer;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * The release's ARM libraries on the C library of Android 6, in the emulator unidbg. That has no
 * JVM, so tools/dist/shims/jni_caller.c calls the native methods.
 */
@Tag("emulated")
class BionicTest {
  private static final int API_LEVEL = 23;
  private static final int SCORE_BYTES = 10 * Float.BYTES;

  @TempDir Path folder;
  @AutoClose private AndroidEmulator emulator;
  private Module caller;

  @ParameterizedTest
  @CsvSource({"arm64-v8a, aarch64-linux-musl", "armeabi-v7a, arm-linux-musleabi"})
  void aModelRunsAfterAPanic(String abi, String target) throws IOException {
    start(abi, target);
    byte[] model = Files.readAllBytes(Build.MODEL);

    assertThat(call("open_model", copyOf(model), model.length)).isEmpty();
    assertThat(call("provoke_panic")).contains("Ferrolite panicked");
    assertThat(scoreOfSeven(1)).isWithin(Smoke.TOLERANCE).of(Smoke.LITERT_SCORE);
    assertThat(scoreOfSeven(2)).isWithin(Smoke.TOLERANCE).of(Smoke.LITERT_SCORE);
  }

  private void start(String abi, String target) {
    AndroidEmulatorBuilder builder =
        abi.equals("arm64-v8a")
            ? AndroidEmulatorBuilder.for64Bit()
            : AndroidEmulatorBuilder.for32Bit();
    emulator = builder.addBackendFactory(new Unicorn2Factory(false)).build();
    emulator.getMemory().setLibraryResolver(new AndroidResolver(API_LEVEL));
    emulator.getSyscallHandler().setEnableThreadDispatcher(true);
    Path library = Build.ROOT.resolve("build/natives/aar/" + abi + "/libferrolite.so");
    emulator.loadLibrary(library.toFile(), true);
    caller = emulator.loadLibrary(buildCaller(target, library).toFile(), true);
  }

  private Path buildCaller(String target, Path library) {
    Path include = Path.of(System.getProperty("java.home"), "include");
    Path object = folder.resolve("caller.o");
    Path result = folder.resolve("libcaller.so");
    Command.zig("cc", "-target", target, "-c", "-O1", "-fPIC", "-fno-stack-protector")
        .add("-I" + include, "-I" + include.resolve("linux"), "-o", object)
        .add(Build.ROOT.resolve("tools/dist/shims/jni_caller.c"))
        .succeed();
    Command.zig("ld.lld", "-shared", "--hash-style=both", "-o", result, object, library).succeed();
    return result;
  }

  private float scoreOfSeven(int threads) {
    ByteBuffer pixels = ByteBuffer.allocate(28 * 28 * Float.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    for (float[][] line : Smoke.drawSeven()) {
      for (float[] pixel : line) {
        pixels.putFloat(pixel[0]);
      }
    }
    UnidbgPointer input = copyOf(pixels.array());
    UnidbgPointer scores = copyOf(new byte[SCORE_BYTES]);
    assertThat(call("run_model", threads, input, pixels.limit(), scores, SCORE_BYTES)).isEmpty();
    return scores.getFloat(7 * Float.BYTES);
  }

  private UnidbgPointer copyOf(byte[] bytes) {
    UnidbgPointer memory = emulator.getMemory().malloc(bytes.length, true).getPointer();
    memory.write(bytes);
    return memory;
  }

  /** Returns the message of the exception that Java would have got, or an empty one. */
  private String call(String function, Object... arguments) {
    Number message = caller.callFunction(emulator, function, arguments);
    assertThat(message.intValue()).isNotEqualTo(-1); // The emulator's sign of a crash.
    return UnidbgPointer.pointer(emulator, message).getString(0);
  }
}
